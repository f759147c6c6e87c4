"""ε-greedy on a ridge regression. Its decay is that of Auer, Cesa-Bianchi and Fischer (2002)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.choosing import draw_arm, epsilon_greedy_probabilities
from seedsweep_workloads.online.policies.ridge import (
    Ridge,
    RidgePolicy,
    add_round,
    estimate_all,
)
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation


class EpsilonGreedy(RidgePolicy):
    """The best estimate of a ridge regression, or with probability ε any arm.

    With `halved_after` h, ε becomes ε·h/(h + t) after t rewards.
    """

    epsilon: float = Field(
        default=0.1, ge=0, le=1, description="The probability of choosing at random."
    )
    halved_after: float | None = Field(
        default=None,
        gt=0,
        description="The rewards after which ε has halved. By default it stays constant.",
    )

    def start(self, problem: Problem, seed: int) -> Agent:
        state = State(
            self.epsilon,
            self.halved_after or math.inf,
            seen=np.zeros(1),
            model=self.model(problem),
            probabilities=np.zeros(problem.arms),
        )
        return Agent(state, choose, learn)


class State(NamedTuple):
    """The schedule of ε, and the regressions."""

    epsilon: float
    halved_after: float
    seen: Floats  # [1]: the rewards so far
    model: Ridge
    probabilities: Floats


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Draws an arm: each has ε/arms, and the best ones share the rest."""
    probabilities = state.probabilities
    estimate_all(state.model, observation.context, probabilities)
    epsilon = state.epsilon / (1 + state.seen[0] / state.halved_after)
    epsilon_greedy_probabilities(probabilities, observation.available, epsilon, probabilities)
    return draw_arm(probabilities, observation.available, rng)


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Updates the chosen arm's regression."""
    add_round(state.model, feedback)
    state.seen[0] += 1
