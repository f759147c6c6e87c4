"""What a workload implements: worlds, and the experiments that run cells on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, Literal

import pyarrow as pa
from pydantic import Field

from seedsweep.core.about import About
from seedsweep.core.cells import Cell
from seedsweep.core.errors import UserError
from seedsweep.core.kinds import Kind
from seedsweep.core.metrics import Curve, Metric
from seedsweep.core.settings import Settings
from seedsweep.core.shards import Estimate, Progress
from seedsweep.core.tables import Rows

Clause = tuple[str, Callable[[], object]]
"""Something that must be true of a policy, and a test that raises if it isn't."""


class World(Kind):
    """A world's settings. Its kind decides which workload runs the study."""

    workload: ClassVar[type["Workload"]]


class RowGenerator(ABC):
    """The rows that a synthetic world draws for a seed, whatever policy meets them."""

    rows: int  # for each seed
    alignment: int  # a range of rows must start at a multiple of this
    numbers: int  # how many of the columns are continuous
    seconds: float  # the rough cost of a row

    @abstractmethod
    def batches(self, seed: int, rows: range) -> Iterator[pa.RecordBatch]:
        """Yields those of the seed's rows."""


class Experiment(ABC):
    """A world that is ready to run. It is built once for a study, then pickled to every worker."""

    features: Sequence[str]
    about: About
    facts: Mapping[str, object]  # the workload's settings that go into fingerprints, as JSON
    memory_limit: float = 2e9  # bytes, for one replica
    memory_advice: ClassVar[str]  # what to do about a cell that needs more

    def check(self, seeds: range) -> None:  # noqa: B027 (most worlds suit every seed)
        """Raises a UserError if one of the seeds would give nothing to measure."""

    def inputs(self, cell: Cell) -> dict[str, str]:
        """Returns the SHA-256 of each file that the cell's policy reads.

        It may make a trial run of the policy to find them, and raises a UserError if that run
        doesn't repeat.
        """
        return cell.parameters.inputs()

    def contract(self, cell: Cell) -> Iterable[Clause]:
        """Returns checks of the policy on this world. With none, it gets its usual contract."""
        return ()

    @abstractmethod
    def estimate(self, cell: Cell) -> Estimate:
        """Returns a replica's rough cost, or raises a UserError if it can't run on this world."""

    def row_generators(self) -> dict[str, RowGenerator]:
        """Returns one for each feature set, or for the first if they all meet the same rows."""
        raise UserError("this world draws no users and conditions, so there are none to generate.")

    @abstractmethod
    def run(self, cells: Sequence[Cell], seeds: range) -> Iterator[Rows | Progress]:
        """Runs every cell on every seed. No replica may depend on which others run with it."""


class Workload(Settings):
    """A way of evaluating policies. Its fields are the study keys that the engine leaves to it."""

    policy_group: ClassVar[str]  # the entry-point group of its policies

    log: Literal["curves", "steps"] = Field(
        default="curves", description="With `steps`, every decision is stored too."
    )

    @property
    @abstractmethod
    def metrics(self) -> Sequence[Metric]:
        """What it measures. The one that is primary by default comes first."""

    @property
    @abstractmethod
    def curves(self) -> Sequence[Curve]:
        """The curves that the report draws."""

    @abstractmethod
    def prepare(self, world: World) -> Experiment:
        """Reads and checks the world's inputs. A UserError's keys start from the world's entry."""
