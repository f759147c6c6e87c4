"""Which policies can't be ruled out as the best: Gupta's subset selection, on paired seeds."""

import numpy as np
from numpy.typing import NDArray

from seedsweep.analysis.intervals import TOLERANCE, Method, critical_values

Scores = NDArray[np.float64]

_Policies = int | slice  # one row of the scores, or all of them


def best_subset(
    scores: Scores,
    level: float = 0.95,
    method: Method = "hall",
    resampled: Scores | None = None,
    groups: Scores | None = None,
) -> NDArray[np.bool_]:
    """Returns whether each policy may be the best, given `scores` as [policies, seeds].

    Higher scores are better, and NaN is missing. A policy is ruled out if another beats it in a
    one-sided test at α = (1 − level)/(policies − 1). The best one faces that many tests, so it is
    kept with a probability of at least `level`. Two policies get the α of three, or else one of
    two equals would be named the winner twice as often as the level allows.

    `resampled` has the scores on each seed's resample of the data: see `intervals`. `groups` has
    them for each group of users, as [policies, groups]: see `combine_intervals`.
    """
    alpha = (1 - level) / max(len(scores) - 1, 2)

    def beats(first: _Policies, second: _Policies) -> NDArray[np.bool_]:
        differences = scores[first] - scores[second]
        n, mean = _count_and_mean(differences)
        if resampled is None:
            error = _margin_of_error(differences, alpha, method)
            trials = n
        else:
            error = _margin_of_error(resampled[first] - resampled[second], alpha, "student")
            error = error * (n + 1) ** 0.5  # the variance is std²·(1/n + 1), not std²/n
            trials = np.zeros_like(n)  # seeds that replay the same data aren't independent
        if groups is not None:
            error = np.hypot(error, _margin_of_error(groups[first] - groups[second], alpha, method))
            trials = np.minimum(trials, groups.shape[1])

        has_spread = error > TOLERANCE * np.abs(mean)
        passes_sign_test = (mean > TOLERANCE) & (0.5**trials <= alpha)
        return np.array(np.where(has_spread, mean > error, passes_sign_test), bool)

    # The leader rules out most policies, so that few have to be tested against all the others.
    everyone = slice(None)
    leader = int(np.nanmean(scores, axis=1).argmax())
    kept = ~beats(leader, everyone)
    for policy in np.flatnonzero(kept).tolist():
        kept[policy] = not beats(everyone, policy).any()
    return kept


def _count_and_mean(differences: Scores) -> tuple[NDArray[np.int64], Scores]:
    n = np.isfinite(differences).sum(axis=1)
    with np.errstate(invalid="ignore"):
        return n, np.nansum(differences, axis=1) / n


def _margin_of_error(differences: Scores, alpha: float, method: Method) -> Scores:
    """Returns how far below each row's mean its one-sided confidence bound lies."""
    n, mean = _count_and_mean(differences)
    centred = differences - mean[:, None]
    centred[np.isnan(centred)] = 0
    squares = centred * centred
    sum_of_squares = squares.sum(axis=1)
    sum_of_cubes = np.einsum("ij,ij->i", squares, centred)
    with np.errstate(divide="ignore", invalid="ignore"):
        skewness = n**0.5 * sum_of_cubes / sum_of_squares**1.5
        below, _ = critical_values(n, skewness, 1 - 2 * alpha, method)
        return np.asarray(below * np.sqrt(sum_of_squares / (n - 1) / n))
