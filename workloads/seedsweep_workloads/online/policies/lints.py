"""Linear Thompson sampling (Agrawal and Goyal, 2013), with a model for each arm."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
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
from seedsweep_workloads.online.policy import Kernel, Problem


class LinTS(RidgePolicy):
    """Thompson sampling on a ridge regression for each arm.

    Weights drawn from N(θ, α²A⁻¹) give a score from N(θᵀx, α²·xᵀA⁻¹x), so that is drawn directly.
    """

    alpha: float = Field(default=0.5, ge=0)  # the largest deviation that a click can have

    def start(self, problem: Problem, seed: int) -> Kernel:
        return Kernel(State(self.alpha, self.model(problem), np.zeros(problem.arms)), choose, learn)


class State(NamedTuple):
    alpha: float
    model: Ridge
    scores: Floats


@compilable
def choose(state: State, x: Floats, rng: np.random.Generator) -> tuple[int, float]:
    find_variances(state.model, x)
    for arm, variance in enumerate(state.model.variances):
        deviation = state.alpha * math.sqrt(variance)
        state.scores[arm] = estimate(state.model, arm) + deviation * rng.standard_normal()
    return best_arm(state.scores, rng)[0], math.nan


@compilable
def learn(state: State, x: Floats, arm: int, reward: float, probability: float) -> None:
    set_context(state.model, x)
    update(state.model, arm, reward, 1.0)
