"""Exp3 (Auer, Cesa-Bianchi, Freund and Schapire, 2002)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.ties import as_share, draw_arm
from seedsweep_workloads.online.policy import CompiledPolicy, Cost, Kernel, Problem


class Exp3(CompiledPolicy):
    """Exponential weights that assume nothing of the rewards, blind to the context.

    Of K arms, each has probability (1 − γ)·w/Σw + γ/K. A reward r, at probability p, multiplies its
    arm's w by exp(γ·r/(p·K)).
    """

    needs_shares = True

    gamma: float | None = Field(default=None, gt=0, le=1)

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=1.5e-8 * problem.arms, memory=16 * problem.arms)

    def start(self, problem: Problem, seed: int) -> Kernel:
        arms = problem.arms
        usual = min(1.0, math.sqrt(arms * math.log(arms) / ((math.e - 1) * problem.rounds)))
        return Kernel(State(self.gamma or usual, np.zeros(arms), np.zeros(arms)), choose, learn)


class State(NamedTuple):
    gamma: float
    log_weights: Floats
    chances: Floats


@compilable
def choose(state: State, x: Floats, rng: np.random.Generator) -> tuple[int, float]:
    chances, top, total = state.chances, max(state.log_weights), 0.0
    for arm in range(len(chances)):
        chances[arm] = math.exp(state.log_weights[arm] - top)
        total += chances[arm]
    for arm in range(len(chances)):
        chances[arm] = (1 - state.gamma) * chances[arm] / total + state.gamma / len(chances)
    return draw_arm(chances, rng)


@compilable
def learn(state: State, x: Floats, arm: int, reward: float, probability: float) -> None:
    reward = as_share(reward)
    state.log_weights[arm] += state.gamma * reward / (probability * len(state.chances))
