"""The steps that a policy gradient has taken since its last update, and their advantages."""

import math
from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers, Singles
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.simd import LINE, aligned_zeros, padded
from seedsweep_workloads.numerics.vectors import copy_into
from seedsweep_workloads.online.availability import fill_mask
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Feedback

_MEMORY = 500  # steps, over which an advantage's weight in the running moments falls to 1/e
_EPSILON = 1e-8  # for advantages that are all equal


class Rollout(NamedTuple):
    """All but `length` have a row for each step that it can hold."""

    length: Integers  # [1]
    contexts: Singles  # padded, as a network's inputs are
    masks: Booleans  # it has no columns in a world without masks
    arms: Integers
    probabilities: Floats  # that the arms had when they were chosen
    rewards: Floats
    is_last: Booleans  # of its episode, or of the rollout
    next_values: Floats  # V(s') of such a step, or 0 if it was terminal
    values: Floats  # V(s)
    advantages: Floats
    returns: Floats  # what V(s) is fitted to


def empty_rollout(capacity: int, problem: Problem) -> Rollout:
    """Returns one with room for that many steps."""
    return Rollout(
        length=np.zeros(1, np.int64),
        contexts=aligned_zeros(capacity, padded(problem.dim, LINE), dtype=np.float32),
        masks=np.zeros((capacity, problem.mask_columns), bool),
        arms=np.zeros(capacity, np.int64),
        probabilities=np.zeros(capacity),
        rewards=np.zeros(capacity),
        is_last=np.zeros(capacity, bool),
        next_values=np.zeros(capacity),
        values=np.zeros(capacity),
        advantages=np.zeros(capacity),
        returns=np.zeros(capacity),
    )


@compilable
def append(rollout: Rollout, feedback: Feedback) -> int:
    """Adds a step, and returns its row. The caller gives it a next value, if it needs one."""
    row = rollout.length[0]
    copy_into(feedback.observation.context, rollout.contexts[row])
    fill_mask(feedback.observation.available, rollout.masks[row])
    rollout.arms[row], rollout.probabilities[row] = feedback.arm, feedback.probability
    rollout.rewards[row], rollout.next_values[row] = feedback.reward, 0.0
    rollout.length[0] += 1
    rollout.is_last[row] = feedback.terminal or feedback.truncated or is_full(rollout)
    return int(row)


@compilable
def is_full(rollout: Rollout) -> bool:
    """Returns whether it has no room for another step."""
    return bool(rollout.length[0] == len(rollout.arms))


@subroutine
def find_advantages(rollout: Rollout, gamma: float, gae_lambda: float) -> None:
    """Fills `advantages` and `returns` from `values` (Schulman et al., 2016).

    With δₜ = rₜ + γ·V(sₜ₊₁) − V(sₜ), Aₜ = δₜ + γλ·Aₜ₊₁, and the return is Aₜ + V(sₜ). The sum stops
    at a last step. At λ = 1, the return is the discounted rewards up to there, and its next value.
    """
    advantage = next_value = 0.0
    for t in range(rollout.length[0] - 1, -1, -1):
        if rollout.is_last[t]:
            advantage, next_value = 0.0, rollout.next_values[t]
        delta = rollout.rewards[t] + gamma * next_value - rollout.values[t]
        advantage, next_value = delta + gamma * gae_lambda * advantage, rollout.values[t]
        rollout.advantages[t], rollout.returns[t] = advantage, advantage + rollout.values[t]


@subroutine
def normalise(advantages: Floats, moments: Floats) -> None:
    """Standardises the advantages by the latest ones, those of earlier rollouts too.

    `moments` carries their fading count, mean and variance. The mean is mostly the critic's error.
    Standardising a short rollout alone would give one that is all noise as much weight as one with
    a rare reward.
    """
    count, mean, variance = moments[0], moments[1], moments[2]
    for advantage in advantages:
        count = math.exp(-1 / _MEMORY) * count + 1
        share, gap = 1 / count, advantage - mean
        mean, variance = mean + share * gap, (1 - share) * (variance + share * gap**2)
    moments[0], moments[1], moments[2] = count, mean, variance
    for i in range(len(advantages)):
        advantages[i] = (advantages[i] - mean) / (math.sqrt(variance) + _EPSILON)
