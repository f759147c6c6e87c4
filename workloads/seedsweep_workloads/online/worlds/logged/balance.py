"""Where a log's actions are out of step with its propensities.

Replay keeps an event with probability w = p_min/p. In a sound log, an event is then kept with a
given action at one rate, whatever was known before the choice. So within any group of events that
is made from such knowledge, each action's sum of w is at that rate, up to chance. With every w
from 0 to 1, the chance of a sum so far off is at most exp(−n·KL) (Hoeffding, 1963).
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from seedsweep.interface import PREPARATION, stream
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.variables import Values

RISK = 0.01
"""Bounds the chance that one family of tests refuses a sound log. The real one is far smaller."""

_BINS, _COARSE_LEVELS = 32, 8
_PAIRED_COLUMNS, _PAIRED_EVENTS = 40, 200_000


class Groups(NamedTuple):
    """Events by one column: a group for each level, or for each stretch of numbers."""

    name: str
    codes: Integers
    levels: Sequence[str]
    # For numbers, [groups, 2]: each one's least and greatest. Neighbours may be tested together.
    stretches: Floats | None = None

    @classmethod
    def of(cls, name: str, column: Values) -> "Groups":
        """Groups the events by a column's levels, or by up to `_BINS` stretches of its numbers."""
        if column.levels:
            return cls(name, column.cells.astype(np.int64), column.levels)
        cells = np.where(np.isnan(column.cells), np.inf, column.cells)  # the missing come last
        starts, counts = np.unique(cells, return_counts=True)
        ends = starts
        if len(starts) > _BINS:
            bins = (counts.cumsum() - counts) * _BINS // len(cells)
            _, firsts = np.unique(bins, return_index=True)
            starts, ends = starts[firsts], starts[[*(firsts[1:] - 1), -1]]
        codes = np.searchsorted(starts, cells, "right") - 1
        return cls(name, codes, [""] * len(starts), np.column_stack([starts, ends]))

    def words(self, first: int, last: int) -> str:
        """Describes the events in the groups from `first` to `last`."""
        if self.stretches is None:
            return f"{self.name} is {self.levels[first]}"
        low, high = (
            f"{end:.8g}".replace("inf", "missing")
            for end in (self.stretches[first, 0], self.stretches[last, 1])
        )
        return f"{self.name} is {low}" if low == high else f"{self.name} is from {low} to {high}"

    def coarse(self, events: Integers) -> Integers:
        """Returns those events' codes with fewer groups: the commonest levels, or two halves."""
        sizes = np.bincount(self.codes)
        if self.stretches is not None and len(sizes) > _COARSE_LEVELS:
            merged = (sizes.cumsum() - sizes / 2 > len(self.codes) / 2).astype(np.int64)
        else:
            merged = np.argsort(np.argsort(-sizes, kind="stable")).clip(max=_COARSE_LEVELS - 1)
        return np.asarray(merged[self.codes[events]])


class Imbalance(NamedTuple):
    """The worst that a family of tests has found."""

    surprise: float  # −ln of the bound on its chance, once all the family's tests are allowed for
    arm: int = 0
    ratio: float = 1.0  # how often the arm was chosen in the group, over how often elsewhere
    groups: tuple[Groups, ...] = ()
    stretch: tuple[int, int] = (0, 0)  # the first and last of one column's groups

    @property
    def is_real(self) -> bool:
        """Whether chance can't explain it."""
        return self.surprise > -math.log(RISK)


def divergence(total: Any, size: Any, rate: Any) -> Any:
    """Returns n·KL(total/n ‖ rate), with `size` for n."""
    total = np.clip(total, 0, size)  # against rounding
    return rel_entr(total, size * rate) + rel_entr(size - total, size * (1 - rate))


