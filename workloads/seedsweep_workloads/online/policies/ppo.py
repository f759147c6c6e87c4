"""Proximal policy optimisation, in its clipped form (Schulman et al., 2017)."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep.interface import UserError, Whole
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.counters import key, uniform_at
from seedsweep_workloads.online.policies import actor_critic
from seedsweep_workloads.online.policies.actor_critic import (
    ActorCritic,
    ActorCriticPolicy,
    Entropy,
    Lambda,
    LearningRate,
    end_rollout,
    evaluate_actor,
    evaluate_critic,
    improve_actor,
    improve_critic,
    probability_now,
    record,
    rollout_setting,
    score_rollout,
)
from seedsweep_workloads.online.policies.repeats import select
from seedsweep_workloads.online.policies.rollout import is_full
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation


class PPO(ActorCriticPolicy):
    """PPO: several passes over each rollout, with the policy kept near the one that played it.

    With ρ = π(a|s) over the probability that the arm had, each minibatch gives one step up the mean
    of min(ρ·A, clip(ρ, 1 − ε, 1 + ε)·A) + β·H, and one down that of ½·(V(s) − return)².
    """

    usual_rollout = 512

    learning_rate: LearningRate = 2e-3
    rollout: Whole | None = rollout_setting(usual_rollout)
    entropy: Entropy = 0.2
    gae_lambda: Lambda = 0.6
    epochs: Whole = Field(default=4, ge=1, le=1_000, description="Passes over each rollout.")
    minibatches: Whole = Field(default=4, ge=1, description="Updates in each pass.")
    clip: float = Field(default=0.2, gt=0, description="ε: how far from 1 a ratio still counts.")

    def require_fit(self, problem: Problem) -> None:
        super().require_fit(problem)
        if self.minibatches > (steps := self.rollout_steps(problem)):
            raise UserError(
                f"a rollout of {steps:,} steps can't be cut into {self.minibatches:,} minibatches. "
                "Use fewer, or set a longer 'rollout'.",
                "minibatches",
            )

    def passes(self) -> tuple[int, int]:
        return self.epochs, self.minibatches

    def start(self, problem: Problem, seed: int) -> Agent:
        steps = self.rollout_steps(problem)
        state = State(
            self.model(problem, seed, self.gae_lambda),
            self.epochs,
            min(self.minibatches, steps),
            self.clip,
            shuffle_key=np.uint64(key(seed, "minibatches")),
            shuffled=np.arange(steps),
            weights=np.zeros(steps),
        )
        return Agent(state, choose, learn)


class State(NamedTuple):
    """The networks and their rollout, and how it is gone through."""

    model: ActorCritic
    epochs: int
    minibatches: int
    clip: float
    shuffle_key: np.uint64
    shuffled: Integers  # the rollout's rows
    weights: Floats  # of each row


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Draws an arm from π."""
    return actor_critic.choose(state.model, observation, rng)


@subroutine
def learn(state: State, feedback: Feedback) -> None:
    """Records the step, and updates at the rollout's end."""
    model, steps = state.model, len(state.shuffled)
    record(model, feedback)
    if not is_full(model.rollout):
        return

    score_rollout(model)
    for epoch in range(state.epochs):
        shuffle(state.shuffled, state.shuffle_key, model.learnt[0] * state.epochs + epoch * steps)
        for part in range(state.minibatches):
            start, stop = part * steps // state.minibatches, (part + 1) * steps // state.minibatches
            rows = state.shuffled[start:stop]
            select(model.repeats, rows)
            evaluate_actor(model)
            _find_weights(state, rows)
            improve_actor(model, rows, state.weights)
            evaluate_critic(model)
            improve_critic(model, rows)
    end_rollout(model)


@compilable
def _find_weights(state: State, rows: Integers) -> None:
    """The objective's slope in log π(a|s) is ρ·A, or 0 where the clipped term is the smaller."""
    rollout = state.model.rollout
    for row in rows:
        ratio = probability_now(state.model, row) / rollout.probabilities[row]
        advantage = rollout.advantages[row]
        clipped = min(max(ratio, 1 - state.clip), 1 + state.clip)
        state.weights[row] = 0.0 if clipped * advantage < ratio * advantage else ratio * advantage


@compilable
def shuffle(rows: Integers, key: np.uint64, first_draw: int) -> None:
    """Fisher and Yates's shuffle, by the key's numbers from `first_draw` on."""
    for i in range(1, len(rows)):
        j = int(uniform_at(key, first_draw + i) * (i + 1))
        rows[i], rows[j] = rows[j], rows[i]
