"""One replica's Gymnasium environment, and its episodes as blocks of rounds."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from seedsweep.interface import PREPARATION, stream
from seedsweep_workloads.adapters.code import PrivateImport
from seedsweep_workloads.adapters.gym.observations import numbers_of
from seedsweep_workloads.adapters.gym.origins import foreign_modules
from seedsweep_workloads.numerics.arrays import Floats, frozen
from seedsweep_workloads.numerics.variables import Variable, encode
from seedsweep_workloads.online.environment import Block
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.protocol import Dynamics, Observation, Outcome
from seedsweep_workloads.online.rows import columns_of, rows_at


class SeededEnv:
    """Steps an environment so that its nth episode starts from the same seed under every policy."""

    def __init__(self, env: Any, code: PrivateImport, seed: int) -> None:
        self.env, self._code, self._seed = env, code, seed
        self._episodes = 0
        # Gymnasium's own draw only from `np_random`. Any other may draw from its spaces, or from a
        # global generator, as a user's policy may too.
        self._uses_globals = bool(foreign_modules(env))

    def reset(self) -> Floats:
        """Starts the next episode, and returns its first observation as numbers."""
        self._episodes += 1
        self._rng = stream(self._seed, "episode", self._episodes)
        seed = int(self._rng.integers(1 << 31))
        if self._uses_globals:
            for space in (self.env.unwrapped.action_space, self.env.unwrapped.observation_space):
                space.seed(int(self._rng.integers(1 << 31)))
        self._seed_globals()
        observation = self.env.reset(seed=seed)[0]
        return numbers_of(self.env.observation_space, observation)

    def step(self, arm: int) -> tuple[Floats, float, bool, bool]:
        """Returns the observation, the reward, and whether the step was terminal or truncated."""
        self._seed_globals()
        action = int(self.env.action_space.start + arm)
        observation, reward, terminal, truncated, _ = self.env.step(action)
        if not math.isfinite(reward):
            raise ValueError(f"the environment gave a reward of {reward}")
        numbers = numbers_of(self.env.observation_space, observation)
        return numbers, float(reward), bool(terminal), bool(truncated)

    def play_at_random(self, steps: int) -> Iterator[tuple[Floats, float]]:
        """Yields each observation, with the reward that led to it."""
        yield self.reset(), math.nan
        for arm in stream(PREPARATION, "actions").integers(self.env.action_space.n, size=steps):
            numbers, reward, terminal, truncated = self.step(arm)
            yield self.reset() if terminal or truncated else numbers, reward

    def close(self) -> None:
        """Closes the environment."""
        self.env.close()

    def _seed_globals(self) -> None:
        """Seeds them before each of its turns, so that a policy's draws can't move its own."""
        if self._uses_globals:
            self._code.seed(int(self._rng.integers(1 << 32)))


class GymEpisodes:
    """Shows an environment's steps to one policy, and starts a new episode when one has ended."""

    def __init__(self, env: SeededEnv, variables: Sequence[Variable]) -> None:
        self._env, self._variables = env, variables
        self._first: Floats | None = env.reset()
        self._current: Observation | None = None  # None between two episodes

    def dynamics(self, expansion: Expansion, with_rows: bool) -> Dynamics:
        """Returns its rounds, which only Python can step."""
        self._expansion, self._with_rows = expansion, with_rows
        return Dynamics(self, GymEpisodes._observe, GymEpisodes._step, is_compilable=False)

    def _observe(self, t: int) -> Observation:
        if self._current is None:
            numbers = self._env.reset() if self._first is None else self._first
            self._current, self._first = self._observation(numbers), None
        return self._current

    def _step(self, t: int, observation: Observation, arm: int) -> Outcome:
        numbers, reward, terminal, truncated = self._env.step(arm)
        next_observation = self._observation(numbers)
        self._current = None if terminal or truncated else next_observation
        return Outcome(reward, next_observation, terminal, truncated)

    def _observation(self, numbers: Floats) -> Observation:
        values = {each.name: numbers[i : i + 1] for i, each in enumerate(self._variables)}
        context = self._expansion(encode(self._variables, values, 1))[0]
        row = None
        if self._with_rows:
            (row,) = rows_at(columns_of(self._variables, values), np.arange(1))
        return Observation(frozen(context), row)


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
