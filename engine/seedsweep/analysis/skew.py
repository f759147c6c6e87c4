"""How far an interval must reach when the values are skewed (Hall, 1992)."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

# The standard error at 30 values. More would widen small studies a lot, and cover little more.
_MOST_DOUBT = 0.4


def skewness_error(n: ArrayLike) -> NDArray[np.float64]:
    """The standard error of the skewness of n normal values."""
    n = np.asarray(n, np.float64)
    return np.asarray(np.sqrt(6 * np.maximum(n - 2, 0) / (n + 1) / (n + 3)))


def is_plainly_skewed(n: pl.Series, skewness: pl.Series) -> pl.Series:
    """Too much so to be chance."""
    return skewness.fill_nan(0).abs() > 3 * pl.Series(skewness_error(n))


def hall_factors(n: ArrayLike, skewness: ArrayLike, level: float) -> NDArray[np.float64]:
    """[2, …]: what multiplies the reach of Student's interval, below and above the mean.

    `skewness` is the third central moment over the second to the power 3/2. A sample can't rule
    out a tail that it hasn't met, so that is moved one standard error towards each side in turn.
    """
    doubt, skewness = np.minimum(skewness_error(n), _MOST_DOUBT), np.nan_to_num(skewness)
    with np.errstate(divide="ignore", invalid="ignore"):
        sides = np.array([(doubt + sign * skewness) / (3 * np.sqrt(n)) for sign in (-1, 1)])
        return _factor(ndtri((1 + level) / 2), sides)


def _factor(z: float, a: NDArray[np.float64]) -> NDArray[np.float64]:
    """Towards a long tail: −g⁻¹(−z)/z, for Hall's g(t) = t + a·t² + a²·t³/3 + a/2.

    It is never under 1. It peaks at about 4, and is held there for any greater skew.
    """
    a = np.clip(a, 0, 3 / (8 * z))
    root = np.cbrt(1 - 3 * a * (z + a / 2))
    return np.asarray(3 * (1 + a / (2 * z)) / (1 + root + root**2))
