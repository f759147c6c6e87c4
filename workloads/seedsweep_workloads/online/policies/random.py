"""The policy that knows nothing."""

from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policy import CompiledPolicy, Cost, Kernel, Problem


class Random(CompiledPolicy):
    """Any arm, with equal probability."""

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=1e-8, memory=0)

    def start(self, problem: Problem, seed: int) -> Kernel:
        return Kernel(State(problem.arms), choose, learn)


class State(NamedTuple):
    arms: int


@compilable
def choose(state: State, x: Floats, rng: np.random.Generator) -> tuple[int, float]:
    return int(rng.random() * state.arms), 1 / state.arms


@compilable
def learn(state: State, x: Floats, arm: int, reward: float, probability: float) -> None:
    """A random choice has nothing to learn."""
