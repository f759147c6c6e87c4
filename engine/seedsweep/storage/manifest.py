"""`manifest.json`: what was run, from what, and how it ended."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

from pydantic import BaseModel

from seedsweep.core.about import About
from seedsweep.core.cells import Key, Labelled, in_words
from seedsweep.core.metrics import Curve, Metric
from seedsweep.planning.facts import Facts
from seedsweep.planning.plan import Plan
from seedsweep.planning.tuning import Choice
from seedsweep.storage.shard_metadata import CellId, ShardMetadata
from seedsweep.studies.entries import Entry
from seedsweep.studies.study import Precision

FORMAT = 3

Command = Literal["run", "generate"]

_FAILURES_SHOWN = 12
_LIBRARIES = "seedsweep numpy numba scipy scikit-learn scikit-fuzzy torch pandas pyarrow polars ray"


class CellRecord(CellId, frozen=True):
    facts: Facts


class Failure(Labelled, frozen=True):
    seed: int
    error: str
    traceback: str = ""
    own_frames: str = ""  # the part of it that is in the user's code
    ends_cell: bool = False  # after it, the cell's other seeds were not tried


class GridPoint(BaseModel):
    family: str
    values: dict[str, Any]


class Manifest(BaseModel):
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
    is_tuning: bool = False  # then the tuned cells' parameters aren't known yet
    choices: list[Choice] = []
    seeds_needed: int | None = None  # for the study's `precision`, once its pilot is done
    failures: list[Failure] = []
    stalls: list[str] = []  # of unfinished replicas that have made no progress for long

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def precision(self) -> Precision | None:
        return Precision(**self.study["precision"]) if self.study["precision"] else None

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(each for about in self.worlds.values() for each in about.caveats))

    def failure_report(self) -> str:
        """A line for each of the first failures, taking the cells in turn."""
        by_cell: dict[Key, list[Failure]] = {}
        for failure in sorted(self.failures, key=lambda failure: failure.seed):
            by_cell.setdefault(failure.key, []).append(failure)
        each = max(1, _FAILURES_SHOWN // len(by_cell))
        shown = [f for some in by_cell.values() for f in some[:each]][:_FAILURES_SHOWN]
        lines, told = [], set()
        for failure in shown:
            first, _, more = failure.error.partition("\n")
            lines.append(f"  {in_words(failure.key)}, seed {failure.seed}: {first}")
            if (detail := f"{more}\n{failure.own_frames}".strip("\n")) not in told:
                lines += [f"    {line}" for line in detail.splitlines()]
                told.add(detail)
        if rest := len(self.failures) - len(shown):
            lines.append(f"  and {rest:,} more")
        if any(failure.ends_cell for failure in self.failures):
            lines.append("A cell that failed again and again was given up, with seeds untried.")
        return "\n".join(lines)


class Current:
    """Which of a stored shard's cells belong to a manifest's study as it now is."""

    def __init__(self, manifest: Manifest) -> None:
        self._wanted = {(cell.key, cell.fingerprint) for cell in manifest.cells}

    def cells(self, receipt: ShardMetadata) -> list[Key]:
        return [cell.key for cell in receipt.cells if (cell.key, cell.fingerprint) in self._wanted]


def describe(plan: Plan, command: Command = "run") -> Manifest:
    return Manifest(
        format=FORMAT,
        command=command,
        name=plan.study.name,
        study=plan.study.resolved(),
        written=plan.study.written,
        folder=str(plan.study.folder),
        versions={"python": platform.python_version(), "machine": platform.machine()}
        | {library: version(library) for library in _LIBRARIES.split()},
        metrics=list(plan.study.workload.metrics) if command == "run" else [],
        worlds={label: experiment.about for label, experiment in plan.experiments.items()},
        curves=list(plan.study.workload.curves),
        grids={"world": _grid(plan.study.worlds), "policy": _grid(plan.study.policies)},
        first_seed=plan.seeds.start,
        seeds=len(plan.seeds),
        cells=[
            CellRecord(**cell.labels, fingerprint=cell.fingerprint, facts=facts)
            for cell, facts in plan.facts.items()
        ],
    )


def _grid(entries: Sequence[Entry[Any]]) -> dict[str, GridPoint]:
    return {e.label: GridPoint(family=e.family, values=e.point) for e in entries if e.point}
