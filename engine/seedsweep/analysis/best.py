"""Which policies can't be ruled out as the best: Gupta's subset selection, on paired seeds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedsweep.analysis.intervals import ROUNDING, Method, reaches

Scores = NDArray[np.float64]


def contenders(
    scores: Scores,
    level: float = 0.95,
    method: Method = "hall",
    resampled: Scores | None = None,
    groups: Scores | None = None,
) -> NDArray[np.bool_]:
    """[policies, seeds], higher being better and NaN missing → whether each may be the best.

    A policy is out if another beats it in a one-sided test at (1 − level)/(policies − 1). The best
    one meets that many tests, so it stays with a probability of at least `level`. Two
    policies are tested as three are, or one of two equals would win twice as often as that allows.
    See `intervals` for `resampled`, and `widened` for `groups`, which is [policies, groups].
    """
    risk = (1 - level) / max(len(scores) - 1, 2)

    def is_ahead(some: Any, others: Any) -> NDArray[np.bool_]:
        gaps = scores[some] - scores[others]
        n, mean = _count_and_mean(gaps)
        if resampled is None:
            reach = _reach_down(gaps, risk, method)
        else:
            reach = (
                _reach_down(resampled[some] - resampled[others], risk, "student") * (n + 1) ** 0.5
            )
        evidence = n
        if groups is not None:
            reach = np.hypot(reach, _reach_down(groups[some] - groups[others], risk, method))
            evidence = np.minimum(n, groups.shape[1])
        by_sign = (mean > ROUNDING) & (0.5**evidence <= risk) & (resampled is None)
        return np.array(np.where(reach > ROUNDING * np.abs(mean), mean > reach, by_sign), bool)

    # The leader rules most of them out, so that few have to meet all the others.
    every = slice(None)
    kept = ~is_ahead(np.nanmean(scores, axis=1).argmax(), every)
    for index in np.flatnonzero(kept):
        kept[index] = not is_ahead(every, index).any()
    return kept


def _count_and_mean(gaps: Scores) -> tuple[NDArray[np.int64], Scores]:
    n = np.isfinite(gaps).sum(axis=1)
    with np.errstate(invalid="ignore"):
        return n, np.nansum(gaps, axis=1) / n


def _reach_down(gaps: Scores, risk: float, method: Method) -> Scores:
    """How far below each row's mean its one-sided bound lies."""
    n, mean = _count_and_mean(gaps)
    centred = gaps - mean[:, None]
    centred[np.isnan(centred)] = 0
    squares = centred * centred
    second, third = squares.sum(axis=1), np.einsum("ij,ij->i", squares, centred)
    with np.errstate(divide="ignore", invalid="ignore"):
        below, _ = reaches(n, n**0.5 * third / second**1.5, 1 - 2 * risk, method)
        return np.asarray(below * np.sqrt(second / (n - 1) / n))
