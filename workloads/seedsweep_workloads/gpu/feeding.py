"""A one-step world's blocks for many seeds, on the device. They are the processor's own draws."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from torch import Tensor

from seedsweep_workloads.gpu.counters import keys, table
from seedsweep_workloads.gpu.device import to_device
from seedsweep_workloads.gpu.features import expand
from seedsweep_workloads.online.environment import BLOCK
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.one_step import OneStepEnvironment, Production, cycle_of


class Blocks(NamedTuple):
    """Each is [replicas, rounds, …]."""

    contexts: Tensor
    rewards: Tensor
    expected: Tensor


def feed(
    world: OneStepEnvironment, expansion: Expansion, seeds: range, rounds: int
) -> Iterator[Blocks]:
    draw = resolve_name(world.gpu_blocks) if world.gpu_blocks else _copied
    drawn = draw(world, seeds, rounds)
    if world.production.period:
        drawn = _shifted(drawn, world.production, seeds, len(world.arms))
    return (Blocks(expand(expansion, raw), *rest) for raw, *rest in drawn)


def clicked(clicks: Tensor, index: int, chances: Tensor) -> Tensor:
    """Ones and zeros, from the keys of the clicks and the number of the block."""
    return table(clicks, index * BLOCK, *chances.shape[1:]).lt_(chances)


def _copied(world: OneStepEnvironment, seeds: range, rounds: int) -> Iterator[Blocks]:
    """For a world that only a processor can draw."""
    for blocks in zip(*(world.blocks(seed, rounds) for seed in seeds), strict=True):
        yield Blocks(*(to_device(np.stack(part)) for part in zip(*blocks, strict=True)))


def _shifted(
    drawn: Iterator[Blocks], production: Production, seeds: range, arms: int
) -> Iterator[Blocks]:
    """As `Production.shifted`."""
    cycles = np.stack([cycle_of(seed, arms) for seed in seeds])
    cycle, place, drift = (
        to_device(cycles),
        to_device(cycles.argsort()[:, None]),
        keys(seeds, "drift"),
    )

    def moved(values: Tensor, steps: Tensor) -> Tensor:
        sources = cycle.gather(1, ((place + steps[..., None]) % arms).flatten(1))
        return values.gather(2, sources.view(values.shape))

    for index, (raw, rewards, expected) in enumerate(drawn):
        periods, share = map(to_device, production.stage(index, raw.shape[1]))
        is_early = table(drift, index * BLOCK, raw.shape[1], 1)[..., 0] < share
        now, coming = moved(expected, periods), moved(expected, periods + 1)
        yield Blocks(raw, moved(rewards, periods + is_early), now + share[:, None] * (coming - now))
