"""From scores or probabilities to an arm, without favouring the first."""

import math

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.protocol import Choice

# Scores that are equal in exact arithmetic differ by far less than this after rounding.
TOLERANCE = 1e-9


@compilable
def tie_for_best(scores: Floats) -> tuple[float, int]:
    """Returns the least score that counts as the best, and how many arms reach it."""
    top = -math.inf
    for score in scores:
        if not math.isfinite(score):
            raise FloatingPointError("an arm's score is not finite")
        top = max(top, score)
    threshold, tied = _threshold(top), 0
    for score in scores:
        tied += score >= threshold
    return threshold, tied


@compilable
def best_arm(scores: Floats, rng: np.random.Generator) -> Choice:
    """Picks one of the best arms at random. It draws one number, whether or not they tie."""
    draw, arm, top, second, total = rng.random(), 0, -math.inf, -math.inf, 0.0
    for other, score in enumerate(scores):  # without a branch, which would be mispredicted
        lower = top if score > top else score
        second, total = lower if lower > second else second, total + score
        arm, top = other if score > top else arm, score if score > top else top
    if second < _threshold(top) and math.isfinite(total):
        return arm, 1.0

    threshold, tied = tie_for_best(scores)
    skip, arm = int(draw * tied), -1
    while skip >= 0:
        arm += 1
        skip -= scores[arm] >= threshold
    return arm, 1 / tied


@compilable
def draw_arm(probabilities: Floats, rng: np.random.Generator) -> Choice:
    """Draws an arm with those probabilities."""
    left, chosen = rng.random(), 0
    for arm, probability in enumerate(probabilities):
        if left >= 0 and probability > 0:  # so that rounding never reaches an arm that has none
            chosen = arm
        left -= probability
    if not math.isfinite(left):
        raise FloatingPointError("an arm's probability is not finite")
    return chosen, probabilities[chosen]


@compilable
def _threshold(top: float) -> float:
    return top - TOLERANCE * max(1.0, abs(top))
