"""The rounds of `worlds/linear.py`."""

from collections.abc import Iterator

from seedsweep_workloads.gpu.counters import keys, table
from seedsweep_workloads.gpu.device import to_device
from seedsweep_workloads.gpu.online.draws import DeviceDraws, clicked
from seedsweep_workloads.gpu.online.features import times
from seedsweep_workloads.online.environment import BLOCK, block_sizes
from seedsweep_workloads.online.worlds.linear import BOUND, LinearEnvironment


def draws(world: LinearEnvironment, seeds: range, rounds: int) -> Iterator[DeviceDraws]:
    """Yields the seeds' blocks, drawn on the device."""
    truth = to_device(world.truths(seeds))
    contexts, clicks = keys(seeds, "contexts"), keys(seeds, "clicks")
    for index, size in enumerate(block_sizes(rounds)):
        raw = table(contexts, index * BLOCK, size, truth.shape[1], -BOUND, BOUND)
        raw[..., 0].fill_(1)
        expected = times(raw, truth)
        yield DeviceDraws(raw, clicked(clicks, index, expected), expected)
