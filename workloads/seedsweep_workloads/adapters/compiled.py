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
from seedsweep_workloads.numerics.arrays import Booleans
from seedsweep_workloads.numerics.compiling import users_compilable
from seedsweep_workloads.online.availability import Available, fill_mask
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Feedback, Observation

_COMPILABLE = (int, float, tuple, np.ndarray, np.generic, np.random.Generator)
_CONTEXT, _MASK = numba.float64[::1], numba.boolean[::1]
_EXTRAS = {
    "probability": numba.float64,
    "next_context": _CONTEXT,
    "terminal": numba.boolean,
    "truncated": numba.boolean,
    "available": _MASK,
    "next_available": _MASK,
}


def compiled_agent(instance: Any, problem: Problem) -> Agent:
    """Makes an agent of an instance, or raises a TypeError that names the rule that it breaks."""
    target: Any = type(instance)
    # A class's arrays are copied, or changing one would have the class compiled for every replica.
    shared = (
        {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in vars(base).items()}
        for base in target.__mro__
    )
    every = ChainMap(vars(instance), *shared)
    attributes = {k: v for k, v in every.items() if isinstance(v, _COMPILABLE) and k[0] != "_"}
    state = _state_type(*attributes)(**attributes)
    try:
        functions = _functions(target, numba.typeof(state))
    except _RefusedError as refused:
        raise TypeError(
            broken_rule(instance, refused.args[0], attributes, refused.args[1])
        ) from None
    rewards_left = np.array([problem.most_rewards])
    takes_available = "available" in extras(target, "choose")
    return Agent((state, problem.arms, rewards_left), *functions, takes_available=takes_available)


def scalar_attributes(instance: Any) -> dict[str, bytes]:
    """Returns the attributes that are numbers or generators, to tell whether two instances differ.

    Arrays are left out: one from `np.empty` differs every time, and harmlessly.
    """
    kinds = int, float, tuple, np.generic, np.random.Generator
    return {
        k: pickle.dumps(v)
        for k, v in vars(instance).items()
        if isinstance(v, kinds) and k[0] != "_"
    }


@cache
def _state_type(*names: str) -> Any:
    return namedtuple("Attributes", names)


@cache
def _functions(target: Any, state: Any) -> tuple[Callable[..., Any], Callable[..., None]]:
    """Compiles an agent's two functions, for a `self` of the Numba type `state`.

    The agent's own state is that `self`, the number of arms, and the rewards that it may yet learn.
    """
    named = extras(target, "learn")
    told = _CONTEXT, numba.int64, numba.float64, *(_EXTRAS[name] for name in named)
    asked = [_EXTRAS[name] for name in extras(target, "choose")]
    own_choose = _compile(target, "choose", state, _CONTEXT, *asked)
    own_learn = _compile(target, "learn", state, *told)

    answer = own_choose.nopython_signatures[0].return_type
    if not isinstance(getattr(answer, "types", [answer])[0], numba.types.Integer):
        raise TypeError(f"{target.__name__}.choose returns {answer}. An arm is a whole number")
    picked = _picker([list(_EXTRAS).index(name) for name in named])
    picked_to_choose = _picker(range(len(asked)))
    wants_next = "next_context" in named
    mask_to_choose = _new_mask if asked else _no_mask
    mask_to_learn = _new_mask if {"available", "next_available"} & {*named} else _no_mask

    def choose(state: Any, observation: Observation, rng: np.random.Generator) -> Any:
        instance, arms, _ = state
        mask = mask_to_choose(observation.available, arms)
        answer = own_choose(instance, observation.context.copy(), *picked_to_choose((mask,)))
        return _with_probability(answer)

    def learn(state: Any, feedback: Feedback) -> None:
        instance, arms, rewards_left = state
        if rewards_left[0] > 0:
            rewards_left[0] -= 1
            observation, arm, reward, probability, next_observation, terminal, truncated = feedback
            context = observation.context.copy()
            next_context = next_observation.context.copy() if wants_next else context
            mask = mask_to_learn(observation.available, arms)
            next_mask = mask_to_learn(next_observation.available, arms)
            offered = probability, next_context, terminal, truncated, mask, next_mask
            own_learn(instance, context, arm, reward, *picked(offered))

    return users_compilable(choose), users_compilable(learn)


@users_compilable
def _new_mask(available: Available, arms: int) -> Booleans:
    mask = np.empty(arms, np.bool_)
    fill_mask(available, mask)
    return mask


@users_compilable
def _no_mask(available: Available, arms: int) -> None:
    """Spares a method that asks for none the making of an array."""


class _RefusedError(Exception):
    """Holds the name of a method, and Numba's error."""


def _compile(target: Any, method: str, *types: Any) -> Any:
    try:
        return numba.njit(types, boundscheck=True)(getattr(target, method))
    except Exception as error:  # Numba's have no common base
        raise _RefusedError(method, error) from None


def _picker(places: Sequence[int]) -> Any:
    """Returns a function that picks those items of a tuple. Numba must know each one's type."""
    if not places:
        return users_compilable(lambda items: ())
    first, rest = places[0], _picker(places[1:])
    return users_compilable(lambda items: (items[first],) + rest(items))  # noqa: RUF005


def _with_probability(answer: Any) -> Any:
    raise NotImplementedError("only compiled code calls this")


@overload(_with_probability, strict=False)
def _compile_with_probability(answer: Any) -> Any:
    if isinstance(answer, numba.types.BaseTuple):
        return lambda answer: (np.int64(answer[0]), float(answer[1]))
    return lambda answer: (np.int64(answer), math.nan)
