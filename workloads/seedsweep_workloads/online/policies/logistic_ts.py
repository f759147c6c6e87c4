"""Thompson sampling on online logistic regression (Chapelle and Li, 2011, algorithm 3)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.vectors import dot
from seedsweep_workloads.online.policies.choosing import best_arm
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation
from seedsweep_workloads.online.reward_range import clipped


class LogisticTS(OnlinePolicy):
    """Thompson sampling on a logistic regression for each arm.

    Each weight has a normal posterior of its own, with mean m and precision q. A round moves m to
    the minimum of ½Σq(w − m)² plus its log loss, and adds x²·p(1 − p) to q.
    """

    needs_unit_rewards = True
    starts_alike = True

    alpha: float = Field(
        default=1.0, ge=0, description="Scales the posterior's standard deviation."
    )
    ridge: float = Field(default=1.0, ge=1e-6, description="The prior precision of each weight.")

    def cost(self, problem: Problem) -> Cost:
        return Cost(
            2e-7 + 2e-9 * problem.arms * (problem.dim + 10), 16 * problem.arms * problem.dim
        )

    def start(self, problem: Problem, seed: int) -> Agent:
        shape = problem.arms, problem.dim
        state = State(
            self.alpha, np.zeros(shape), np.full(shape, self.ridge), np.zeros(problem.arms)
        )
        return Agent(state, choose, learn)


class State(NamedTuple):
    """A normal posterior for each weight of each arm."""

    alpha: float
    means: Floats  # [arms, dim]
    precisions: Floats
    scores: Floats


@compilable
def _variance(precisions: Floats, x: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * x[i] / precisions[i]
    return total


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks the arm with the highest drawn logit. Its probability has no closed form."""
    x = observation.context
    for arm in range(len(state.scores)):
        std = state.alpha * math.sqrt(_variance(state.precisions[arm], x))
        state.scores[arm] = dot(state.means[arm], x) + std * rng.standard_normal()
    return best_arm(state.scores, observation.available, rng)[0], math.nan


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Moves the chosen arm's posterior to its new mode.

    The minimum is at m + s·x/q, where s = r − p and p = σ(mᵀx + s·Σx²/q).
    """
    reward = clipped(feedback.reward)
    x = feedback.observation.context
    means, precisions = state.means[feedback.arm], state.precisions[feedback.arm]
    logit, variance = dot(means, x), _variance(precisions, x)
    low, high = reward - 1, reward
    s, p = reward - 0.5, 0.5
    for _ in range(100):  # Newton's method, kept within a bracket
        p = 0.5 + 0.5 * math.tanh((logit + s * variance) / 2)
        excess = s - reward + p
        step = excess / (1 + variance * p * (1 - p))
        if abs(step) * (1 + variance) < 1e-13:
            break
        if excess > 0:
            high = s
        else:
            low = s
        s = s - step if low < s - step < high else (low + high) / 2
    for i in range(len(x)):
        means[i] += s * x[i] / precisions[i]
        precisions[i] += x[i] * x[i] * p * (1 - p)
