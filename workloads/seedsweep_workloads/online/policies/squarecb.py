"""SquareCB (Foster and Rakhlin, 2020), with a ridge regression for its oracle."""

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


class SquareCB(RidgePolicy):
    """Explores each arm less, the further its estimate falls below the best.

    After t rewards, an arm that is `gap` behind has probability 1/(arms + γ·tᵖ·gap). The best
    arms share the rest.
    """

    gamma: float = Field(default=10.0, ge=0)
    power: float = Field(default=0.5, ge=0, le=1)

    def start(self, problem: Problem, seed: int) -> Kernel:
        schedule = self.gamma, self.power, np.zeros(1)
        return Kernel(State(*schedule, self.model(problem), np.zeros(problem.arms)), choose, learn)


class State(NamedTuple):
    gamma: float
    power: float
    seen: Floats  # [1]
    model: Ridge
    chances: Floats


@compilable
def choose(state: State, x: Floats, rng: np.random.Generator) -> tuple[int, float]:
    chances = state.chances
    estimate_all(state.model, x, chances)
    (threshold, tied), top = tie_for_best(chances), max(chances)
    rate, rest = state.gamma * state.seen[0] ** state.power, 1.0
    for arm, score in enumerate(chances):
        chances[arm] = 0.0 if score >= threshold else 1 / (len(chances) + rate * (top - score))
        rest -= chances[arm]
    for arm in range(len(chances)):
        if chances[arm] == 0:
            chances[arm] = rest / tied
    return draw_arm(chances, rng)


@compilable
def learn(state: State, x: Floats, arm: int, reward: float, probability: float) -> None:
    set_context(state.model, x)
    update(state.model, arm, reward, 1.0)
    state.seen[0] += 1
