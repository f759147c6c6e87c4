"""What a metric set provides to the recorder."""

from abc import ABC, abstractmethod
from typing import Any

from seedsweep_workloads.online.protocol import Trajectory

Columns = dict[str, Any]
"""Arrays of NumPy or Arrow, by name."""


class MetricSet(ABC):
    """Some related metrics and curves, for a batch of one cell's replicas.

    A replica is known by its index in the batch. Its figures must not depend on the others.
    """

    @abstractmethod
    def add(self, replica: int, trajectory: Trajectory) -> None:
        """Takes the replica's next block. A stacked block goes on into the following replicas."""

    def steps(self, replica: int, trajectory: Trajectory) -> Columns:
        """Returns its columns of the step log, for the block that was just added."""
        return {}

    @abstractmethod
    def curves(self) -> Columns:
        """Returns its columns of `curves`, with one replica's points after another's."""

    @abstractmethod
    def metrics(self) -> Columns:
        """Returns its columns of `replicas`, with a value for each replica."""
