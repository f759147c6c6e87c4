"""ε-greedy on a ridge regression. Its decay is that of Auer, Cesa-Bianchi and Fischer (2002)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.ridge import (
    Ridge,
    RidgePolicy,
    estimate_all,
    set_context,
    update,
)
from seedsweep_workloads.online.policies.ties import draw_arm, tie_for_best
from seedsweep_workloads.online.policy import Kernel, Problem


class EpsilonGreedy(RidgePolicy):
    """The best estimate of a ridge regression, or with probability ε any arm.

    With `halved_after` h, ε becomes ε·h/(h + t) after t rewards.
    """

    epsilon: float = Field(default=0.1, ge=0, le=1)
    halved_after: float | None = Field(default=None, gt=0)

    def start(self, problem: Problem, seed: int) -> Kernel:
        schedule = self.epsilon, self.halved_after or math.inf, np.zeros(1)
        return Kernel(State(*schedule, self.model(problem), np.zeros(problem.arms)), choose, learn)


class State(NamedTuple):
    epsilon: float
    halved_after: float
    seen: Floats  # [1]
    model: Ridge
    chances: Floats


@compilable
def choose(state: State, x: Floats, rng: np.random.Generator) -> tuple[int, float]:
    chances = state.chances
    estimate_all(state.model, x, chances)
    threshold, tied = tie_for_best(chances)
    epsilon = state.epsilon / (1 + state.seen[0] / state.halved_after)
    for arm in range(len(chances)):
        chances[arm] = epsilon / len(chances) + (1 - epsilon) * (chances[arm] >= threshold) / tied
    return draw_arm(chances, rng)


@compilable
def learn(state: State, x: Floats, arm: int, reward: float, probability: float) -> None:
    set_context(state.model, x)
    update(state.model, arm, reward, 1.0)
    state.seen[0] += 1
