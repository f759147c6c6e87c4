"""How far an interval must reach when the values are skewed (Hall, 1992)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def skewness_error(n: ArrayLike) -> NDArray[np.float64]:
    """The standard error of the skewness of n normal values."""
    n = np.asarray(n, np.float64)
    return np.asarray(np.sqrt(6 * np.maximum(n - 2, 0) / (n + 1) / (n + 3)))


def hall_reaches(q: ArrayLike, n: ArrayLike, skewness: ArrayLike) -> NDArray[np.float64]:
    """[2, …]: standard errors below and above the mean, where Student's interval reaches `q`.

    `skewness` is the third central moment over the second to the power 3/2. A small sample
    understates it, and can't rule out a tail that it hasn't met. So it is adjusted for its bias,
    and then moved one standard error towards each side in turn.
    """
    q, n = np.asarray(q), np.asarray(n, np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        adjustment = np.where(n > 2, np.sqrt(n * (n - 1)) / (n - 2), 0)
        error = skewness_error(n)
        sides = [adjustment * (error + sign * np.nan_to_num(skewness)) for sign in (-1, 1)]
        return np.array([_reach(q, side / (3 * np.sqrt(n))) for side in sides])


def _reach(q: NDArray[np.float64], a: NDArray[np.float64]) -> NDArray[np.float64]:
    """Towards a long tail: −g⁻¹(−q), for Hall's g(t) = t + a·t² + a²·t³/3 + a/2.

    It is never under Student's q. It peaks at about 4q, and is held there for any greater skew.
    """
    a = np.clip(a, 0, 3 / (8 * q))
    root = np.cbrt(1 - 3 * a * (q + a / 2))
    return np.asarray(3 * (q + a / 2) / (1 + root + root**2))
