"""One instance of a user's plain policy, which the round loop calls back."""

import math
import operator
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from seedsweep_workloads.adapters.methods import extras
from seedsweep_workloads.numerics.arrays import Booleans, Floats
from seedsweep_workloads.numerics.callbacks import Callback, call
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.vectors import copy_into
from seedsweep_workloads.online.availability import fill_mask
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation
from seedsweep_workloads.online.rows import Row

OnChoice = Callable[[int], None]


def python_agent(instance: Any, problem: Problem, on_choice: OnChoice | None) -> Agent:
    """Makes an agent of an instance. A trial, which has `on_choice`, is not worth compiling."""
    replica = _PythonReplica(instance, problem, on_choice)
    state = _State(
        Callback(replica.choose, like=(0, 1.0)),
        Callback(replica.learn),
        replica.context,
        replica.next_context,
        replica.mask,
        replica.next_mask,
        rewards_left=np.array([problem.max_rewards or math.inf], np.float64),
    )
    is_compilable = not (replica.takes_rows or on_choice)
    return Agent(state, _choose, _learn, is_compilable, replica.takes_available)


class _State(NamedTuple):
    choose: Callback
    learn: Callback
    # Where the loop leaves the arrays for those two. One that isn't asked for has no length
    context: Floats
    next_context: Floats
    mask: Booleans
    next_mask: Booleans
    rewards_left: Floats  # [1]


@compilable
def _choose(state: _State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Asks the instance, which has a generator of its own."""
    copy_into(observation.context, state.context)
    fill_mask(observation.available, state.mask)
    choice: Choice = call(state.choose, observation.row)
    return choice


@compilable
def _learn(state: _State, feedback: Feedback) -> None:
    """Teaches the instance, but never more often than the `rounds` that it was promised."""
    if state.rewards_left[0] > 0:
        state.rewards_left[0] -= 1
        observation, arm, reward, probability, next_observation, terminal, truncated = feedback
        copy_into(observation.context, state.context)
        if len(state.next_context):
            copy_into(next_observation.context, state.next_context)
        fill_mask(observation.available, state.mask)
        fill_mask(next_observation.available, state.next_mask)
        call(
            state.learn, observation.row, int(arm), float(reward), probability, terminal, truncated
        )


class _PythonReplica:
    """Passes each round on to the instance, as copies, so that writing into one harms nothing."""

    def __init__(self, instance: Any, problem: Problem, on_choice: OnChoice | None) -> None:
        self._instance, self._arms, self._on_choice = instance, problem.arms, on_choice
        target: Any = type(instance)
        self._choose_extras, self._learn_extras = extras(target, "choose"), extras(target, "learn")
        named = self._choose_extras + self._learn_extras
        self.takes_rows, self.takes_available = "row" in named, "available" in self._choose_extras
        self.context = np.zeros(problem.dim)
        self.next_context = np.zeros(problem.dim if "next_context" in named else 0)
        self.mask = np.zeros(problem.arms if "available" in named else 0, bool)
        self.next_mask = np.zeros(problem.arms if "next_available" in named else 0, bool)
        self._new_context = self.context.copy

    def choose(self, row: Row | None) -> Choice:
        if self._choose_extras:
            named: dict[str, Any] = {}
            if "row" in self._choose_extras:
                named["row"] = dict(row or {})
            if self.takes_available:
                named["available"] = self.mask.copy()
            answer = self._instance.choose(self._new_context(), **named)
        else:
            answer = self._instance.choose(self._new_context())
        try:
            if isinstance(answer, tuple):
                arm, probability = _with_probability(answer)
            else:
                arm, probability = operator.index(answer), math.nan
        except (TypeError, ValueError):
            raise self._refusal(answer) from None
        if not 0 <= arm < self._arms:
            raise self._refusal(answer)
        if self.takes_available and not self.mask[arm]:
            raise self._unavailable(arm)
        if self._on_choice:
            self._on_choice(arm)
        return arm, probability

    def learn(
        self,
        row: Row | None,
        arm: int,
        reward: float,
        probability: float,
        terminal: bool,
        truncated: bool,
    ) -> None:
        if not self._learn_extras:
            self._instance.learn(self._new_context(), arm, reward)
            return
        offered = {
            "probability": np.float64(probability),
            "next_context": self.next_context.copy(),
            "terminal": np.True_ if terminal else np.False_,
            "truncated": np.True_ if truncated else np.False_,
            "row": dict(row or {}),
        }
        if "available" in self._learn_extras:
            offered["available"] = self.mask.copy()
        if "next_available" in self._learn_extras:
            offered["next_available"] = self.next_mask.copy()
        named = {name: offered[name] for name in self._learn_extras}
        self._instance.learn(self._new_context(), arm, reward, **named)

    def _unavailable(self, arm: int) -> ValueError:
        return ValueError(
            f"{type(self._instance).__name__}.choose returned arm {arm}, which isn't available. "
            f"It could choose among {reprlib.repr(np.flatnonzero(self.mask).tolist())}"
        )

    def _refusal(self, answer: Any) -> ValueError:
        return ValueError(
            f"{type(self._instance).__name__}.choose returned {reprlib.repr(answer)}. It should "
            f"return an arm from 0 to {self._arms - 1}, alone or with a probability above 0"
        )


def _with_probability(answer: tuple[Any, ...]) -> Choice:
    arm, probability = answer
    if probability is None:
        return operator.index(arm), math.nan
    if not 0 < probability <= 1 + 1e-9:
        raise ValueError
    return operator.index(arm), float(probability)
