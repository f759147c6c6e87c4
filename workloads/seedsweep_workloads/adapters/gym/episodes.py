"""A Gymnasium environment's episodes as blocks of rounds, which call back into it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seedsweep_workloads.adapters.code import PrivateImport
from seedsweep_workloads.adapters.gym.seeded import SeededEnv
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers, frozen
from seedsweep_workloads.numerics.callbacks import Callback, call
from seedsweep_workloads.numerics.compiling import always_compiled, compilable
from seedsweep_workloads.numerics.variables import Category, Encoding, Variable, encode_row
from seedsweep_workloads.online.environment import Block
from seedsweep_workloads.online.features import Expansion, expand_row
from seedsweep_workloads.online.protocol import Dynamics, Observation, Outcome
from seedsweep_workloads.online.rows import Row

_CURRENT, _PHASE = 0, 1
_UNDER_WAY, _JUST_RESET, _ENDED = range(3)


class GymEpisodes:
    """Shows an environment's steps to one policy, and starts a new episode when one has ended."""

    def __init__(self, env: SeededEnv, variables: Sequence[Variable]) -> None:
        self._env, self._variables = env, variables
        self._state: _State | None = None
        env.reset()

    def dynamics(self, expansion: Expansion, with_rows: bool) -> Dynamics:
        """Returns its rounds, which go on from one block to the next."""
        if self._state is None:
            encoding, contexts = Encoding.of(self._variables), np.zeros((2, expansion.width))
            mask = self._env.masks.mask
            available = np.zeros((2, len(mask)), np.int64)
            self._state = _State(
                Callback(self._env.reset),
                Callback(self._env.step, like=(0.0, False, False)),
                Callback(self._row) if with_rows else None,
                self._env.numbers,
                mask,
                encoding,
                np.zeros(1 + encoding.widths.sum()),
                frozen(expansion.factors),
                contexts,
                frozen(contexts),
                available,
                frozen(available),
                available_counts=np.zeros(2, np.int64),
                position=np.array([0, _JUST_RESET]),
            )
        return Dynamics(self._state, _observe, _step)

    def _row(self) -> Row:
        return {
            each.name: each.levels[int(value)] if isinstance(each, Category) else value
            for each, value in zip(self._variables, self._env.numbers.tolist(), strict=True)
        }


class _State(NamedTuple):
    reset: Callback
    step: Callback
    row: Callback | None  # gives that of `numbers`
    numbers: Floats  # where the environment leaves its latest observation
    mask: Booleans  # and the action mask that came with it
    encoding: Encoding
    raw: Floats
    factors: Integers
    contexts: Floats  # [2, dim]: a step's observation and the next, each in turn
    read_only_contexts: Floats
    available: Integers  # [2, arms]: each row starts with that observation's available arms
    read_only_available: Integers
    available_counts: Integers
    position: Integers  # which of the two is current, and the episode's phase


@compilable
def _observe(state: _State, t: int) -> Observation:
    if state.position[_PHASE] == _ENDED:
        call(state.reset)
    if state.position[_PHASE] != _UNDER_WAY:
        _take_observation(state)
        state.position[_PHASE] = _UNDER_WAY
    current = state.position[_CURRENT]
    available = state.read_only_available[current, : state.available_counts[current]]
    return Observation(state.read_only_contexts[current], _latest_row(state.row), available)


@compilable
def _step(state: _State, t: int, observation: Observation, arm: int) -> Outcome:
    reward, terminal, truncated = call(state.step, arm)
    _take_observation(state)
    next_observation = _observe(state, t + 1)
    if terminal or truncated:
        state.position[_PHASE] = _ENDED
    return Outcome(reward, next_observation, terminal, truncated)


@compilable
def _take_observation(state: _State) -> None:
    """Makes a context of the environment's latest observation, and leaves the one before it be."""
    current = state.position[_CURRENT] = 1 - state.position[_CURRENT]
    _make_context(state.encoding, state.numbers, state.raw, state.factors, state.contexts[current])
    state.available_counts[current] = _list_arms(state.mask, state.available[current])


@always_compiled
def _make_context(
    encoding: Encoding, numbers: Floats, raw: Floats, factors: Integers, context: Floats
) -> None:
    encode_row(encoding, numbers, raw)
    expand_row(raw, factors, context)


@always_compiled
def _list_arms(mask: Booleans, available: Integers) -> int:
    """Lists the mask's arms at the start of `available`, and returns how many there are."""
    count = 0
    for arm in range(len(mask)):
        available[count] = arm
        count += mask[arm]
    return count


@compilable
def _latest_row(row: Callback | None) -> Row | None:
    if row is None:  # Numba drops the rest only if `row` is an argument
        return None
    values: Row = call(row)
    return values


@dataclass
class GymBlock(Block):
    """Some rounds of a replica's episodes, which are played with the user's code in place."""

    episodes: GymEpisodes
    code: PrivateImport
    seed: int
    index: int
    rounds: int

    def dynamics(self, expansion: Expansion, with_rows: bool) -> Dynamics:
        return self.episodes.dynamics(expansion, with_rows)

    def running(self) -> AbstractContextManager[None]:
        return self.code.running(self.seed, self.index)
