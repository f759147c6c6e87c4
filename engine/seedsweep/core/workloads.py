"""What a workload implements: worlds, and the experiments that run cells on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, Literal

import pyarrow as pa

from seedsweep.core.about import About
from seedsweep.core.cells import Cell
from seedsweep.core.errors import UserError
from seedsweep.core.kinds import Kind
from seedsweep.core.metrics import Curve, Metric
from seedsweep.core.settings import Settings
from seedsweep.core.shards import Estimate, Progress
from seedsweep.core.tables import Rows

SLICE = 1 << 20
"""A slice of a world's generated rows starts at a multiple of this."""


class World(Kind):
    """A world's parameters. Its kind decides which workload runs the study."""

    workload: ClassVar[type["Workload"]]


class RowGenerator(ABC):
    """The rows that a synthetic world makes for a seed, whatever policy meets them."""

    rows: int
    numbers: int  # how many of the columns are continuous
    seconds: float  # the rough cost of a row

    @abstractmethod
    def batches(self, seed: int, rows: range) -> Iterator[pa.RecordBatch]: ...


class Experiment(ABC):
    """A world made ready. It is built once for a study, then pickled to every worker."""

    features: Sequence[str]
    about: About
    facts: Mapping[str, object]  # the workload's keys that decide results, as JSON
    most_memory: float = 2e9  # bytes, of one replica
    remedy: ClassVar[str]  # what to do about a cell that needs more

    def check(self, seeds: range) -> None:  # noqa: B027 (most worlds suit every seed)
        """Raises a UserError if one of the seeds would give nothing to measure."""

    def inputs(self, cell: Cell) -> dict[str, str]:
        """The SHA-256 of each file that the policy reads. It may try the policy out to learn them.

        Raises a UserError if the policy's results wouldn't repeat.
        """
        return cell.parameters.inputs()

    def contract(self, cell: Cell) -> Iterator[tuple[str, Callable[[], object]]]:
        """As the policy's, for one that is made for this world alone."""
        return cell.parameters.contract()

    def gpu_modules(self, cell: Cell) -> Sequence[str]:
        """The further code that runs the cell on a GPU. None if it can't run there."""
        return ()

    @abstractmethod
    def estimate(self, cell: Cell) -> Estimate:
        """Raises a UserError if the policy can't run on this world."""

    def row_generators(self) -> dict[str, RowGenerator]:
        """By feature set, or for the first alone if they all meet the same rows."""
        raise UserError("this world draws no users and conditions, so there are none to generate.")

    @abstractmethod
    def run(self, cells: Sequence[Cell], seeds: range) -> Iterator[Rows | Progress]:
        """Runs every cell on every seed. No replica may depend on which others run with it."""


class Workload(Settings):
    """A way of evaluating policies. Its fields are the study keys that the engine leaves to it."""

    policy_group: ClassVar[str]  # the entry-point group of its policies

    log: Literal["curves", "steps"] = "curves"

    @property
    @abstractmethod
    def metrics(self) -> Sequence[Metric]:
        """The one that is primary by default comes first."""

    @property
    @abstractmethod
    def curves(self) -> Sequence[Curve]: ...

    @abstractmethod
    def prepare(self, world: World) -> Experiment:
        """Reads and checks the world's inputs. A UserError's keys start from the world's entry."""
