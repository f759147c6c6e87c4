"""Thompson sampling with Beta posteriors (Thompson, 1933; Chapelle and Li, 2011, algorithm 2)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.ties import as_share, best_arm
from seedsweep_workloads.online.policy import CompiledPolicy, Cost, Kernel, Problem


class Thompson(CompiledPolicy):
    """A draw from each arm's Beta posterior, blind to the context.

    A reward r counts as r successes and 1 − r failures.
    """

    needs_shares = True

    successes: float = Field(default=1.0, gt=0)
    failures: float = Field(default=1.0, gt=0)

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=5e-8 * problem.arms, memory=24 * problem.arms)

    def start(self, problem: Problem, seed: int) -> Kernel:
        priors = (np.full(problem.arms, each) for each in (self.successes, self.failures, 0.0))
        return Kernel(State(*priors), choose, learn)


class State(NamedTuple):
    successes: Floats
    failures: Floats
    scores: Floats


@compilable
def choose(state: State, x: Floats, rng: np.random.Generator) -> tuple[int, float]:
    for arm in range(len(state.scores)):
        state.scores[arm] = rng.beta(state.successes[arm], state.failures[arm])
    return best_arm(state.scores, rng)[0], math.nan


@compilable
def learn(state: State, x: Floats, arm: int, reward: float, probability: float) -> None:
    reward = as_share(reward)
    state.successes[arm] += reward
    state.failures[arm] += 1 - reward
