"""An interval for a mean over seeds."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from seedsweep.analysis.skew import hall_factors
from seedsweep.core.metrics import RESAMPLED
from seedsweep.core.streams import PREPARATION, stream

Method = Literal["hall", "student", "bootstrap"]

METHOD_NAMES = {"hall": "skew-aware", "student": "Student's t", "bootstrap": "bootstrap-t"}

ROUNDING = 1e-12
"""Values that differ by less than this share of their size count as the same."""

_RESAMPLES = 9_999, 199_999  # the fewest and the most
_IN_A_TAIL = 25  # resamples beyond each end, as far as that allows
_NUMBERS_AT_ONCE = 4_000_000


def quantile(freedom: NDArray[np.int64] | int, level: float) -> NDArray[np.float64]:
    return np.asarray(stdtrit(freedom, (1 + level) / 2))


def reaches(n: ArrayLike, skewness: ArrayLike, level: float, method: Method) -> NDArray[np.float64]:
    """[2, …]: standard errors below and above the mean, by any method that needs no resamples."""
    q = quantile(np.asarray(n) - 1, level)
    return q * hall_factors(n, skewness, level) if method == "hall" else np.array([q, q])


def samples(rows: pl.DataFrame, keys: Sequence[str], metrics: Sequence[str]) -> pl.DataFrame:
    """The keys, `metric`, and in the order of their seeds, `values` and those that they vary as.

    A grouped mean adds in an order that depends on threads and chunks, and its last bits vary. A
    mean of such a list doesn't. A cell is left out of a metric that any of its seeds lacks.
    """
    parts, ordered = [], rows.sort("seed")
    for metric in metrics:
        is_resampled = metric + RESAMPLED in rows.columns
        lists = ordered.group_by(keys, maintain_order=True).agg(
            values=metric, varied=metric + RESAMPLED * is_resampled
        )
        parts.append(lists.with_columns(metric=pl.lit(metric), is_resampled=is_resampled))
    values = pl.col("values").list
    return pl.concat(parts).filter(values.drop_nulls().list.len() == values.len())


def intervals(lists: pl.DataFrame, level: float = 0.95, method: Method = "hall") -> pl.DataFrame:
    """Adds `n`, `mean`, `skewness`, and unless there is no spread, `deviation`, `low` and `high`.

    The spread of resampled values holds the data's own sampling error, so it doesn't shrink with n.
    Their skew is that of the resamples and not of the seeds, so their interval is Student's.
    """
    if "varied" not in lists.columns:
        lists = lists.with_columns(varied="values", is_resampled=False)
    values, varied = pl.col("values").list, pl.col("varied").list
    size = pl.max_horizontal(varied.min().abs(), varied.max().abs())
    has_spread = varied.max() - varied.min() > ROUNDING * size
    frame = lists.with_columns(
        n=values.len().cast(pl.Int64),
        mean=values.mean(),
        deviation=pl.when(has_spread).then(varied.std()),
        skewness=values.agg(pl.element().skew()),
    )
    if method == "bootstrap":
        lowest, highest = _bootstrap_quantiles(frame, level)
        below, above = highest, -lowest
    else:
        method = "student" if frame["is_resampled"].any() else method
        below, above = reaches(frame["n"], frame["skewness"], level, method)
    error = pl.col("deviation") * (1 / pl.col("n") + pl.col("is_resampled")).sqrt()
    return frame.with_columns(
        low=pl.col("mean") - pl.Series(below, dtype=pl.Float64) * error,
        high=pl.col("mean") + pl.Series(above, dtype=pl.Float64) * error,
    )


def widened(by_seed: pl.DataFrame, by_group: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Intervals over seeds, with the chance in a fixed sample of users added, and its `groups`.

    The two are independent, so on each side their reaches add as squares do (Zou and Donner, 2008).
    """
    mean = pl.col("mean")
    users = by_group.select(
        *keys, groups="n", below=mean - pl.col("low"), above=pl.col("high") - mean
    )

    def end(name: str, other: str, sign: int) -> pl.Expr:
        both = (((pl.col(name) - mean) ** 2).fill_null(0) + pl.col(other) ** 2).sqrt()
        has_both = pl.col(other).is_not_null() & (pl.col("n") > 1)
        return pl.when(has_both).then(mean + sign * both).otherwise(name).alias(name)

    joined = by_seed.join(users, on=keys, how="left", maintain_order="left")
    return joined.with_columns(end("low", "below", -1), end("high", "above", 1))


def _bootstrap_quantiles(frame: pl.DataFrame, level: float) -> NDArray[np.float64]:
    """[2, rows]: the ends of each row's resampled t statistic (Efron and Tibshirani, 1993)."""
    tail, ends = (1 - level) / 2, np.full((2, len(frame)), np.nan)
    resamples = int(np.clip(math.ceil(_IN_A_TAIL / tail), *_RESAMPLES))
    rank = math.floor(round((resamples + 1) * tail, 6))
    for _, alike in frame.with_row_index().drop_nulls("deviation").group_by("n"):
        for some in alike.iter_slices(1 + 5 * _NUMBERS_AT_ONCE // resamples):
            t = np.sort(_resampled_t(np.array(some["values"].to_list()), resamples), axis=1)
            found = (t[:, rank - 1], t[:, -rank]) if rank else [[-np.inf], [np.inf]]
            ends[:, some["index"].to_numpy()] = found
    return ends


def _resampled_t(values: NDArray[np.float64], resamples: int) -> NDArray[np.float64]:
    """[rows, seeds] → [rows, resamples]. Every row meets the same resamples, on every call."""
    n, rng, parts = values.shape[1], stream(PREPARATION, "bootstrap"), []
    z = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    for start in range(0, resamples, step := 1 + _NUMBERS_AT_ONCE // n):
        count = min(step, resamples - start)
        drawn = rng.integers(n, size=(count, n)) + n * np.arange(count)[:, None]
        weights = np.bincount(drawn.ravel(), minlength=count * n).reshape(count, n).T / n
        mean = z @ weights
        variance = z**2 @ weights - mean**2
        with np.errstate(divide="ignore", invalid="ignore"):  # a resample of one value repeated
            t = mean / np.sqrt(np.where(variance > ROUNDING, variance, 0) / (n - 1))
        parts.append(np.where(np.abs(mean) > ROUNDING, t, 0))
    return np.concatenate(parts, axis=1)
