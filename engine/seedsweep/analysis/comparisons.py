"""Seed-by-seed differences from a baseline, their simultaneous intervals, and verdicts."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import polars as pl
from scipy.special import ndtri

from seedsweep.analysis.intervals import (
    TOLERANCE,
    Method,
    combine_intervals,
    critical_values,
    intervals,
    t_quantile,
    values_by_seed,
)
from seedsweep.analysis.skew import is_significantly_skewed
from seedsweep.core.metrics import Metric
from seedsweep.storage.parquet import LABELS

Axis = Literal["policy", "features"]
"""The label in which two compared cells differ."""

COMPARISON_COLUMNS = [*LABELS, "baseline", "metric", "n", "difference", "low", "high", "verdict"]
"""The columns of `comparisons.csv`."""

_POWER = 0.8  # the chance of a verdict that `seeds_needed` aims for


class Contrasts(NamedTuple):
    """Comparisons of each cell with the one that has `baseline` as its label on `axis`."""

    axis: Axis
    baseline: str
    size: int  # how many such comparisons the study has, finished or not
    level: float = 0.95  # the confidence that all their intervals hold at once

    @property
    def adjusted_level(self) -> float:
        """The level of each interval, by Bonferroni's correction, which allows any dependence."""
        return 1 - (1 - self.level) / max(self.size, 1)


class _Difference(NamedTuple):
    """One comparison's mean difference, and how well it is known."""

    n: int  # seeds
    groups: int | None  # of users, if every seed tests the same ones
    mean: float
    std: float | None  # None if the difference has no spread
    low: float | None
    high: float | None


def paired_differences(
    replicas: pl.DataFrame, contrasts: Contrasts, columns: Sequence[str]
) -> pl.DataFrame:
    """Returns the labels, the seed, and each of the columns minus the baseline's under that seed.

    A seed that either side lacks is left out. A difference that is only rounding error becomes 0.
    """
    is_baseline = pl.col(contrasts.axis) == contrasts.baseline
    shared = [label for label in LABELS if label != contrasts.axis] + ["seed"]
    baseline = replicas.filter(is_baseline).select(*shared, *columns)
    pairs = replicas.filter(~is_baseline).join(baseline, on=shared, suffix=" of baseline")

    def difference(column: str) -> pl.Expr:
        gap = pl.col(column) - pl.col(f"{column} of baseline")
        is_rounding = gap.abs() <= TOLERANCE * pl.col(column).abs()
        return pl.when(is_rounding).then(0.0).otherwise(gap).alias(column)

    return pairs.select(*LABELS, "seed", *map(difference, columns))


