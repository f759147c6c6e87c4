"""What Q-learning and SARSA share: values that are linear in the features, and ε-greedy choices."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep.interface import Flag
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.vectors import dot
from seedsweep_workloads.online.availability import each_available
from seedsweep_workloads.online.policies.choosing import draw_arm, epsilon_greedy_probabilities
from seedsweep_workloads.online.policies.divergence import require_bounded
from seedsweep_workloads.online.policies.schedules import Schedule, annealed, value_after
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Choice, Observation


class LinearQ(NamedTuple):
    """Q(s, a) = wₐᵀx, where x is the context of s."""

    gamma: float
    exploration: Schedule  # of ε
    step_size: Schedule  # of α
    first_column: int  # of a context, from which x starts
    updates: Integers  # [1]
    mean_square: Floats  # [1]: of ‖x‖, over the updates
    weights: Floats  # [arms, columns of x]
    # Of each available arm, in the observation that was evaluated last
    values: Floats
    probabilities: Floats


class LinearQPolicy(OnlinePolicy):
    """The settings of a policy that learns a `LinearQ`."""

    starts_alike = True

    learning_rate: float = Field(
        default=0.1,
        gt=0,
        le=1,
        description="α: the share of its error that a usual update removes.",
    )
    anneal: Flag = Field(default=True, description="Whether α falls to 0 over the rounds.")
    epsilon_start: float = Field(default=1.0, ge=0, le=1, description="ε in the first round.")
    epsilon: float = Field(default=0.01, ge=0, le=1, description="ε once it has decayed.")
    epsilon_decay: float = Field(
        default=0.2, ge=0, le=1, description="The share of the rounds over which ε falls."
    )
    gamma: float = Field(default=0.99, ge=0, le=1, description="γ: the discount.")

    def cost(self, problem: Problem) -> Cost:
        weights = problem.arms * problem.dim
        return Cost(5e-8 + 1e-8 * problem.arms + 3e-10 * weights, 8 * weights)

    def model(self, problem: Problem) -> LinearQ:
        """Returns values that are all 0."""
        # Beside a category's columns, the intercept would only carry each update over to every
        # other level. Without it, the method is exactly tabular on one-hot states.
        first_column = 1 if problem.one_hot else 0
        return LinearQ(
            self.gamma,
            Schedule(self.epsilon_start, self.epsilon, self.epsilon_decay * problem.rounds),
            annealed(self.learning_rate, self.anneal, problem),
            first_column,
            updates=np.zeros(1, np.int64),
            mean_square=np.zeros(1),
            weights=np.zeros((problem.arms, problem.dim - first_column)),
            values=np.zeros(problem.arms),
            probabilities=np.zeros(problem.arms),
        )


@compilable
def choose(model: LinearQ, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks the arm with the highest value, or with probability ε any arm."""
    find_probabilities(model, observation)
    return draw_arm(model.probabilities, observation.available, rng)


@compilable
def find_probabilities(model: LinearQ, observation: Observation) -> None:
    """Fills `values`, and `probabilities` with those of an ε-greedy choice."""
    find_values(model, observation)
    epsilon = value_after(model.exploration, model.updates[0])
    epsilon_greedy_probabilities(model.values, observation.available, epsilon, model.probabilities)


@compilable
def find_values(model: LinearQ, observation: Observation) -> None:
    """Fills `values`."""
    for arm in each_available(observation.available, len(model.values)):
        model.values[arm] = value_of(model, observation.context, arm)
        require_bounded(model.values[arm])


@compilable
def value_of(model: LinearQ, context: Floats, arm: int) -> float:
    """Returns Q(s, a)."""
    return dot(model.weights[arm], context[model.first_column :])


@compilable
def update(model: LinearQ, context: Floats, arm: int, target: float) -> None:
    """Moves Q(s, a) towards the target: wₐ += α·(target − Q(s, a))·x/max(m, α‖x‖²).

    m is the mean of ‖x‖², which gives α one meaning under any feature set. The other term keeps
    the step for a rare, long x from overshooting.
    """
    x, weights = context[model.first_column :], model.weights[arm]
    alpha, square = value_after(model.step_size, model.updates[0]), dot(x, x)
    model.updates[0] += 1
    model.mean_square[0] += (square - model.mean_square[0]) / model.updates[0]
    error = target - value_of(model, context, arm)
    step = alpha * error / max(model.mean_square[0], alpha * square)
    for i in range(len(x)):
        weights[i] += step * x[i]
