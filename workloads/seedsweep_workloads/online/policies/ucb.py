"""UCB1 (Auer, Cesa-Bianchi and Fischer, 2002)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.choosing import best_arm
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation


class UCB(OnlinePolicy):
    """UCB1: an optimistic mean reward for each arm, blind to the context.

    Plays each arm once, then the largest mean + c·sqrt(2·ln t / n), where t counts all the rewards
    seen and n the arm's.
    """

    c: float = Field(default=1.0, ge=0, description="The weight of the exploration bonus.")

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=1.5e-8 * problem.arms, memory=24 * problem.arms)

    def start(self, problem: Problem, seed: int) -> Agent:
        plays, rewards, scores = np.zeros((3, problem.arms))
        return Agent(State(self.c, plays, rewards, scores), choose, learn)


class State(NamedTuple):
    """Each array has a number for each arm."""

    c: float
    plays: Floats
    rewards: Floats  # each arm's total
    scores: Floats  # room to work in, since compiled policies make no arrays


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks an arm that hasn't been played, or else the one with the highest upper bound."""
    total, all_played = 0.0, True
    for n in state.plays:
        total += n
        all_played &= n > 0
    twice_log_t = 2 * math.log(max(total, 1.0))
    for arm, n in enumerate(state.plays):
        if all_played:
            state.scores[arm] = state.rewards[arm] / n + state.c * math.sqrt(twice_log_t / n)
        else:
            state.scores[arm] = 1.0 if n == 0 else 0.0
    return best_arm(state.scores, rng)


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Counts the play and its reward."""
    state.plays[feedback.arm] += 1
    state.rewards[feedback.arm] += feedback.reward
