"""A one-step world's blocks for many seeds, on the device. They are the CPU's own draws."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from seedsweep_workloads.gpu.counters import keys, table
from seedsweep_workloads.gpu.device import to_device
from seedsweep_workloads.online.environment import BLOCK
from seedsweep_workloads.online.worlds.drift import Drift, cycles_of
from seedsweep_workloads.online.worlds.one_step import OneStepEnvironment


class DeviceDraws(NamedTuple):
    """One block of every replica in a stack. Each is [replicas, rounds, …]."""

    raw: Tensor
    rewards: Tensor
    expected: Tensor


def clicked(clicks: Tensor, index: int, probabilities: Tensor) -> Tensor:
    """Returns ones and zeros, from the keys of the clicks and the index of the block."""
    return table(clicks, index * BLOCK, *probabilities.shape[1:]).lt_(probabilities)


def draws(world: OneStepEnvironment, seeds: range, rounds: int) -> Iterator[DeviceDraws]:
    """Copies the blocks of a world that only a CPU can draw. `worlds/` has quicker ways."""
    for blocks in zip(*(world.draws(seed, rounds) for seed in seeds), strict=True):
        yield DeviceDraws(*(to_device(np.stack(part)) for part in zip(*blocks, strict=True)))


def drifted(
    blocks: Iterator[DeviceDraws], drift: Drift, seeds: range, arms: int
) -> Iterator[DeviceDraws]:
    """Moves the blocks' preferences among the arms, as `Drift.apply` does."""
    cycles = cycles_of(seeds, arms)
    cycle, place = to_device(cycles), to_device(cycles.argsort()[:, None])
    drift_keys = keys(seeds, "drift")

    def moved(values: Tensor, steps: Tensor) -> Tensor:
        sources = cycle.gather(1, ((place + steps[..., None]) % arms).flatten(1))
        return values.gather(2, sources.view(values.shape))

    for index, (raw, rewards, expected) in enumerate(blocks):
        periods, share = map(to_device, drift.progress(index, raw.shape[1]))
        is_early = table(drift_keys, index * BLOCK, raw.shape[1], 1)[..., 0] < share
        now, coming = moved(expected, periods), moved(expected, periods + 1)
        yield DeviceDraws(
            raw, moved(rewards, periods + is_early), now + share[:, None] * (coming - now)
        )
