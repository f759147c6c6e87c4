"""Confidence intervals for a mean over seeds."""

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

TOLERANCE = 1e-12
"""Values that differ by less than this share of their size count as equal."""

_MIN_RESAMPLES = 9_999
_MAX_RESAMPLES = 199_999
_RESAMPLES_IN_A_TAIL = 25  # wanted beyond each end of the interval, within the limits above
_NUMBERS_AT_ONCE = 4_000_000  # bounds the bootstrap's memory


def t_quantile(degrees_of_freedom: NDArray[np.int64] | int, level: float) -> NDArray[np.float64]:
    """Returns the critical value of Student's t for a two-sided interval."""
    return np.asarray(stdtrit(degrees_of_freedom, (1 + level) / 2))


def critical_values(
    n: ArrayLike, skewness: ArrayLike, level: float, method: Method
) -> NDArray[np.float64]:
    """Returns how many standard errors an interval extends below and above the mean, as [2, …].

    The bootstrap needs the values themselves, so here it gets Student's.
    """
    t = t_quantile(np.asarray(n) - 1, level)
    if method == "hall":
        return t * hall_factors(n, skewness, level)
    return np.array([t, t])


def values_by_seed(rows: pl.DataFrame, keys: Sequence[str], metrics: Sequence[str]) -> pl.DataFrame:
    """Returns a row for each value of the keys and each metric, with its values in a list.

    The columns are the keys, `metric`, `values`, `is_resampled` and `spread_values`. The spread is
    estimated from the last: the metric's resampled column if it has one, or else `values` again.
    A cell is left out of a metric that any of its seeds lacks.

    The lists are in the order of their seeds, so that their means repeat to the bit. A grouped
    mean would add in an order that depends on threads and chunks.
    """
    ordered = rows.sort("seed")
    parts = []
    for metric in metrics:
        resampled_column = metric + RESAMPLED
        is_resampled = resampled_column in rows.columns
        lists = ordered.group_by(keys, maintain_order=True).agg(
            values=metric, spread_values=resampled_column if is_resampled else metric
        )
        parts.append(lists.with_columns(metric=pl.lit(metric), is_resampled=is_resampled))
    values = pl.col("values").list
    return pl.concat(parts).filter(values.drop_nulls().list.len() == values.len())


def intervals(lists: pl.DataFrame, level: float = 0.95, method: Method = "hall") -> pl.DataFrame:
    """Adds `n`, `mean`, `std`, `skewness`, `low` and `high` to rows that have a list of `values`.

    Values with no spread have no `std`, `low` or `high`.

    The spread of resampled values includes the data's own sampling error, which more seeds don't
    shrink. Their skew is that of the resamples, not of the seeds, so their interval is Student's.
    """
    if "spread_values" not in lists.columns:
        lists = lists.with_columns(spread_values="values", is_resampled=False)
    values = pl.col("values").list
    spread_values = pl.col("spread_values").list
    size = pl.max_horizontal(spread_values.min().abs(), spread_values.max().abs())
    has_spread = spread_values.max() - spread_values.min() > TOLERANCE * size
    frame = lists.with_columns(
        n=values.len().cast(pl.Int64),
        mean=values.mean(),
        std=pl.when(has_spread).then(spread_values.std()),
        skewness=values.agg(pl.element().skew()),
    )

    if method == "bootstrap":
        lower_t, upper_t = _bootstrap_quantiles(frame, level)
        below, above = upper_t, -lower_t
    elif frame["is_resampled"].any():
        below, above = critical_values(frame["n"], frame["skewness"], level, "student")
    else:
        below, above = critical_values(frame["n"], frame["skewness"], level, method)

    # The variance of the mean, in units of std². The data's sampling error adds a whole one.
    over_seeds = 1 / pl.col("n")
    variance = pl.when("is_resampled").then(over_seeds + 1).otherwise(over_seeds)
    standard_error = pl.col("std") * variance.sqrt()
    return frame.with_columns(
        low=pl.col("mean") - pl.Series(below, dtype=pl.Float64) * standard_error,
        high=pl.col("mean") + pl.Series(above, dtype=pl.Float64) * standard_error,
    )


def combine_intervals(
    over_seeds: pl.DataFrame, over_groups: pl.DataFrame, keys: Sequence[str]
) -> pl.DataFrame:
    """Widens intervals over seeds by the sampling error of a fixed set of users.

    `over_groups` has the same means' intervals over groups of those users, whose number is added
    as `groups`. The two errors are independent, so on each side the distances from the mean add in
    quadrature (Zou and Donner, 2008).
    """
    mean = pl.col("mean")
    distances = over_groups.select(
        *keys, groups="n", below=mean - pl.col("low"), above=pl.col("high") - mean
    )

    def combined(end: str, distance: str, sign: int) -> pl.Expr:
        total = (((pl.col(end) - mean) ** 2).fill_null(0) + pl.col(distance) ** 2).sqrt()
        has_both = pl.col(distance).is_not_null() & (pl.col("n") > 1)
        return pl.when(has_both).then(mean + sign * total).otherwise(end)

    joined = over_seeds.join(distances, on=keys, how="left", maintain_order="left")
    return joined.with_columns(low=combined("low", "below", -1), high=combined("high", "above", 1))


def _bootstrap_quantiles(frame: pl.DataFrame, level: float) -> NDArray[np.float64]:
    """Returns the lower and upper quantiles of each row's resampled t statistic, as [2, rows].

    This is the bootstrap-t of Efron and Tibshirani (1993).
    """
    tail = (1 - level) / 2
    resamples = int(np.clip(math.ceil(_RESAMPLES_IN_A_TAIL / tail), _MIN_RESAMPLES, _MAX_RESAMPLES))
    rank = math.floor(round((resamples + 1) * tail, 6))
    rows_at_once = 1 + 5 * _NUMBERS_AT_ONCE // resamples

    quantiles = np.full((2, len(frame)), np.nan)
    for _, same_size in frame.with_row_index().drop_nulls("std").group_by("n"):
        for rows in same_size.iter_slices(rows_at_once):
            indices = rows["index"].to_numpy()
            if rank == 0:  # the tail is too thin for any resample to lie in it
                quantiles[:, indices] = [[-np.inf], [np.inf]]
                continue
            t = np.sort(_resampled_t(np.array(rows["values"].to_list()), resamples), axis=1)
            quantiles[:, indices] = t[:, rank - 1], t[:, -rank]
    return quantiles


def _resampled_t(values: NDArray[np.float64], resamples: int) -> NDArray[np.float64]:
    """Returns the t statistic of each resample of each row: [rows, seeds] → [rows, resamples].

    Every row gets the same resamples, on every call.
    """
    n = values.shape[1]
    rng = stream(PREPARATION, "bootstrap")
    z = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    resamples_at_once = 1 + _NUMBERS_AT_ONCE // n
    parts = []
    for start in range(0, resamples, resamples_at_once):
        count = min(resamples_at_once, resamples - start)
        # Each resample's draws are offset by n, so that one bincount counts them all.
        drawn = rng.integers(n, size=(count, n)) + n * np.arange(count)[:, None]
        weights = np.bincount(drawn.ravel(), minlength=count * n).reshape(count, n).T / n
        mean = z @ weights
        variance = z**2 @ weights - mean**2
        with np.errstate(divide="ignore", invalid="ignore"):  # a resample of one value repeated
            t = mean / np.sqrt(np.where(variance > TOLERANCE, variance, 0) / (n - 1))
        parts.append(np.where(np.abs(mean) > TOLERANCE, t, 0))
    return np.concatenate(parts, axis=1)
