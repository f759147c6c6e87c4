"""How much to widen Student's interval when the values are skewed (Hall, 1992)."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

# The skewness's standard error at 30 values. A larger allowance would widen the intervals of small
# studies a lot, and add little to their coverage.
_MAX_SKEWNESS_ERROR = 0.4


def skewness_standard_error(n: ArrayLike) -> NDArray[np.float64]:
    """Returns the standard error of the skewness of n normal values."""
    n = np.asarray(n, np.float64)
    return np.asarray(np.sqrt(6 * np.maximum(n - 2, 0) / (n + 1) / (n + 3)))


def is_significantly_skewed(n: pl.Series, skewness: pl.Series) -> pl.Series:
    """Returns whether each sample's skewness is more than three standard errors from zero."""
    return skewness.fill_nan(0).abs() > 3 * pl.Series(skewness_standard_error(n))


def hall_factors(n: ArrayLike, skewness: ArrayLike, level: float) -> NDArray[np.float64]:
    """Returns what multiplies Student's half-width below the mean and above it, as [2, …].

    `skewness` is the third central moment over the second to the power 3/2. A sample may have
    missed a long tail, so for each side the skewness is moved one standard error towards that side.
    """
    allowance = np.minimum(skewness_standard_error(n), _MAX_SKEWNESS_ERROR)
    skewness = np.nan_to_num(skewness)
    with np.errstate(divide="ignore", invalid="ignore"):
        a = np.array([(allowance + sign * skewness) / (3 * np.sqrt(n)) for sign in (-1, 1)])
        return _hall_factor(ndtri((1 + level) / 2), a)


def _hall_factor(z: float, a: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns −g⁻¹(−z)/z, for Hall's transformation g(t) = t + a·t² + a²·t³/3 + a/2.

    `a` is clipped, so that the factor is never under 1, and stays at its peak of about 4 for any
    greater skew.
    """
    a = np.clip(a, 0, 3 / (8 * z))
    root = np.cbrt(1 - 3 * a * (z + a / 2))
    return np.asarray(3 * (1 + a / (2 * z)) / (1 + root + root**2))
