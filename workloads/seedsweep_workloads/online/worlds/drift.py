"""Preferences that move among the arms of a one-step world, at once or gradually."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers, frozen
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.numerics.counters import keys, uniforms
from seedsweep_workloads.numerics.streams import streams
from seedsweep_workloads.online.environment import BLOCK


class Drift(NamedTuple):
    """Each period, every arm takes over the preferences of the next in the seed's own cycle."""

    period: int  # rounds
    is_gradual: bool  # then the share of users who have the coming preferences rises evenly

    def apply(
        self, rewards: Floats, expected: Floats, seeds: range, index: int
    ) -> tuple[Floats, Floats]:
        """Returns a block's rewards and expected rewards once moved. Both are [rounds, arms].

        With several seeds, each one's rounds follow the last's.
        """
        rounds = len(rewards) // len(seeds)
        periods, share = self.progress(index, rounds)
        draws = uniforms(keys(seeds, "drift"), index * BLOCK, rounds, 1).reshape(-1, rounds)
        cycles, moved = cycles_of(seeds, rewards.shape[1]), np.empty((3, *rewards.shape))
        _move(cycles, periods, draws < share, frozen(rewards), frozen(expected), moved)
        rewards, expected, coming = moved
        if self.is_gradual:
            expected += np.tile(share, len(seeds))[:, None] * (coming - expected)
        return rewards, expected

    def progress(self, index: int, rounds: int) -> tuple[Integers, Floats]:
        """Returns, for a block's rounds, the changes so far and the share of users one ahead."""
        periods, along = np.divmod(index * BLOCK + np.arange(rounds), self.period)
        if self.is_gradual:
            return periods, along / self.period
        return periods, np.zeros(rounds)


@lru_cache(maxsize=1)  # each block asks again
def cycles_of(seeds: range, arms: int) -> Integers:
    """Returns [seeds, arms]: the order in which the arms hand their preferences on."""
    rngs = map(np.random.Generator, streams(seeds, "cycle"))
    return frozen(np.array([rng.permutation(arms) for rng in rngs]))


@compiled
def _move(
    cycles: Integers,
    periods: Integers,
    is_early: Booleans,
    rewards: Floats,
    expected: Floats,
    moved: Floats,
) -> None:
    """Fills `moved` with the rewards, the expected rewards, and those of the coming period."""
    (seeds, rounds), arms = is_early.shape, cycles.shape[1]
    for seed in range(seeds):
        for t in range(rounds):
            row, source = seed * rounds + t, periods[t] % arms
            for arm in cycles[seed]:
                now = cycles[seed, source]
                source = source + 1 if source + 1 < arms else 0
                coming = cycles[seed, source]
                moved[0, row, arm] = rewards[row, coming if is_early[seed, t] else now]
                moved[1, row, arm], moved[2, row, arm] = expected[row, now], expected[row, coming]
