"""How a column of numbers is scaled, whether it comes from a file, a class or an environment."""

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.variables import Number

_FAR = 5  # times the span of the other values
_FEW_ROWS, _FEW_VALUES = 0.01, 0.1  # shares


def number_like(
    name: str, sample: Floats, gaps: int = 0, unique: tuple[Floats, Integers] | None = None
) -> Number:
    """Returns the variable that standardises a sample, with `gaps` more values at its mean.

    Two values become 0 and 1, as a category's two levels do. A constant becomes 1, unless it is 0.
    `unique` has the sample's values and their counts, if the caller has them already.
    """
    distinct, counts = unique or np.unique(sample, return_counts=True)
    if len(distinct) == 1:
        return Number(name, 0.0, float(distinct[0]) or 1.0)
    if len(distinct) == 2:
        return Number(name, float(distinct[0]), float(distinct[1] - distinct[0]), two_valued=True)
    if limits := outlier_limits(distinct, counts):
        sample = np.clip(sample, *limits)
    size = np.abs(sample).max()  # so that squares neither overflow nor vanish
    mean, std = (sample / size).mean() * size, (sample / size).std() * size
    std *= (len(sample) / (len(sample) + gaps)) ** 0.5
    return Number(name, float(mean), float(std), limits=limits)


def outlier_limits(distinct: Floats, counts: Integers) -> tuple[float, float] | None:
    """Returns limits to clip at, if some values lie far from the rest, as 99999 does from ages.

    Such a value would shrink the rest to nothing, and then dominate any regression. A limit is one
    span beyond the usual values, so a clipped value is still told from them. A long tail with no
    wide gap in it has no outliers.
    """
    high = _last_usual(distinct, counts)
    is_kept = distinct <= high
    low = -_last_usual(-distinct[is_kept][::-1], counts[is_kept][::-1])
    if (low, high) == (distinct[0], distinct[-1]):
        return None
    return float(low - (high - low)), float(high + (high - low))


def _last_usual(distinct: Floats, counts: Integers) -> float:
    first = int(len(distinct) > 5)  # the least may be an outlier too
    values_beyond = np.arange(len(distinct))[::-1]
    rows_beyond = counts.sum() - counts.cumsum()
    is_few = rows_beyond <= _FEW_ROWS * counts.sum()
    is_few &= values_beyond <= _FEW_VALUES * len(distinct)
    spans, gaps = distinct - distinct[first], np.diff(distinct, append=distinct[-1])
    ends = np.flatnonzero((spans > 0) & (gaps / _FAR > spans) & (is_few | (values_beyond == 1)))
    return float(distinct[ends[0] if len(ends) else -1])