class Balance:
    """Tests of a log's balance, on events whose actions were drawn independently."""

    def __init__(self, actions: Integers, weights: Floats, arms: int) -> None:
        self._actions, self._weights, self._arms = actions, weights, arms
        self.totals = np.bincount(actions, weights, arms)

    def overall(self) -> Imbalance:
        """Tests each action against their mean. A hundredth passes, for rounded propensities."""
        mean = self.totals.mean()
        nearer = self.totals - np.clip(self.totals - mean, -mean / 100, mean / 100)
        found = divergence(nearer, len(self._actions), mean / len(self._actions))
        arm = int(np.argmax(found + (self.totals < mean)))  # of two arms, name the one that lacks
        return Imbalance(found[arm] - math.log(self._arms), arm, self.totals[arm] / mean)

    def by_columns(self, columns: Sequence[Groups]) -> Imbalance:
        """Tests each level, and each run of neighbouring stretches, against the other events."""
        return _worst((self._by_column(column) for column in columns), len(columns))

    def by_pairs(self, columns: Sequence[Groups]) -> Imbalance:
        """Tests for a dependence on two columns that neither shows alone."""
        events = np.arange(0, len(self._actions), 1 + len(self._actions) // _PAIRED_EVENTS)
        some = Balance(self._actions[events], self._weights[events], self._arms)
        coarse = [(column, column.coarse(events)) for column in columns[:_PAIRED_COLUMNS]]

        def found() -> Iterator[Imbalance]:
            for (first, a), (second, b) in itertools.combinations(coarse, 2):
                both = Groups("", a * (b.max() + 1) + b, [""] * ((a.max() + 1) * (b.max() + 1)))
                yield some._by_column(both)._replace(groups=(first, second))

        return _worst(found(), math.comb(len(coarse), 2))

    def by_predicted_reward(self, columns: Sequence[Groups], rewards: Floats) -> Imbalance:
        """Tests against the reward that all the columns predict, which is what biases a mean.

        The prediction adds up each column's group means, taken from the other half of the events.
        """
        n, actions = len(rewards), self._actions
        plays = np.bincount(actions, None, self._arms).clip(1)
        residuals = rewards - (np.bincount(actions, rewards, self._arms) / plays)[actions]
        half = stream(PREPARATION, "halves").integers(2, size=n)
        predicted = np.zeros(n)
        for column in columns:
            codes, size = 2 * column.codes + half, 2 * len(column.levels)
            effects = np.bincount(codes, residuals, size) / (np.bincount(codes, None, size) + 10)
            predicted += effects[codes ^ 1]
        predicted = predicted.clip(*np.quantile(predicted, [0.01, 0.99]))
        predicted -= predicted.mean()
        rates = self.totals / n
        variances = (predicted**2).sum() * rates * (1 - rates)
        sums = np.bincount(actions, predicted * self._weights, self._arms)
        found = np.divide(sums**2, 2 * variances, out=np.zeros(self._arms), where=variances > 0)
        arm = int(np.argmax(found * (sums > 0)))
        return Imbalance(found.max() - math.log(self._arms), arm)

    def table(self, column: Groups, weights: Floats | None = None) -> NDArray[Any]:
        """Returns the events' counts, or their sums of `weights`, as [groups, arms]."""
        size = len(column.levels) * self._arms
        cells = np.bincount(column.codes * self._arms + self._actions, weights, size)
        return cells.reshape(-1, self._arms)

    def _by_column(self, column: Groups) -> Imbalance:
        totals = self.table(column, self._weights)
        sizes = np.bincount(column.codes, minlength=len(totals))[:, None]
        firsts = lasts = np.arange(len(totals))
        if column.stretches is not None:
            firsts, lasts = np.triu_indices(len(totals))
            totals, sizes = (
                each.cumsum(axis=0)[lasts] - each.cumsum(axis=0)[firsts] + each[firsts]
                for each in (totals, sizes)
            )
        n = len(self._actions)
        rates, others = self.totals / n, self.totals - totals
        found = np.nan_to_num(
            divergence(totals, sizes, rates) + divergence(others, n - sizes, rates), posinf=0
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.nan_to_num(totals / sizes / (others / (n - sizes)), nan=1, posinf=np.inf)
        # A group and the rest are one finding. It reads best as the place where an arm is lacking.
        group, arm = np.unravel_index(np.argmax(found - ratios.clip(max=1)), found.shape)
        ratio = ratios[group, arm]
        surprise = found[group, arm] - math.log(found.size)
        return Imbalance(surprise, int(arm), ratio, (column,), (firsts[group], lasts[group]))


def _worst(found: Iterable[Imbalance], families: int) -> Imbalance:
    worst = max(found, key=lambda each: each.surprise, default=Imbalance(0.0))
    return worst._replace(surprise=worst.surprise - math.log(max(families, 1)))