def compare(
    replicas: pl.DataFrame,
    contrasts: Contrasts,
    metric: Metric,
    margin: float = 0.0,
    method: Method = "hall",
    pilot: int | None = None,
    groups: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Returns each comparison's difference, interval and verdict.

    The columns are those of `comparisons.csv`, and `seeds_needed`: the seeds in all that would
    probably settle an undecided comparison. `pilot` is the number of seeds from which Stein's rule
    chose how many to run. `groups` is `Analysis.groups`.
    """
    level = contrasts.adjusted_level
    if method == "bootstrap":
        pilot = None  # Stein's intervals have no bootstrap form

    def difference_intervals(rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        pairs = paired_differences(rows, contrasts, columns)
        return intervals(values_by_seed(pairs, LABELS, [metric.name]), level, method)

    frame = difference_intervals(replicas, metric.columns)
    if pilot:
        frame = _stein_intervals(frame, pilot, level, method)
    if groups is None:
        frame = frame.with_columns(groups=None)
    else:
        frame = combine_intervals(frame, difference_intervals(groups, [metric.name]), LABELS)

    verdicts = []
    seeds_needed: list[float | None] = []
    for row in frame.select(_Difference._fields).rows():
        difference = _Difference(*row)
        verdict = _verdict(difference, metric, margin, level)
        verdicts.append(verdict)
        # More seeds do nothing about the sampling error of fixed data or a fixed set of users.
        seeds_would_help = not (metric.is_resampled or difference.groups)
        if verdict == "undecided" and difference.std and seeds_would_help:
            # A verdict needs the interval to leave out zero, or to fit within the margin.
            distance = max(abs(difference.mean), margin - abs(difference.mean))
            effect_size = distance / difference.std
            seeds_needed.append(_sample_size(effect_size, difference.n, level, method, pilot))
        else:
            seeds_needed.append(None)
    return frame.with_columns(
        baseline=pl.lit(contrasts.baseline),
        difference="mean",
        verdict=pl.Series(verdicts, dtype=pl.String),
        seeds_needed=pl.Series(seeds_needed, dtype=pl.Float64),
    ).select(*COMPARISON_COLUMNS, "seeds_needed")


def stein_seeds(pilot: pl.DataFrame, contrasts: Contrasts, metric: str, half_width: float) -> int:
    """Returns the seeds after which every difference is known to ± `half_width`.

    This is Stein's (1945) two-stage rule: (t·std / half_width)², from the pilot's replicas.
    """
    pairs = paired_differences(pilot, contrasts, [metric])
    frame = intervals(values_by_seed(pairs, LABELS, [metric])).drop_nulls("std")
    t = t_quantile(frame["n"].to_numpy() - 1, contrasts.adjusted_level)
    ratio = min((t * frame["std"].to_numpy()).max(initial=0) / half_width, 1e9)
    return math.ceil(ratio**2)


def _stein_intervals(frame: pl.DataFrame, pilot: int, level: float, method: Method) -> pl.DataFrame:
    """Replaces the intervals by Stein's, which use the pilot's std and degrees of freedom.

    The rule keeps its coverage only with those. It also assumes normal values. Where they are
    clearly skewed, the pilot may have missed their tail, so the interval is widened to include the
    skew-aware one over all the seeds.
    """
    first_stage = intervals(frame.select(pl.col("values").list.head(pilot)))
    std = first_stage["std"].fill_null(frame["std"])  # if only later seeds differ
    half_width = std * t_quantile(first_stage["n"].to_numpy() - 1, level) / frame["n"].sqrt()
    low = pl.col("mean") - half_width
    high = pl.col("mean") + half_width
    if method == "hall":
        is_skewed = is_significantly_skewed(frame["n"], frame["skewness"])
        low = pl.when(is_skewed).then(pl.min_horizontal(low, "low")).otherwise(low)
        high = pl.when(is_skewed).then(pl.max_horizontal(high, "high")).otherwise(high)
    return frame.with_columns(std=std, low=low, high=high)


def _verdict(difference: _Difference, metric: Metric, margin: float, level: float) -> str:
    low, high = difference.low, difference.high
    if low is None or high is None:  # the difference is the same on every seed
        if difference.mean == 0 and difference.n > 1:
            return "identical"
        if not _passes_sign_test(difference, metric, level):
            return "undecided"
        low = high = difference.mean
    if -margin <= low and high <= margin:
        return "equivalent"
    if low > 0:
        return "better" if metric.better == "higher" else "worse"
    if high < 0:
        return "worse" if metric.better == "higher" else "better"
    return "undecided"


def _passes_sign_test(difference: _Difference, metric: Metric, level: float) -> bool:
    """Returns whether a difference with no spread has been seen too often to be chance."""
    if metric.is_resampled:
        return False  # seeds that replay the same data aren't independent trials
    trials = difference.n
    if difference.groups:
        trials = min(trials, difference.groups)
    return 2 * 0.5**trials <= 1 - level


def _sample_size(
    effect_size: float, n: int, level: float, method: Method, pilot: int | None
) -> float:
    """Returns the seeds, more than n, that would detect the effect with the usual power."""
    if effect_size <= TOLERANCE:
        return math.inf

    def critical_value(seeds: int) -> float:
        if pilot:
            return _unskewed_critical_value(pilot, level, "student")
        return _unskewed_critical_value(min(seeds, 10**9), level, method)

    # The normal approximation gives too few, so the search goes up from there.
    approximate = ((ndtri((1 + level) / 2) + ndtri(_POWER)) / effect_size) ** 2
    seeds = max(n + 1, math.floor(approximate))
    while critical_value(seeds) + ndtri(_POWER) > effect_size * seeds**0.5:
        seeds += 1 + seeds // 100
    return float(seeds)


@lru_cache(maxsize=4096)  # a large table asks for the same few again and again
def _unskewed_critical_value(seeds: int, level: float, method: Method) -> float:
    below, _ = critical_values(seeds, 0.0, level, method)
    return float(below)
