"""LinUCB with disjoint models (Li, Chu, Langford and Schapire, 2010, algorithm 1).

With a window, it is SW-UCB (Cheung, Simchi-Levi and Zhu, 2019).
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep.interface import Whole
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.ridge import (
    Ridge,
    RidgePolicy,
    estimate,
    find_variances,
    set_context,
    update,
)
from seedsweep_workloads.online.policies.ties import best_arm
from seedsweep_workloads.online.policy import Cost, Kernel, Problem

_MOST_ON_CHIP = 16_384  # numbers of the inverses: half of a multiprocessor's registers
_MOST_ARMS_ON_CHIP = 128  # each of the kernel's threads looks at every arm's score


class LinUCB(RidgePolicy):
    """A ridge regression for each arm, with a bonus where it is unsure.

    Plays the largest θᵀx + α·sqrt(xᵀA⁻¹x).
    """

    alpha: float = Field(default=1.0, ge=0)
    window: Whole | None = Field(default=None, ge=1)

    def cost(self, problem: Problem) -> Cost:
        seconds, memory = super().cost(problem)
        return Cost(seconds, memory + 8 * (self.window or 0) * (problem.dim + 2))

    def gpu_player(self, problem: Problem) -> str | None:
        arms, dim = gpu_shape(problem)
        fits = arms * dim**2 <= _MOST_ON_CHIP and arms <= _MOST_ARMS_ON_CHIP and not self.window
        return "seedsweep_workloads.gpu.linucb:Player" if fits else None

    def start(self, problem: Problem, seed: int) -> Kernel:
        kept = self.window or 0
        window = Window(
            np.zeros(1, np.int64),
            np.zeros((kept, problem.dim)),
            np.zeros(kept, np.int64),
            np.zeros(kept),
        )
        return Kernel(
            State(self.alpha, self.model(problem), window, np.zeros(problem.arms)), choose, learn
        )


def gpu_shape(problem: Problem) -> tuple[int, int]:
    """The arms and the columns, padded to powers of two."""
    return 1 << (problem.arms - 1).bit_length(), 1 << (problem.dim - 1).bit_length()


class Window(NamedTuple):
    """A ring of the rounds that the model holds. It is empty if nothing is ever forgotten."""

    seen: Integers  # [1]
    contexts: Floats
    arms: Integers
    rewards: Floats


class State(NamedTuple):
    alpha: float
    model: Ridge
    window: Window
    scores: Floats


@compilable
def choose(state: State, x: Floats, rng: np.random.Generator) -> tuple[int, float]:
    model = state.model
    find_variances(model, x)
    for arm, variance in enumerate(model.variances):
        state.scores[arm] = estimate(model, arm) + state.alpha * math.sqrt(variance)
    return best_arm(state.scores, rng)


@compilable
def learn(state: State, x: Floats, arm: int, reward: float, probability: float) -> None:
    set_context(state.model, x)
    update(state.model, arm, reward, 1.0)
    seen, contexts, arms, rewards = state.window
    if len(arms):
        oldest = seen[0] % len(arms)
        if seen[0] >= len(arms):
            set_context(state.model, contexts[oldest])
            update(state.model, arms[oldest], rewards[oldest], -1.0)
        for i in range(len(x)):
            contexts[oldest, i] = x[i]
        arms[oldest], rewards[oldest] = arm, reward
        seen[0] += 1
