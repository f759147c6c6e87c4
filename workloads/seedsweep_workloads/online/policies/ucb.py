"""UCB1 (Auer, Cesa-Bianchi and Fischer, 2002)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.ties import best_arm
from seedsweep_workloads.online.policy import CompiledPolicy, Cost, Kernel, Problem


class UCB(CompiledPolicy):
    """UCB1: an optimistic mean reward for each arm, blind to the context.

    Plays each arm once, then the largest mean + c·sqrt(2·ln t / n), where t counts all the rewards
    seen and n the arm's.
    """

    c: float = Field(default=1.0, ge=0)

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=1.5e-8 * problem.arms, memory=24 * problem.arms)

    def start(self, problem: Problem, seed: int) -> Kernel:
        plays, rewards, scores = np.zeros((3, problem.arms))
        return Kernel(State(self.c, plays, rewards, scores), choose, learn)


class State(NamedTuple):
    c: float
    plays: Floats
    rewards: Floats  # each arm's total
    scores: Floats


@compilable
def choose(state: State, x: Floats, rng: np.random.Generator) -> tuple[int, float]:
    total, all_played = 0.0, True
    for n in state.plays:
        total += n
        all_played &= n > 0
    spread = 2 * math.log(max(total, 1.0))
    for arm, n in enumerate(state.plays):
        if all_played:
            state.scores[arm] = state.rewards[arm] / n + state.c * math.sqrt(spread / n)
        else:
            state.scores[arm] = n == 0
    return best_arm(state.scores, rng)


@compilable
def learn(state: State, x: Floats, arm: int, reward: float, probability: float) -> None:
    state.plays[arm] += 1
    state.rewards[arm] += reward
