"""The variables that describe a round, and the raw columns that encode them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable, compiled

MAX_ARMS = 1_000


@dataclass(frozen=True)
class Number:
    """One standardised column. Its scaling is fixed for the world."""

    name: str
    mean: float = 0.0
    deviation: float = 1.0  # the standard deviation
    two_valued: bool = False  # then its square only repeats itself and the intercept
    limits: tuple[float, float] | None = None  # a value beyond them counts as the nearer one

    @property
    def width(self) -> int:
        """Its number of columns."""
        return 1


@dataclass(frozen=True)
class Category:
    """A column for each level; for two levels, a column for the second; for one level, none."""

    name: str
    levels: tuple[str, ...]

    @property
    def width(self) -> int:
        """Its number of columns."""
        return len(self.levels) if len(self.levels) > 2 else len(self.levels) - 1


Variable = Number | Category


def one_hot_columns(variables: Sequence[Variable]) -> list[slice]:
    """Returns the raw columns of each category that has one for every level."""
    edges = itertools.accumulate((variable.width for variable in variables), initial=1)
    return [slice(start, stop) for start, stop in itertools.pairwise(edges) if stop - start > 1]


class Values(NamedTuple):
    """One column of unscaled values."""

    cells: NDArray[Any]  # numbers, NaN where one is missing; or indices into the levels
    levels: Sequence[str] = ()


class Encoding(NamedTuple):
    """Some variables as arrays, for compiled code. Each has an entry for every variable."""

    widths: Integers
    # For a Category, these leave a level's index as it is.
    means: Floats
    deviations: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, variables: Sequence[Variable]) -> Self:
        """Describes those variables."""
        numbers = [each if isinstance(each, Number) else Number(each.name) for each in variables]
        scales = [(n.mean, n.deviation, *(n.limits or (-np.inf, np.inf))) for n in numbers]
        widths = np.array([each.width for each in variables], np.int64)
        return cls(widths, *np.array(scales, np.float64).reshape(-1, 4).T.copy())


def encode(variables: Sequence[Variable], values: Mapping[str, NDArray[Any]], rows: int) -> Floats:
    """Returns raw features, [rows, columns], from numbers and from categories' level indices."""
    cells, encoding = np.empty((rows, len(variables))), Encoding.of(variables)
    for index, variable in enumerate(variables):
        cells[:, index] = values[variable.name]
    raw = np.empty((rows, 1 + encoding.widths.sum()))
    _encode_rows(encoding, cells, raw)
    return raw


@compiled
def _encode_rows(encoding: Encoding, cells: Floats, raw: Floats) -> None:
    for row in range(len(raw)):
        encode_row(encoding, cells[row], raw[row])


@compilable
def encode_row(encoding: Encoding, cells: Floats, raw: Floats) -> None:
    """Fills one row of raw features, from each variable's number or level index."""
    raw[0], column = 1.0, 1
    for index, width in enumerate(encoding.widths):
        value = cells[index]
        if width == 1:
            if value < encoding.lows[index]:
                value = encoding.lows[index]
            if value > encoding.highs[index]:
                value = encoding.highs[index]
            raw[column] = (value - encoding.means[index]) / encoding.deviations[index]
        elif width > 1:
            raw[column : column + width] = 0.0
            raw[column + int(value)] = 1.0
        column += width
