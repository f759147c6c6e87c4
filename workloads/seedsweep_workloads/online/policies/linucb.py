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
from seedsweep_workloads.numerics.vectors import copy_into
from seedsweep_workloads.online.policies.choosing import best_arm
from seedsweep_workloads.online.policies.ridge import (
    Ridge,
    RidgePolicy,
    add_round,
    estimate,
    find_variances,
    set_context,
    update,
)
from seedsweep_workloads.online.policy import Cost, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation


class LinUCB(RidgePolicy):
    """A ridge regression for each arm, with a bonus where it is unsure.

    Plays the largest θᵀx + α·sqrt(xᵀA⁻¹x).
    """

    alpha: float = Field(default=1.0, ge=0, description="The weight of the confidence bound.")
    window: Whole | None = Field(
        default=None,
        ge=1,
        description="How many of the latest rewards it remembers. By default, all.",
    )

    def cost(self, problem: Problem) -> Cost:
        seconds, memory = super().cost(problem)
        return Cost(seconds, memory + 8 * (self.window or 0) * (problem.dim + 2))

    def start(self, problem: Problem, seed: int) -> Agent:
        kept = self.window or 0
        window = Window(
            seen=np.zeros(1, np.int64),
            contexts=np.zeros((kept, problem.dim)),
            arms=np.zeros(kept, np.int64),
            rewards=np.zeros(kept),
        )
        state = State(self.alpha, self.model(problem), window, scores=np.zeros(problem.arms))
        return Agent(state, choose, learn)


class Window(NamedTuple):
    """A ring of the rounds that the model holds. It is empty if nothing is ever forgotten."""

    seen: Integers  # [1]
    contexts: Floats
    arms: Integers
    rewards: Floats


class State(NamedTuple):
    """The regressions, and the rounds that they will forget."""

    alpha: float
    model: Ridge
    window: Window
    scores: Floats


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks the arm with the highest upper confidence bound."""
    model = state.model
    find_variances(model, observation.context)
    for arm, variance in enumerate(model.variances):
        state.scores[arm] = estimate(model, arm) + state.alpha * math.sqrt(variance)
    return best_arm(state.scores, observation.available, rng)


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Adds the round to its arm's regression, and removes one that has left the window."""
    add_round(state.model, feedback)
    seen, contexts, arms, rewards = state.window
    if len(arms):
        oldest = seen[0] % len(arms)
        if seen[0] >= len(arms):
            set_context(state.model, contexts[oldest])
            update(state.model, arms[oldest], rewards[oldest], -1.0)
        copy_into(feedback.observation.context, contexts[oldest])
        arms[oldest], rewards[oldest] = feedback.arm, feedback.reward
        seen[0] += 1
