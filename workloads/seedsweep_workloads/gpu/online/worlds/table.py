"""The rounds of `worlds/table.py`. The table is sent once, and then only each seed's order."""

from collections.abc import Iterator

import numpy as np
import torch

from seedsweep_workloads.gpu.device import device, to_device
from seedsweep_workloads.gpu.online.draws import DeviceDraws
from seedsweep_workloads.gpu.online.features import encode
from seedsweep_workloads.online.worlds.table import TableEnvironment


def draws(world: TableEnvironment, seeds: range, rounds: int) -> Iterator[DeviceDraws]:
    """Yields the seeds' blocks, drawn on the device."""
    columns = {name: to_device(column.astype(np.float64)) for name, column in world.values.items()}
    labels = to_device(world.labels.astype(np.int64))
    arms = torch.arange(len(world.arms), device=device())
    for orders in zip(*(world.rows(seed, rounds) for seed in seeds), strict=True):
        rows = to_device(np.stack(orders))
        values = {name: column[rows] for name, column in columns.items()}
        rewards = (labels[rows][..., None] == arms).double()
        yield DeviceDraws(encode(world.variables, values, rows.shape), rewards, rewards)
