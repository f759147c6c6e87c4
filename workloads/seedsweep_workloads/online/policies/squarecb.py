"""SquareCB (Foster and Rakhlin, 2020), with a ridge regression for its oracle."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.availability import each_available
from seedsweep_workloads.online.policies.choosing import draw_arm, tie_for_best, top_score
from seedsweep_workloads.online.policies.ridge import (
    Ridge,
    RidgePolicy,
    add_round,
    estimate_all,
)
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation


class SquareCB(RidgePolicy):
    """Explores each arm less, the further its estimate falls below the best.

    After t rewards, an arm that is `gap` behind has probability 1/(arms + γ·tᵖ·gap). The best
    arms share the rest.
    """

    gamma: float = Field(
        default=10.0, ge=0, description="γ: the larger it is, the less the policy explores."
    )
    power: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="p: how fast exploration falls with the number of rewards.",
    )

    def start(self, problem: Problem, seed: int) -> Agent:
        state = State(
            self.gamma,
            self.power,
            seen=np.zeros(1),
            model=self.model(problem),
            probabilities=np.zeros(problem.arms),
        )
        return Agent(state, choose, learn)


class State(NamedTuple):
    """The schedule of exploration, and the regressions."""

    gamma: float
    power: float
    seen: Floats  # [1]: the rewards so far
    model: Ridge
    probabilities: Floats


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Draws an arm by inverse gap weighting."""
    probabilities, available = state.probabilities, observation.available
    arms = each_available(available, len(probabilities))
    estimate_all(state.model, observation.context, probabilities)
    threshold, tied = tie_for_best(probabilities, available)
    top = top_score(probabilities, available)
    rate = state.gamma * state.seen[0] ** state.power
    rest = 1.0
    for arm in arms:
        score = probabilities[arm]
        probabilities[arm] = 0.0 if score >= threshold else 1 / (len(arms) + rate * (top - score))
        rest -= probabilities[arm]
    for arm in arms:
        if probabilities[arm] == 0:
            probabilities[arm] = rest / tied
    return draw_arm(probabilities, available, rng)


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Updates the chosen arm's regression."""
    add_round(state.model, feedback)
    state.seen[0] += 1
