"""From scores or probabilities to an arm, without favouring the first."""

import math

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable

# Scores that are equal in exact arithmetic differ by far less than this after rounding.
TOLERANCE = 1e-9


@compilable
def tie_for_best(scores: Floats) -> tuple[float, int]:
    """The least score that counts as the best, and how many reach it."""
    top = -math.inf
    for score in scores:
        if not math.isfinite(score):
            raise FloatingPointError("an arm's score is not finite")
        top = max(top, score)
    threshold, tied = top - TOLERANCE * max(1.0, abs(top)), 0
    for score in scores:
        tied += score >= threshold
    return threshold, tied


@compilable
def best_arm(scores: Floats, rng: np.random.Generator) -> tuple[int, float]:
    """One of the best arms, at random, and the probability that it had. Draws once, tie or not."""
    threshold, tied = tie_for_best(scores)
    skip, arm = int(rng.random() * tied), -1
    while skip >= 0:
        arm += 1
        skip -= scores[arm] >= threshold
    return arm, 1 / tied


@compilable
def draw_arm(chances: Floats, rng: np.random.Generator) -> tuple[int, float]:
    left, chosen = rng.random(), 0
    for arm, chance in enumerate(chances):
        if left >= 0 and chance > 0:  # so that rounding never reaches an arm with no chance
            chosen = arm
        left -= chance
    return chosen, chances[chosen]


@compilable
def as_share(reward: float) -> float:
    """A reward may lie outside a range that was found from a sample, or stated."""
    return min(max(reward, 0.0), 1.0)
