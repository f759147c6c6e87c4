"""Preferences that move among the arms of a one-step world, at once or gradually."""

from typing import NamedTuple

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.counters import key, uniforms
from seedsweep_workloads.online.environment import BLOCK


class Drift(NamedTuple):
    """Each period, every arm takes over the preferences of the next in the seed's own cycle."""

    period: int  # rounds
    is_gradual: bool  # then the share of users who have the coming preferences rises evenly

    def apply(
        self, rewards: Floats, expected: Floats, seed: int, index: int
    ) -> tuple[Floats, Floats]:
        """Returns a block's rewards and expected rewards, each [rounds, arms], once moved."""
        rounds, arms = rewards.shape
        periods, share = self.progress(index, rounds)
        cycle = cycle_of(seed, arms)

        def moved(values: Floats, steps: Integers) -> Floats:
            return np.take_along_axis(values, cycle[(cycle.argsort() + steps[:, None]) % arms], 1)

        is_early = uniforms(key(seed, "drift"), index * BLOCK, rounds, 1)[:, 0] < share
        now, coming = moved(expected, periods), moved(expected, periods + 1)
        return moved(rewards, periods + is_early), now + share[:, None] * (coming - now)

    def progress(self, index: int, rounds: int) -> tuple[Integers, Floats]:
        """Returns, for a block's rounds, the changes so far and the share of users one ahead."""
        periods, along = np.divmod(index * BLOCK + np.arange(rounds), self.period)
        if self.is_gradual:
            return periods, along / self.period
        return periods, np.zeros(rounds)


def cycle_of(seed: int, arms: int) -> Integers:
    """Returns the order in which the arms hand their preferences on."""
    return stream(seed, "cycle").permutation(arms)
