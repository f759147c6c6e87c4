"""Shards: the replicas that one actor call runs, and what they are expected to cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from seedsweep.core.cells import AnyCell


class Estimate(NamedTuple):
    """The rough cost of one replica. It shapes the shards, and never a result."""

    seconds: float
    memory: float  # bytes
    disk: float  # bytes
    stack: int = 1  # how many seeds of the cell run together, and so are best kept together
    alone: bool = False  # whether it must have its shards to itself


@dataclass(frozen=True)
class Shard:
    """Some cells of one world, on some seeds."""

    cells: tuple[AnyCell, ...]
    seeds: range

    @property
    def replicas(self) -> int:
        """How many replicas it has."""
        return len(self.cells) * len(self.seeds)

    @property
    def device(self) -> str:
        """Where it runs. Its cells all have the same device."""
        return self.cells[0].device

    def seconds(self, estimates: Mapping[AnyCell, Estimate]) -> float:
        """Returns its estimated running time."""
        return sum(estimates[cell].seconds for cell in self.cells) * len(self.seeds)

    def split(self) -> list["Shard"]:
        """Returns smaller shards of the same replicas: one for each cell, or else two halves."""
        if len(self.cells) > 1:
            return [Shard((cell,), self.seeds) for cell in self.cells]
        middle = len(self.seeds) // 2
        return [Shard(self.cells, self.seeds[:middle]), Shard(self.cells, self.seeds[middle:])]


class Progress(NamedTuple):
    """Work done since the last report, as a fraction of the call to `Experiment.run`."""

    share: float
