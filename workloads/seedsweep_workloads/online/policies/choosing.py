"""From scores or probabilities to an available arm, without favouring the first.

Each array has a place for every arm. Those of unavailable arms are never read.
"""

import math

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.simd import fetch
from seedsweep_workloads.online.availability import Available, each_available
from seedsweep_workloads.online.protocol import Choice

# Scores that are equal in exact arithmetic differ by far less than this after rounding.
TOLERANCE = 1e-9


@compilable
def tie_for_best(scores: Floats, available: Available) -> tuple[float, int]:
    """Returns the least score that counts as the best, and how many arms reach it."""
    threshold, tied = _threshold(top_score(scores, available)), 0
    for arm in each_available(available, len(scores)):
        tied += scores[arm] >= threshold
    return threshold, tied


@compilable
def top_score(scores: Floats, available: Available) -> float:
    """Returns the highest score."""
    top = -math.inf
    for arm in each_available(available, len(scores)):
        if not math.isfinite(scores[arm]):
            raise FloatingPointError("an arm's score is not finite")
        top = max(top, scores[arm])
    return top


@compilable
def best_arm(scores: Floats, available: Available, rng: np.random.Generator) -> Choice:
    """Picks one of the best arms at random. It draws one number, whether or not they tie."""
    draw, best, top, second, total = rng.random(), 0, -math.inf, -math.inf, 0.0
    for arm in each_available(available, len(scores)):  # no branch, which would be mispredicted
        score = fetch(scores, arm)
        lower = top if score > top else score
        second, total = lower if lower > second else second, total + score
        best, top = arm if score > top else best, score if score > top else top
    if second < _threshold(top) and math.isfinite(total):
        return best, 1.0
    return _break_tie(scores, available, draw)


@subroutine
def _break_tie(scores: Floats, available: Available, draw: float) -> Choice:
    threshold, tied = tie_for_best(scores, available)
    skip, best = int(draw * tied), 0
    for arm in each_available(available, len(scores)):
        if skip >= 0:
            best = arm
        skip -= scores[arm] >= threshold
    return best, 1 / tied


@compilable
def epsilon_greedy_probabilities(
    scores: Floats, available: Available, epsilon: float, probabilities: Floats
) -> None:
    """Shares ε among all the arms, and the rest among the best. The two arrays may be one."""
    threshold, tied = tie_for_best(scores, available)
    arms = each_available(available, len(scores))
    for arm in arms:
        greedy = (1 - epsilon) / tied if scores[arm] >= threshold else 0.0
        probabilities[arm] = epsilon / len(arms) + greedy


@compilable
def draw_arm(probabilities: Floats, available: Available, rng: np.random.Generator) -> Choice:
    """Draws an arm with those probabilities."""
    left, chosen = rng.random(), 0
    for arm in each_available(available, len(probabilities)):
        probability = fetch(probabilities, arm)
        if left >= 0 and probability > 0:  # so that rounding never reaches an arm that has none
            chosen = arm
        left -= probability
    if not math.isfinite(left):
        raise FloatingPointError("an arm's probability is not finite")
    return chosen, probabilities[chosen]


@compilable
def _threshold(top: float) -> float:
    return top - TOLERANCE * max(1.0, abs(top))
