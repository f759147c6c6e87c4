"""`manifest.json`: what was run, from what, and how it ended."""

import platform
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Literal

from pydantic import BaseModel

from seedsweep.core.about import About
from seedsweep.core.cells import AnyCell, CellLabels, Key, RowSlice, in_words
from seedsweep.core.metrics import Curve, Metric
from seedsweep.planning.fingerprints import Provenance
from seedsweep.planning.plan import Plan
from seedsweep.planning.tuning import Choice
from seedsweep.storage.shard_metadata import CellId, ShardMetadata, stored_id
from seedsweep.studies.entries import Entry
from seedsweep.studies.study import Precision

FORMAT = 4

Command = Literal["run", "generate"]

_FAILURES_SHOWN = 12
_ENGINE_LIBRARIES = ("seedsweep", "numpy", "scipy", "pyarrow", "polars", "ray")


class CellRecord(CellId, frozen=True):
    """A cell, with the provenance that its fingerprint is the hash of."""

    facts: Provenance


class SliceRecord(RowSlice, frozen=True):
    """A slice of generated rows, with the provenance that its fingerprint is the hash of."""

    facts: Provenance


class _Error(BaseModel, frozen=True):
    """What went wrong under one seed."""

    seed: int
    error: str
    traceback: str = ""
    own_frames: str = ""  # the part of it that is in the user's code
    ends_cell: bool = False  # after it, the cell's other seeds were not tried


class CellFailure(_Error, CellLabels, frozen=True):
    """A replica that failed."""


class SliceFailure(_Error, RowSlice, frozen=True):
    """A slice of generated rows that failed under one seed."""


Failure = CellFailure | SliceFailure


def make_failure(cell: AnyCell, seed: int, error: str, **details: Any) -> Failure:
    """Returns the record of a failure. `details` are any other fields of `_Error`."""
    fields = {"seed": seed, "error": error, **details}
    if isinstance(cell, RowSlice):
        return SliceFailure.model_validate(dict(cell) | fields)
    return CellFailure.model_validate(cell.labels | fields)


class GridPoint(BaseModel):
    """The grid values of a world or policy, and its label without them."""

    family: str
    values: dict[str, Any]


class Manifest(BaseModel):
    """The study that an output folder holds. The manual's page on outputs explains each key."""

    format: int
    command: Command
    name: str
    study: dict[str, Any]
    written: dict[str, Any]
    folder: str
    versions: dict[str, str]
    metrics: list[Metric]
    curves: list[Curve]
    worlds: dict[str, About]
    grids: dict[Literal["world", "policy"], dict[str, GridPoint]]  # by label
    first_seed: int
    seeds: int
    cells: list[CellRecord]
    slices: list[SliceRecord] = []  # of `generate`. Before format 4, they are among the `cells`
    is_tuning: bool = False  # then the tuned cells' parameters aren't known yet
    choices: list[Choice] = []
    seeds_needed: int | None = None  # for the study's `precision`, once its pilot is done
    failures: list[Failure] = []
    stalls: list[str] = []  # of unfinished replicas that have made no progress for long

    @property
    def records(self) -> list[CellRecord | SliceRecord]:
        """Its cells, or its slices."""
        return [*self.cells, *self.slices]

    @property
    def noun(self) -> str:
        """What messages call one of its replicas."""
        return "replica" if self.command == "run" else "slice"

    @property
    def seed_range(self) -> range:
        """The seeds that each cell has when it is finished."""
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def logs_steps(self) -> bool:
        """Whether the study stores every decision."""
        return self.study.get("log") == "steps"

    @property
    def precision(self) -> Precision | None:
        """The study's `precision`, if it has one."""
        return Precision(**self.study["precision"]) if self.study["precision"] else None

    @property
    def caveats(self) -> list[str]:
        """Its worlds' caveats, each once."""
        return list(dict.fromkeys(each for about in self.worlds.values() for each in about.caveats))

    def failure_report(self) -> str:
        """Returns a line for each of the first failures, and each distinct traceback once."""
        shown = _first_of_each_cell(self.failures)
        lines = []
        details_shown = set()
        for failure in shown:
            first, _, more = failure.error.partition("\n")
            lines.append(f"  {in_words(failure.key)}, seed {failure.seed}: {first}")
            detail = f"{more}\n{failure.own_frames}".strip("\n")
            if detail not in details_shown:
                lines += [f"    {line}" for line in detail.splitlines()]
                details_shown.add(detail)
        if rest := len(self.failures) - len(shown):
            lines.append(f"  and {rest:,} more")
        if any(failure.ends_cell for failure in self.failures):
            what = "cell" if self.command == "run" else "slice"
            lines.append(f"A {what} that failed again and again was given up, with seeds untried.")
        return "\n".join(lines)


class Current:
    """Tells which of a stored shard's cells belong to a manifest's study as it now is."""

    def __init__(self, manifest: Manifest) -> None:
        self._wanted = {(record.key, record.fingerprint) for record in manifest.records}

    def cells(self, metadata: ShardMetadata) -> list[Key]:
        """Returns the keys of the shard's cells whose labels and fingerprint the manifest has."""
        return [cell.key for cell in metadata.cells if (cell.key, cell.fingerprint) in self._wanted]


def make_manifest(plan: Plan, command: Command = "run") -> Manifest:
    """Returns the manifest of a plan, before any of it has run."""
    cells = []
    slices = []
    for cell, provenance in plan.provenance.items():
        fields = dict(stored_id(cell), facts=provenance)
        if isinstance(cell, RowSlice):
            slices.append(SliceRecord.model_validate(fields))
        else:
            cells.append(CellRecord.model_validate(fields))
    return Manifest(
        format=FORMAT,
        command=command,
        name=plan.study.name,
        study=plan.study.resolved(),
        written=plan.study.written,
        folder=str(plan.study.folder),
        versions=_versions(plan),
        metrics=list(plan.study.workload.metrics) if command == "run" else [],
        worlds={label: experiment.about for label, experiment in plan.experiments.items()},
        curves=list(plan.study.workload.curves),
        grids={"world": _grid(plan.study.worlds), "policy": _grid(plan.study.policies)},
        first_seed=plan.seeds.start,
        seeds=len(plan.seeds),
        cells=cells,
        slices=slices,
    )


def _versions(plan: Plan) -> dict[str, str]:
    """Returns the versions of Python, the engine's libraries, and those that the cells import."""
    versions = {"python": platform.python_version(), "machine": platform.machine()}
    for library in *_ENGINE_LIBRARIES, *plan.sources.libraries:
        with suppress(PackageNotFoundError):  # only the user's code may have it on its path
            versions[library] = version(library)
    return versions


def _grid(entries: Sequence[Entry[Any]]) -> dict[str, GridPoint]:
    return {
        entry.label: GridPoint(family=entry.family, values=entry.point)
        for entry in entries
        if entry.point
    }


def _first_of_each_cell(failures: list[Failure]) -> list[Failure]:
    """Returns the few failures to show, shared evenly among the cells, lowest seeds first."""
    by_cell: dict[Key, list[Failure]] = defaultdict(list)
    for failure in sorted(failures, key=lambda failure: failure.seed):
        by_cell[failure.key].append(failure)
    share = max(1, _FAILURES_SHOWN // len(by_cell))
    return [failure for some in by_cell.values() for failure in some[:share]][:_FAILURES_SHOWN]
