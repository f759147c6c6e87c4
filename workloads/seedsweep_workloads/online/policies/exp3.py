"""Exp3 (Auer, Cesa-Bianchi, Freund and Schapire, 2002)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.availability import each_available
from seedsweep_workloads.online.policies.choosing import draw_arm, top_score
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation
from seedsweep_workloads.online.reward_range import clipped


class Exp3(OnlinePolicy):
    """Exponential weights that assume nothing of the rewards, blind to the context.

    Of K arms, each has probability (1 − γ)·w/Σw + γ/K. A reward r, at probability p, multiplies its
    arm's w by exp(γ·r/(p·K)).
    """

    needs_unit_rewards = True
    starts_alike = True

    gamma: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="The share of uniform exploration. By default it follows from the rounds.",
    )

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=1.5e-8 * problem.arms, memory=16 * problem.arms)

    def start(self, problem: Problem, seed: int) -> Agent:
        arms = problem.arms
        usual = min(1.0, math.sqrt(arms * math.log(arms) / ((math.e - 1) * problem.rounds)))
        return Agent(State(self.gamma or usual, np.zeros(arms), np.zeros(arms)), choose, learn)


class State(NamedTuple):
    """Each arm's weight, as a logarithm so that it can't overflow."""

    gamma: float
    log_weights: Floats
    probabilities: Floats


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Draws an arm in proportion to its weight, mixed with a uniform draw."""
    probabilities, available = state.probabilities, observation.available
    arms = each_available(available, len(probabilities))
    top, total = top_score(state.log_weights, available), 0.0
    for arm in arms:
        probabilities[arm] = math.exp(state.log_weights[arm] - top)
        total += probabilities[arm]
    for arm in arms:
        by_weight = (1 - state.gamma) * probabilities[arm] / total
        probabilities[arm] = by_weight + state.gamma / len(arms)
    return draw_arm(probabilities, available, rng)


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Raises the chosen arm's weight by its importance-weighted reward."""
    reward = clipped(feedback.reward)
    arms = len(state.log_weights)
    state.log_weights[feedback.arm] += state.gamma * reward / (feedback.probability * arms)
