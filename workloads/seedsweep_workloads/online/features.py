"""The three feature sets: a world's raw columns, with their products and squares."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from seedsweep.interface import UserError
from seedsweep_workloads.numerics.arrays import Floats, Integers, frozen
from seedsweep_workloads.numerics.compiling import compilable, compiled
from seedsweep_workloads.numerics.simd import fetch
from seedsweep_workloads.numerics.variables import Number, Variable

FeatureSet = Literal["raw", "interactions", "polynomial"]

MAX_FEATURES = 10_000


class Expansion:
    """A feature set: the raw columns, then products of pairs of them, then squares."""

    def __init__(self, variables: Sequence[Variable], feature_set: FeatureSet) -> None:
        self._variables, self._feature_set = variables, feature_set
        widths = [variable.width for variable in variables]
        # Two levels of one category never occur together, so only different variables pair up.
        pairs = (sum(widths) ** 2 - sum(width**2 for width in widths)) // 2
        squares = sum(map(self._has_square, variables))
        self.width = 1 + sum(widths) + (0 if feature_set == "raw" else pairs + squares)
        if self.width > MAX_FEATURES:
            raise UserError(
                f"{feature_set} features would have {self.width:,} columns, and the limit is "
                f"{MAX_FEATURES:,}. Use fewer variables, or fewer levels of categories."
            )

    def __call__(self, raw: Floats) -> Floats:
        """Expands [rows, raw columns] to [rows, width]."""
        if self._feature_set == "raw":
            return raw
        contexts = np.empty((len(raw), self.width))
        _expand_rows(frozen(raw), frozen(self.factors), contexts)
        return contexts

    def _has_square(self, variable: Variable) -> bool:
        is_continuous = isinstance(variable, Number) and not variable.two_valued
        return self._feature_set == "polynomial" and is_continuous

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns' names, such as `intercept`, `age`, `city=Oslo` and `age*city=Oslo`."""
        raw = ["intercept"]
        for each in self._variables:
            if isinstance(each, Number):
                raw.append(each.name)
            else:
                with_columns = each.levels[len(each.levels) - each.width :]
                raw += [f"{each.name}={level}" for level in with_columns]
        return tuple(f"{raw[a]}*{raw[b]}" if b else raw[a] for a, b in self.factors)

    @cached_property
    def factors(self) -> Integers:
        """The two raw columns whose product each feature is: [width, 2]. Column 0 is all ones."""
        widths = [variable.width for variable in self._variables]
        owner = np.repeat(np.arange(len(widths)), widths)
        has_square = np.array([*map(self._has_square, self._variables)], dtype=bool)[owner]
        singles = np.stack([np.arange(len(owner) + 1), np.zeros(len(owner) + 1, np.int64)], axis=1)
        if self._feature_set == "raw":
            return singles
        pairs = 1 + np.argwhere(owner[:, None] < owner[None, :])
        squares = 1 + np.argwhere(np.diag(has_square))
        return np.concatenate([singles, pairs, squares])


@compiled
def _expand_rows(raw: Floats, factors: Integers, contexts: Floats) -> None:
    for row in range(len(raw)):
        expand_row(raw[row], factors, contexts[row])


@compilable
def expand_row(raw: Floats, factors: Integers, context: Floats) -> None:
    """Fills a context from one row of raw features, by an `Expansion`'s factors."""
    for column in range(len(factors)):
        context[column] = fetch(raw, factors[column, 0]) * fetch(raw, factors[column, 1])
