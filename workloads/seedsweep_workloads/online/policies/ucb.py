"""UCB1 (Auer, Cesa-Bianchi and Fischer, 2002)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.availability import each_available
from seedsweep_workloads.online.policies.choosing import best_arm
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation

_SEEN, _UNPLAYED = 0, 1


class UCB(OnlinePolicy):
    """UCB1: an optimistic mean reward for each arm, blind to the context.

    Plays each arm once, then the largest mean + c·sqrt(2·ln t / n), where t counts all the rewards
    seen and n the arm's.
    """

    starts_alike = True

    c: float = Field(default=1.0, ge=0, description="The weight of the exploration bonus.")

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=2e-8 + 1e-9 * problem.arms, memory=40 * problem.arms)

    def start(self, problem: Problem, seed: int) -> Agent:
        arms = problem.arms
        state = State(self.c, np.array([0, arms]), *np.zeros((5, arms)))
        return Agent(state, choose, learn)


class State(NamedTuple):
    """All but `counts` have a number for each arm."""

    c: float
    counts: Integers  # t, and the arms that haven't been played
    plays: Floats
    rewards: Floats  # each arm's total
    means: Floats
    widths: Floats  # 1 / sqrt(n)
    scores: Floats  # room to work in, since compiled policies make no arrays


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks an arm that hasn't been played, or else the one with the highest upper bound."""
    has_unplayed = False
    if state.counts[_UNPLAYED]:
        for arm in each_available(observation.available, len(state.scores)):
            state.scores[arm] = 1.0 if state.plays[arm] == 0 else 0.0
            has_unplayed |= state.plays[arm] == 0
    if not has_unplayed:
        weight = state.c * math.sqrt(2 * math.log(state.counts[_SEEN]))
        for arm in range(len(state.scores)):
            state.scores[arm] = state.means[arm] + weight * state.widths[arm]
    return best_arm(state.scores, observation.available, rng)


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Counts the play and its reward."""
    arm = feedback.arm
    state.counts[_SEEN] += 1
    if state.plays[arm] == 0:
        state.counts[_UNPLAYED] -= 1
    state.plays[arm] += 1
    state.rewards[arm] += feedback.reward
    share = 1 / state.plays[arm]
    state.means[arm], state.widths[arm] = state.rewards[arm] * share, math.sqrt(share)
