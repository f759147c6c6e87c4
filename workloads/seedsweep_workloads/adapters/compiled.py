"""A user's `choose` and `learn`, compiled as functions whose `self` is a tuple of attributes."""

import math
import pickle
from collections import ChainMap, namedtuple
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from seedsweep_workloads.adapters.methods import extras
from seedsweep_workloads.adapters.rules import broken_rule
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import users_compilable
from seedsweep_workloads.online.policy import Kernel

_COMPILABLE = (int, float, tuple, np.ndarray, np.generic, np.random.Generator)
_CONTEXT = numba.float64[::1]
_EXTRAS = {
    "probability": numba.float64,
    "next_context": _CONTEXT,
    "terminal": numba.boolean,
    "truncated": numba.boolean,
}


def kernel_of(own: Any, most_rewards: int, looks_ahead: bool) -> Kernel:
    target: Any = type(own)
    # A class's arrays are copied, or changing one would have the class compiled for every replica.
    shared = (
        {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in vars(base).items()}
        for base in target.__mro__
    )
    every = ChainMap(vars(own), *shared)
    attributes = {k: v for k, v in every.items() if isinstance(v, _COMPILABLE) and k[0] != "_"}
    state = _state_type(*attributes)(**attributes)
    try:
        functions = _functions(target, numba.typeof(state), looks_ahead)
    except _RefusedError as refused:
        raise TypeError(broken_rule(own, refused.args[0], attributes, refused.args[1])) from None
    return Kernel((state, np.array([most_rewards])), *functions)


def numbers_of(own: Any) -> dict[str, bytes]:
    """Each attribute that is a number or a generator, to tell whether two instances start alike.

    Arrays are left out: one from `np.empty` differs every time, and harmlessly.
    """
    kinds = int, float, tuple, np.generic, np.random.Generator
    return {
        k: pickle.dumps(v) for k, v in vars(own).items() if isinstance(v, kinds) and k[0] != "_"
    }


@cache
def _state_type(*names: str) -> Any:
    return namedtuple("Attributes", names)


@cache
def _functions(
    target: Any, state: Any, looks_ahead: bool
) -> tuple[Callable[..., Any], Callable[..., None]]:
    """For `self` of the Numba type `state`. They take it with the rewards that it may yet learn."""
    named = extras(target, "learn")
    told = _CONTEXT, numba.int64, numba.float64, *(_EXTRAS[name] for name in named)
    own_choose = _compile(target, "choose", state, _CONTEXT)
    own_learn = _compile(target, "learn", state, *told)

    answer = own_choose.nopython_signatures[0].return_type
    if not isinstance(getattr(answer, "types", [answer])[0], numba.types.Integer):
        raise TypeError(f"{target.__name__}.choose returns {answer}. An arm is a whole number")
    picked, wants_next = (
        _picker([list(_EXTRAS).index(name) for name in named]),
        "next_context" in named,
    )

    def choose(state: Any, x: Floats, rng: np.random.Generator) -> Any:
        return _with_probability(own_choose(state[0], x.copy()))

    @users_compilable
    def learn(
        state: Any,
        x: Floats,
        arm: int,
        reward: float,
        probability: float,
        following: Floats,
        terminal: bool,
        truncated: bool,
    ) -> None:
        own, left = state
        if left[0] > 0:
            left[0] -= 1
            context = x.copy()
            offered = probability, following.copy() if wants_next else context, terminal, truncated
            own_learn(own, context, arm, reward, *picked(offered))

    @users_compilable
    def learn_whole_episode(state: Any, x: Floats, arm: int, reward: float, chance: float) -> None:
        learn(state, x, arm, reward, chance, x, True, False)

    return users_compilable(choose), learn if looks_ahead else learn_whole_episode


class _RefusedError(Exception):
    """Holds the name of a method, and Numba's error."""


def _compile(target: Any, method: str, *types: Any) -> Any:
    try:
        return numba.njit(types, boundscheck=True)(getattr(target, method))
    except Exception as error:  # Numba's have no common base
        raise _RefusedError(method, error) from None


def _picker(places: Sequence[int]) -> Any:
    """A function from a tuple to its items at those places. Numba must know each one's type."""
    if not places:
        return users_compilable(lambda items: ())
    first, rest = places[0], _picker(places[1:])
    return users_compilable(lambda items: (items[first],) + rest(items))  # noqa: RUF005


def _with_probability(answer: Any) -> Any:
    raise NotImplementedError("only compiled code calls this")


@overload(_with_probability, strict=False)
def _compile_with_probability(answer: Any) -> Any:
    if isinstance(answer, numba.types.BaseTuple):
        return lambda answer: (answer[0], float(answer[1]))
    return lambda answer: (answer, math.nan)
