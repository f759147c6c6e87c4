"""One instance of a user's policy, called from the Python loop."""

import math
import operator
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from seedsweep_workloads.adapters.methods import extras
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Choice, Feedback, Observation

# What `learn` may ask for by name.
_EXTRAS: dict[str, Callable[[Feedback], Any]] = {
    "probability": lambda feedback: np.float64(feedback.probability),
    "next_context": lambda feedback: feedback.next_observation.context.copy(),
    "terminal": lambda feedback: np.bool_(feedback.terminal),
    "truncated": lambda feedback: np.bool_(feedback.truncated),
    "row": lambda feedback: dict(feedback.observation.row or {}),
}


class PythonReplica:
    """Passes each round on to the instance, as copies, so that writing into one harms nothing."""

    def __init__(
        self, instance: Any, problem: Problem, on_choice: Callable[[int], None] | None
    ) -> None:
        self._instance, self._arms, self._on_choice = instance, problem.arms, on_choice
        self._rewards_left = problem.max_rewards or math.inf
        self._chooses_by_row = "row" in extras(type(instance), "choose")
        self._extras = extras(type(instance), "learn")

    def choose(self, observation: Observation, rng: np.random.Generator) -> Choice:
        """Asks the instance, which has a generator of its own, and checks its answer."""
        context = observation.context.copy()
        if self._chooses_by_row:
            answer = self._instance.choose(context, row=dict(observation.row or {}))
        else:
            answer = self._instance.choose(context)
        if not (choice := self._as_choice(answer)):
            raise ValueError(
                f"{type(self._instance).__name__}.choose returned {reprlib.repr(answer)}. It "
                f"should return an arm from 0 to {self._arms - 1}, alone or with a probability "
                "above 0"
            )
        if self._on_choice:
            self._on_choice(choice[0])
        return choice

    def learn(self, feedback: Feedback) -> None:
        """Teaches the instance, but never more often than the `rounds` that it was promised."""
        if not self._rewards_left:
            return
        self._rewards_left -= 1
        named = {name: _EXTRAS[name](feedback) for name in self._extras}
        context = feedback.observation.context.copy()
        self._instance.learn(context, int(feedback.arm), float(feedback.reward), **named)

    def _as_choice(self, answer: Any) -> Choice | None:
        try:
            arm, probability = answer if isinstance(answer, tuple) else (answer, None)
            arm = operator.index(arm)
            if not 0 <= arm < self._arms:
                return None
            if probability is None:
                return arm, math.nan
            return (arm, float(probability)) if 0 < probability <= 1 + 1e-9 else None
        except (TypeError, ValueError):
            return None
