"""The variables that describe a round, and the raw columns that encode them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedsweep_workloads.numerics.arrays import Floats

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


class Values(NamedTuple):
    """One column of unscaled values."""

    cells: NDArray[Any]  # numbers, NaN where one is missing; or indices into the levels
    levels: Sequence[str] = ()


def encode(variables: Sequence[Variable], values: Mapping[str, NDArray[Any]], rows: int) -> Floats:
    """Returns raw features, [rows, columns], from numbers and from categories' level indices."""
    raw = np.zeros((rows, 1 + sum(variable.width for variable in variables)))
    raw[:, 0] = 1
    column = 1
    for variable in variables:
        value = values[variable.name]
        if isinstance(variable, Number):
            value = np.clip(value, *variable.limits) if variable.limits else value
            raw[:, column] = (value - variable.mean) / variable.deviation
        elif variable.width == 1:
            raw[:, column] = value
        elif variable.width > 1:
            raw[np.arange(rows), value.astype(np.int64) + column] = 1
        column += variable.width
    return raw
