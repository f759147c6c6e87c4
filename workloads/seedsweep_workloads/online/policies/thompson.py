"""Thompson sampling with Beta posteriors (Thompson, 1933; Chapelle and Li, 2011, algorithm 2)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.choosing import best_arm
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation
from seedsweep_workloads.online.reward_range import clipped


class Thompson(OnlinePolicy):
    """A draw from each arm's Beta posterior, blind to the context.

    A reward r counts as r successes and 1 − r failures.
    """

    needs_unit_rewards = True
    starts_alike = True

    successes: float = Field(default=1.0, gt=0, description="The prior's successes, for each arm.")
    failures: float = Field(default=1.0, gt=0, description="The prior's failures, for each arm.")

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=5e-8 * problem.arms, memory=24 * problem.arms)

    def start(self, problem: Problem, seed: int) -> Agent:
        state = State(
            successes=np.full(problem.arms, self.successes),
            failures=np.full(problem.arms, self.failures),
            scores=np.zeros(problem.arms),
        )
        return Agent(state, choose, learn)


class State(NamedTuple):
    """Each arm's Beta posterior."""

    successes: Floats
    failures: Floats
    scores: Floats


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks the arm with the highest draw. Its probability has no closed form."""
    for arm in range(len(state.scores)):
        state.scores[arm] = rng.beta(state.successes[arm], state.failures[arm])
    return best_arm(state.scores, observation.available, rng)[0], math.nan


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Updates the chosen arm's posterior."""
    reward = clipped(feedback.reward)
    state.successes[feedback.arm] += reward
    state.failures[feedback.arm] += 1 - reward
