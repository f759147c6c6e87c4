"""SARSA (Rummery and Niranjan, 1994; Sutton and Barto, 2018, section 10.1), linear in features."""

from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.vectors import copy_into
from seedsweep_workloads.online.availability import each_available
from seedsweep_workloads.online.policies import linear_q
from seedsweep_workloads.online.policies.linear_q import (
    LinearQ,
    LinearQPolicy,
    find_probabilities,
    update,
    value_of,
)
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation

_NO_ARM = -1


class SARSA(LinearQPolicy):
    """SARSA, linear in the features: it learns the values of its own ε-greedy choices.

    Each step moves Q(s, a) towards r + γ·Q(s', a'), where a' is the arm that it goes on to choose,
    or towards r after a terminal step. At a time limit it chooses no a', and takes the mean of
    Q(s', a') over the arms that it might have chosen.
    """

    def start(self, problem: Problem, seed: int) -> Agent:
        waiting = Step(np.zeros(problem.dim), arm=np.array([_NO_ARM]), reward=np.zeros(1))
        return Agent(State(self.model(problem), waiting), choose, learn)


class Step(NamedTuple):
    """One step of an episode."""

    context: Floats
    arm: Integers  # [1]
    reward: Floats  # [1]


class State(NamedTuple):
    """The values, and any step that is waiting for its a'."""

    model: LinearQ
    waiting: Step


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks the arm with the highest value, or with probability ε any arm."""
    return linear_q.choose(state.model, observation, rng)


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Updates the step before this one, and this one too if it ends the episode.

    Feedback comes in order, so this step's arm is the a' of the one before it.
    """
    (model, waiting), context, arm = state, feedback.observation.context, feedback.arm
    if waiting.arm[0] != _NO_ARM:
        target = waiting.reward[0] + model.gamma * value_of(model, context, arm)
        update(model, waiting.context, waiting.arm[0], target)
        waiting.arm[0] = _NO_ARM

    if feedback.terminal:
        update(model, context, arm, feedback.reward)
    elif feedback.truncated:
        target = feedback.reward + model.gamma * _mean_value(model, feedback.next_observation)
        update(model, context, arm, target)
    else:
        copy_into(context, waiting.context)
        waiting.arm[0], waiting.reward[0] = arm, feedback.reward


@compilable
def _mean_value(model: LinearQ, observation: Observation) -> float:
    find_probabilities(model, observation)
    mean = 0.0
    for arm in each_available(observation.available, len(model.values)):
        mean += model.probabilities[arm] * model.values[arm]
    return mean
