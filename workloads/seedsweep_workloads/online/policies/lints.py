"""Linear Thompson sampling (Agrawal and Goyal, 2013), with a model for each arm."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.choosing import best_arm
from seedsweep_workloads.online.policies.ridge import (
    Ridge,
    RidgePolicy,
    add_round,
    estimate,
    find_variances,
)
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation


class LinTS(RidgePolicy):
    """Thompson sampling on a ridge regression for each arm.

    Weights drawn from N(θ, α²A⁻¹) give a score from N(θᵀx, α²·xᵀA⁻¹x), so that is drawn directly.
    """

    alpha: float = Field(
        default=0.5,
        ge=0,
        description="Scales the posterior's standard deviation. A click's can be 0.5 at most.",
    )

    def start(self, problem: Problem, seed: int) -> Agent:
        return Agent(State(self.alpha, self.model(problem), np.zeros(problem.arms)), choose, learn)


class State(NamedTuple):
    """The regressions, and room for the arms' scores."""

    alpha: float
    model: Ridge
    scores: Floats


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks the arm with the highest drawn score. Its probability has no closed form."""
    find_variances(state.model, observation.context)
    for arm, variance in enumerate(state.model.variances):
        std = state.alpha * math.sqrt(variance)
        state.scores[arm] = estimate(state.model, arm) + std * rng.standard_normal()
    return best_arm(state.scores, observation.available, rng)[0], math.nan


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Updates the chosen arm's regression."""
    add_round(state.model, feedback)
