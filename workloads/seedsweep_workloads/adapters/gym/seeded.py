"""One replica's Gymnasium environment, with every generator that it can reach seeded."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from seedsweep.interface import PREPARATION, stream
from seedsweep_workloads.adapters.code import PrivateImport
from seedsweep_workloads.adapters.gym.masks import MaskReader
from seedsweep_workloads.adapters.gym.origins import foreign_modules
from seedsweep_workloads.adapters.gym.spaces import arms_of, reader_of, usable_levels
from seedsweep_workloads.numerics.arrays import Floats


class SeededEnv:
    """Steps an environment so that its nth episode starts from the same seed under every policy.

    Gymnasium's own environments draw only from `np_random`. Any other may draw from its spaces, or
    from a global generator, so those are seeded for each episode too.
    """

    def __init__(
        self, env: Any, code: PrivateImport, seed: int, seeds_each_step: bool, honours_mask: bool
    ) -> None:
        """With `seeds_each_step`, a policy's draws from a global generator can't move the env's."""
        self.env, self._code, self._seed = env, code, seed
        self.is_foreign = bool(foreign_modules(env))
        self._seeds_each_step = seeds_each_step and self.is_foreign
        self._episodes = 0
        self.arms, self.levels = arms_of(env.action_space), usable_levels(env.observation_space)
        self.numbers = np.zeros(len(self.levels))  # the latest observation
        self._read = reader_of(env.observation_space, self.numbers)
        self.masks = MaskReader(env, honours_mask)
        self._first_action = int(env.action_space.start)

    def reset(self) -> None:
        """Starts the next episode."""
        self._episodes += 1
        self._rng = stream(self._seed, "episode", self._episodes)
        seed = int(self._rng.integers(1 << 31))
        if self.is_foreign:
            for space in (self.env.unwrapped.action_space, self.env.unwrapped.observation_space):
                space.seed(int(self._rng.integers(1 << 31)))
            self._seed_globals()
        observation, info = self.env.reset(seed=seed)[:2]
        self._read(observation)
        self.masks.read(observation, info, has_ended=False)

    def step(self, arm: int) -> tuple[float, bool, bool]:
        """Returns the reward, and whether the step was terminal or truncated."""
        if self._seeds_each_step:
            self._seed_globals()
        observation, reward, terminal, truncated, info = self.env.step(
            self._first_action + int(arm)
        )
        if not math.isfinite(reward):
            raise ValueError(f"the environment gave a reward of {reward}")
        self._read(observation)
        if info or self.masks.has_met_one:  # as it has since `reset`, if observations hold one
            self.masks.read(observation, info, terminal or truncated)
        return float(reward), bool(terminal), bool(truncated)

    def play_at_random(self, steps: int) -> Iterator[tuple[Floats, float]]:
        """Yields each observation, with the reward that led to it."""
        self.reset()
        yield self.numbers.copy(), math.nan
        redraws = stream(PREPARATION, "available actions")
        for arm in stream(PREPARATION, "actions").integers(self.env.action_space.n, size=steps):
            if not self.masks.mask[arm]:
                arm = redraws.choice(np.flatnonzero(self.masks.mask))
            reward, terminal, truncated = self.step(arm)
            if terminal or truncated:
                self.reset()
            yield self.numbers.copy(), reward

    def _seed_globals(self) -> None:
        self._code.seed(int(self._rng.integers(1 << 32)))
