"""All that a workload knows of the engine, and all that the engine knows of a workload.

The boundary is "run these cells on these seeds, and yield Arrow batches of named tables".
"""

import inspect
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import pyarrow as pa

from seedsweep.devices import CPU, is_gpu_simulated
from seedsweep.errors import UserError, failure_of, listing, nearest, unknown
from seedsweep.isolation.child import note_progress
from seedsweep.labels import Key, in_words
from seedsweep.packages import is_ours
from seedsweep.planning.files import file_digest, file_digests, file_version, named_files, texts_in
from seedsweep.planning.sources import Sources, named_modules
from seedsweep.shipped import shipped_files
from seedsweep.streams import PREPARATION, TUNING, stream
from seedsweep.studies.classes import Named
from seedsweep.studies.document import Document, Place
from seedsweep.studies.frames import Frame
from seedsweep.studies.settings import (
    AnyValue,
    Flag,
    InputFile,
    InputTable,
    Name,
    Settings,
    Several,
    Whole,
    as_flag,
)
from seedsweep.temporary import temporary_folder
from seedsweep.units import count

__all__ = [
    "CPU",
    "CURVES",
    "GROUPS",
    "PREPARATION",
    "REPLICAS",
    "RESAMPLED",
    "SLICE",
    "STEPS",
    "TUNING",
    "About",
    "AnyValue",
    "Cell",
    "Curve",
    "Document",
    "Estimate",
    "Experiment",
    "Flag",
    "Frame",
    "InputFile",
    "InputTable",
    "Kind",
    "Metric",
    "Name",
    "Named",
    "Picture",
    "Place",
    "Policy",
    "Progress",
    "Reference",
    "Rows",
    "Settings",
    "Several",
    "Sources",
    "Synthesis",
    "UserError",
    "Whole",
    "Workload",
    "World",
    "as_flag",
    "count",
    "failure_of",
    "file_digest",
    "file_digests",
    "file_version",
    "is_gpu_simulated",
    "is_ours",
    "listing",
    "named_files",
    "named_modules",
    "nearest",
    "note_progress",
    "replica_row",
    "shipped_files",
    "stream",
    "temporary_folder",
    "texts_in",
    "unknown",
]

REPLICAS = "replicas"
"""The table that every workload writes: one row a replica, one column a metric."""

GROUPS = "groups"
"""Where every seed tests the same users: a replica's scores again, for each `group` of them.

The groups are the same in every replica, and are weighted so that their plain mean is the score.
"""

CURVES, STEPS, ROWS = "curves", "steps", "rows"
TABLES = (REPLICAS, CURVES, STEPS, ROWS, GROUPS)

RESAMPLED = "_resampled"
"""Ends the name of a column that has a metric again, on that seed's own resample of fixed data."""

SLICE = 1 << 20
"""A slice of a world's generated rows starts at a multiple of this."""


class Kind(Settings):
    def modules(self) -> Sequence[str]:
        """Those whose code, with all that they import, decides its results."""
        own = type(self).__module__
        return [own] if is_ours(own) else [own, *named_modules(texts_in(dict(self)))]

    def inputs(self) -> dict[str, str]:
        """The SHA-256 of each file that its parameters name, if it doesn't say so in `About`."""
        if is_ours(type(self).__module__):
            return {}
        return file_digests(named_files(dict(self), [Path(inspect.getfile(type(self))).parent]))

    def refuse_uncalled(self, entry: str, *methods: str) -> None:
        """It runs through its method `entry`, which knows of no `methods` that a subclass adds."""
        for base in itertools.takewhile(lambda base: entry not in vars(base), type(self).__mro__):
            if added := [name for name in methods if name in vars(base)]:
                raise UserError(
                    f"{base.__name__}.{added[0]} would never be called: the built-in kind that it "
                    "extends doesn't run through such a method. Write a class that extends none.",
                    "kind",
                )


class Policy(Kind):
    """A policy's parameters. Its workload says what else it must provide."""

    def contract(self) -> Iterator[tuple[str, Callable[[], object]]]:
        """What must be true of it, each with a test that raises if it isn't."""
        raise UserError("there is nothing to check of this sort of policy.")


