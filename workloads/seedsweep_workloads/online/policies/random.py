"""The policy that knows nothing."""

from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.availability import any_available, each_available
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation


class Random(OnlinePolicy):
    """Any arm, with equal probability."""

    starts_alike = True

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=1e-8, memory=0)

    def start(self, problem: Problem, seed: int) -> Agent:
        return Agent(State(problem.arms), choose, learn)


class State(NamedTuple):
    """All that it needs to know."""

    arms: int


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Draws an arm uniformly."""
    arm = any_available(observation.available, state.arms, rng.random())
    return arm, 1 / len(each_available(observation.available, state.arms))


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Does nothing, as a random choice has nothing to learn."""
