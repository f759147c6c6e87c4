"""Any policy, one step at a time, for a world that only Python can step."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Floats, Integers, frozen
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.online.drivers import require_valid
from seedsweep_workloads.online.policy import (
    Agents,
    CompiledPolicy,
    OnlinePolicy,
    Problem,
    StackedPolicy,
    Transition,
)


def agents(policy: OnlinePolicy, problem: Problem, seeds: Sequence[int]) -> Agents:
    if isinstance(policy, StackedPolicy):
        return policy.start(problem, seeds)
    assert isinstance(policy, CompiledPolicy)
    (seed,) = seeds
    return _Compiled(policy, problem, seed)


class _Compiled:
    def __init__(self, policy: CompiledPolicy, problem: Problem, seed: int) -> None:
        self._state, *functions = policy.start(problem, seed)
        self._choose, self._learn = _steps(*functions, policy.looks_ahead)
        self._rng, self._arms = stream(seed, "policy"), problem.arms

    def choose(self, contexts: Floats) -> tuple[Integers, Floats]:
        arm, probability = self._choose(self._state, frozen(contexts[0]), self._rng)
        require_valid(arm, probability, self._arms)
        return np.array([arm]), np.array([probability])

    def learn(self, transition: Transition) -> None:
        context, arm, reward, chance, following, *ends = (part[0] for part in transition[:7])
        self._learn(self._state, frozen(context), arm, reward, chance, frozen(following), *ends)


@cache
def _steps(
    choose: Callable[..., Any], learn: Callable[..., None], looks_ahead: bool
) -> tuple[Any, Any]:
    def choose_once(state: Any, context: Floats, rng: np.random.Generator) -> Any:
        return choose(state, context, rng)

    def learn_once(
        state: Any,
        context: Floats,
        arm: int,
        reward: float,
        chance: float,
        following: Floats,
        terminal: bool,
        truncated: bool,
    ) -> None:
        if looks_ahead:
            learn(state, context, arm, reward, chance, following, terminal, truncated)
        else:
            learn(state, context, arm, reward, chance)

    return compiled(choose_once), compiled(learn_once)