class World(Kind):
    """A world's parameters. Its kind decides which workload runs the study."""

    workload: ClassVar[type["Workload"]]


@dataclass(frozen=True)
class Cell:
    """One world × feature set × policy, identified by their three labels."""

    world: str
    features: str
    policy: str
    parameters: Policy = field(compare=False)
    fingerprint: str = field(default="", compare=False)  # of all that decides its results
    device: str = field(default=CPU, compare=False)
    logs_steps: bool = field(default=False, compare=False)

    @property
    def labels(self) -> dict[str, str]:
        return {"world": self.world, "features": self.features, "policy": self.policy}

    @property
    def key(self) -> Key:
        return self.world, self.features, self.policy

    def __str__(self) -> str:
        return in_words(self.key)


@dataclass(frozen=True)
class Metric:
    name: str
    better: Literal["higher", "lower"] | None  # None for a figure that is no score
    meaning: str
    headline: bool = False  # whether the terminal shows it without being asked
    alarm: bool = False  # a 0 or 1 for each replica, and every table reports a 1
    is_resampled: bool = False  # see RESAMPLED
    is_share: bool = False  # it lies from 0 to 1, and so does its default interval
    lacking: str = ""  # why a replica may have no value. If empty, it must have one

    @property
    def is_score(self) -> bool:
        """Whether policies are compared on it."""
        return bool(self.better) and not self.alarm

    @property
    def columns(self) -> list[str]:
        """Its own in the table of replicas."""
        return [self.name, *[self.name + RESAMPLED] * self.is_resampled]


@dataclass(frozen=True)
class Curve:
    """One column of the `curves` table against another, for the report to draw."""

    title: str
    y: str
    x: str
    x_label: str
    only: dict[str, str] = field(default_factory=dict)  # the rows with these values
    points: int | None = None  # to average each replica's rows down to, if they are noisy


@dataclass(frozen=True)
class Picture:
    """Something about a world, for the report to draw."""

    section: str
    title: str
    kind: Literal["shares", "lines", "grid"]
    x: list[str] | list[float]  # the bars, the lines' points, or the grid's columns
    series: dict[str, list[float]]  # the one set of bars, each line, or each row of the grid


@dataclass(frozen=True)
class Reference:
    """Figures to read the results against, which come from no policy."""

    label: str
    meaning: str
    values: dict[str, dict[str, float]]  # by feature set, then metric


@dataclass
class About:
    """What a prepared world says of itself. It is kept in the manifest."""

    inputs: dict[str, str] = field(default_factory=dict)  # SHA-256 of each file that was read
    notes: list[str] = field(default_factory=list)  # printed before the run
    caveats: list[str] = field(default_factory=list)  # printed with every table
    references: list[Reference] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    comparable_features: bool = True  # False when each feature set meets a different world
    has_groups: bool = False  # see GROUPS
    details: dict[str, object] = field(default_factory=dict)  # any JSON, for the record


class Estimate(NamedTuple):
    """The rough cost of one replica. It shapes the shards, and never a result."""

    seconds: float
    memory: float  # bytes
    disk: float  # bytes
    stack: int = 1  # how many seeds of the cell run together, and so are best kept together
    alone: bool = False  # whether it must have its shards to itself


class Rows(NamedTuple):
    """Some of one replica's output. The engine adds the columns that name the replica."""

    table: str
    cell: Cell
    seed: int
    batch: pa.RecordBatch


def replica_row(cell: Cell, seed: int, metrics: Mapping[str, float | None]) -> Rows:
    columns = {
        name: pa.array([None if value is None else float(value)], pa.float64())
        for name, value in metrics.items()
    }
    return Rows(REPLICAS, cell, seed, pa.record_batch(columns))


class Progress(NamedTuple):
    """Work done since the last report, as a fraction of the call to `Experiment.run`."""

    share: float


class Synthesis(ABC):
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

    def syntheses(self) -> dict[str, Synthesis]:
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
