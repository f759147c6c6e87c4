"""Back ends that run some cells on a GPU. They are registered under `seedsweep.devices`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from seedsweep.core.cells import Cell
from seedsweep.core.shards import Estimate, Progress
from seedsweep.core.tables import Rows
from seedsweep.core.workloads import Experiment


class Device(ABC):
    """Runs the cells that it has code for. The others stay on the CPUs."""

    @property
    @abstractmethod
    def label(self) -> str:
        """The name that fingerprints give it. Results under different labels are never mixed."""

    @abstractmethod
    def count(self) -> int:
        """Returns how many this machine has, or raises a UserError that says why none is usable."""

    @abstractmethod
    def modules(self, experiment: Experiment, cell: Cell) -> Sequence[str]:
        """Returns the modules that would compute the cell here, or none if it can't run here."""

    @abstractmethod
    def estimate(self, experiment: Experiment, cell: Cell) -> Estimate:
        """Returns a replica's rough cost. Its memory is the host's."""

    @abstractmethod
    def run(self, experiment: Experiment, cell: Cell, seeds: range) -> Iterator[Rows | Progress]:
        """Runs the cell on every seed, as `Experiment.run` does."""
