"""Seed-by-seed differences from a baseline, with intervals that hold together, and verdicts."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import polars as pl
from scipy.special import ndtri

from seedsweep.analysis.intervals import (
    ROUNDING,
    Method,
    intervals,
    quantile,
    reaches,
    samples,
    widened,
)
from seedsweep.analysis.skew import is_plainly_skewed
from seedsweep.core.metrics import RESAMPLED, Metric
from seedsweep.storage.parquet import LABELS

Axis = Literal["policy", "features"]

COLUMNS = [*LABELS, "baseline", "metric", "n", "difference", "low", "high", "verdict"]

_POWER = 0.8


class Question(NamedTuple):
    """Each cell against the one that has `baseline` in place of its label on `axis`."""

    axis: Axis
    baseline: str
    family: int  # how many such comparisons the study has, finished or not
    level: float = 0.95

    @property
    def each_level(self) -> float:
        """Bonferroni's: all the intervals hold at once, however they depend on each other."""
        return 1 - (1 - self.level) / max(self.family, 1)


def differences(replicas: pl.DataFrame, question: Question, metric: str) -> pl.DataFrame:
    """As `samples`, over the seeds that both sides have."""
    axis, baseline = question.axis, question.baseline
    shared = [label for label in LABELS if label != axis] + ["seed"]
    names = [name for name in (metric, metric + RESAMPLED) if name in replicas.columns]
    base = replicas.filter(pl.col(axis) == baseline).select(*shared, *names)
    pairs = replicas.filter(pl.col(axis) != baseline).join(base, on=shared, suffix=" of base")
    for name in names:
        own, gap = pl.col(name), pl.col(name) - pl.col(f"{name} of base")
        exact = pl.when(gap.abs() <= ROUNDING * own.abs()).then(0.0).otherwise(gap)
        pairs = pairs.with_columns(exact.alias(name))
    return samples(pairs, LABELS, [metric])


def compare(
    replicas: pl.DataFrame,
    question: Question,
    metric: Metric,
    margin: float = 0.0,
    method: Method = "hall",
    pilot: int | None = None,
    groups: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """`COLUMNS`, and for an undecided comparison the `seeds_needed` in all.

    `pilot` is the number of seeds from which Stein's rule chose how many to run. `groups` is as
    `Analysis.groups`.
    """
    level = question.each_level
    frame = intervals(differences(replicas, question, metric.name), level, method)
    pilot = None if method == "bootstrap" else pilot
    if pilot:
        frame = _stein_intervals(frame, pilot, level, method)
    if groups is None:
        frame = frame.with_columns(groups=None)
    else:
        by_group = intervals(differences(groups, question, metric.name), level, method)
        frame = widened(frame, by_group, LABELS)
    verdicts = []
    needs: list[float | None] = []
    columns = "n", "groups", "mean", "deviation", "low", "high"
    for n, group_count, mean, deviation, low, high in frame.select(columns).rows():
        is_identical = low is None and mean == 0 and n > 1
        # With no spread, a sign test decides. Seeds over the same data are no evidence for one.
        evidence = 0 if metric.is_resampled else min(n, group_count or n)
        if low is None and 2 * 0.5**evidence <= 1 - level:
            low = high = mean
        verdicts.append("identical" if is_identical else _verdict(low, high, margin, metric))
        if verdicts[-1] == "undecided" and deviation and not (metric.is_resampled or group_count):
            room = max(abs(mean), margin - abs(mean)) / deviation
            needs.append(_seeds_to_decide(n, room, level, method, pilot))
        else:
            needs.append(None)
    return frame.with_columns(
        baseline=pl.lit(question.baseline),
        difference="mean",
        verdict=pl.Series(verdicts, dtype=pl.String),
        seeds_needed=pl.Series(needs, dtype=pl.Float64),
    ).select(*COLUMNS, "seeds_needed")


def _verdict(low: float | None, high: float | None, margin: float, metric: Metric) -> str:
    if low is None or high is None:
        return "undecided"
    if -margin <= low and high <= margin:
        return "equivalent"
    if low > 0 or high < 0:
        return "better" if (low > 0) == (metric.better == "higher") else "worse"
    return "undecided"


def _seeds_to_decide(n: int, room: float, level: float, method: Method, pilot: int | None) -> float:
    """For an 80% chance of a verdict, if `room`, in deviations, is the way to the nearest."""
    if room <= ROUNDING:
        return math.inf
    seeds = max(n + 1, math.floor(((ndtri((1 + level) / 2) + ndtri(_POWER)) / room) ** 2))

    def reach(seeds: int) -> float:
        return (
            _reach(pilot, level, "student") if pilot else _reach(min(seeds, 10**9), level, method)
        )

    while reach(seeds) + ndtri(_POWER) > room * seeds**0.5:
        seeds += 1 + seeds // 100
    return float(seeds)


@lru_cache(maxsize=4096)  # a large table asks for the same few again and again
def _reach(seeds: int, level: float, method: Method) -> float:
    """In standard errors, if the values have no skew."""
    return float(reaches(seeds, 0.0, level, method)[0])


def stein_seeds(pilot: pl.DataFrame, question: Question, metric: str, half_width: float) -> int:
    """Stein's (1945) two-stage rule: the seeds after which every difference is known that well."""
    frame = intervals(differences(pilot, question, metric)).drop_nulls("deviation")
    t, deviations = quantile(frame["n"].to_numpy() - 1, question.each_level), frame["deviation"]
    ratio = min((t * deviations.to_numpy()).max(initial=0) / half_width, 1e9)
    return math.ceil(ratio**2)


def _stein_intervals(frame: pl.DataFrame, pilot: int, level: float, method: Method) -> pl.DataFrame:
    """The rule keeps its coverage only with the pilot's own spread and degrees of freedom.

    It also assumes normal values. Where they are plainly skewed, the pilot may have missed their
    tail, so the skew-aware interval over all the seeds is joined to it.
    """
    first = intervals(frame.select(pl.col("values").list.head(pilot)))
    deviation = first["deviation"].fill_null(frame["deviation"])  # if only later seeds differ
    half_width = deviation * quantile(first["n"].to_numpy() - 1, level) / frame["n"].sqrt()
    low, high = pl.col("mean") - half_width, pl.col("mean") + half_width
    if method == "hall":
        is_skewed = is_plainly_skewed(frame["n"], frame["skewness"])
        low = pl.when(is_skewed).then(pl.min_horizontal(low, "low")).otherwise(low)
        high = pl.when(is_skewed).then(pl.max_horizontal(high, "high")).otherwise(high)
    return frame.with_columns(deviation=deviation, low=low, high=high)


def family_size(keys: Sequence[tuple[str, str, str]], axis: Axis, baseline: str) -> int:
    return sum(key[LABELS.index(axis)] != baseline for key in keys)
