"""Running one replica of a stored study again, with no Ray, and with its every decision kept."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl
from threadpoolctl import threadpool_limits

from seedsweep.analysis.reading import read_replicas
from seedsweep.cli.stored_study import study_of_cell
from seedsweep.core.cells import Cell
from seedsweep.core.errors import UserError, failure_of, listing, own_frames, unknown
from seedsweep.core.isolation.child import users_code
from seedsweep.core.isolation.parent import isolated
from seedsweep.core.tables import REPLICAS, STEPS, Rows
from seedsweep.core.workloads import Experiment
from seedsweep.planning.fingerprints import changes
from seedsweep.planning.plan import make_plan, plan_cells
from seedsweep.storage.folder import Folder
from seedsweep.storage.manifest import CellRecord, Manifest
from seedsweep.storage.parquet import LABELS, RowStream
from seedsweep.studies.study import names_users_code


def replay_safely(
    where: str, labels: dict[str, str | None], seed: int, out: Path | None
) -> Iterator[str]:
    """Runs `replay_replica`, in a process of its own if the study names a user's code.

    That process is given the terminal, so that a debugger works in it.
    """
    folder = Folder(where)
    study = folder.read_results_manifest().study
    if any(names_users_code(study | {"world": world}) for world in study["worlds"]):
        return isolated(replay_replica, folder, labels, seed, out, wait=None, say=print)
    return replay_replica(folder, labels, seed, out)


def replay_replica(
    folder: Folder, labels: dict[str, str | None], seed: int, out: Path | None
) -> Iterator[str]:
    """Runs one replica again, writes its decisions to `out`, and yields the lines to print.

    `labels` has the cell's world, features and policy. Each may be None if the study has only one.
    """
    manifest = folder.read_results_manifest()
    record = _find_cell(manifest, labels)
    study = study_of_cell(folder, manifest, record)
    # Planning usually tries a user's policy out, with its output hidden. The user is here to see
    # what the policy does, so that trial waits until after the replay.
    families = frozenset(policy.family for policy in study.policies)
    plan = make_plan(replace(study, untried=families))
    cell = next(cell for cell in plan.specs if cell.features == record.features)

    out = _output_path(out, cell, seed)
    out.parent.mkdir(parents=True, exist_ok=True)
    with users_code(f"{cell}, seed {seed},"):
        metrics = _run_or_explain(plan.experiments[cell.world], cell, seed, out)

    tried = plan_cells(study, plan.experiments, plan.sources, plan.seeds, [plan.specs[cell]])
    for change in changes(record.facts, tried.provenance[cell], tried.inputs[cell]):
        yield f"Since the run, {change}."
    yield f"{cell}, seed {seed}:"
    stored = read_replicas(folder, manifest).filter(**cell.labels, seed=seed)
    yield from _against_stored(metrics, stored)
    yield f"Every decision is in {out}"


def _find_cell(manifest: Manifest, labels: dict[str, str | None]) -> CellRecord:
    cells = manifest.cells
    for column, label in labels.items():
        known = list(dict.fromkeys(getattr(cell, column) for cell in cells))
        if label is None:
            if len(known) > 1:
                raise UserError(f"choose one with --{column}: {listing(known)}.")
        elif label in known:
            cells = [cell for cell in cells if getattr(cell, column) == label]
        else:
            raise UserError(unknown(column, label, known))
    return cells[0]


def _output_path(out: Path | None, cell: Cell, seed: int) -> Path:
    """Returns a Parquet file's path that isn't taken: `out`, or else one named for the replica."""
    if out:
        if out.suffix != ".parquet":
            raise UserError(
                f"the decisions are written as Parquet, so name the file {out.stem}.parquet."
            )
        if out.exists():
            raise UserError(f"{out} already exists. Choose another --out.")
        return out
    stem = re.sub(r"[^A-Za-z0-9]+", "-", f"replay {cell.policy[:60]} seed {seed}")
    path = Path(f"{stem}.parquet")
    number = 1
    while path.exists():
        number += 1
        path = Path(f"{stem}-{number}.parquet")
    return path


def _run_or_explain(experiment: Experiment, cell: Cell, seed: int, out: Path) -> dict[str, float]:
    """Returns the replica's metrics, or raises a UserError that says how it failed."""
    path = out.absolute()  # a user's code may change the current folder
    try:
        with path.open("xb") as file, threadpool_limits(1):
            return _run(experiment, cell, seed, file)
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and not own_frames(error):
            raise  # the disk is at fault, not the replica
        if path.stat().st_size:
            kept = f"Its decisions until then are in {out}."
        else:
            path.unlink()
            kept = "It had made no decision."
        raise UserError(f"{cell}, seed {seed}, failed.\n{failure_of(error)}\n{kept}") from None


def _run(
    experiment: Experiment, cell: Cell, seed: int, file: io.BufferedWriter
) -> dict[str, float]:
    """Returns the replica's metrics. Its steps go to the file, which is valid even if it fails."""
    steps = RowStream([cell], LABELS)
    metrics = {}
    try:
        for event in experiment.run([cell], range(seed, seed + 1)):
            if isinstance(event, Rows) and event.table == STEPS:
                file.write(steps.append(event))
            elif isinstance(event, Rows) and event.table == REPLICAS:
                (metrics,) = event.batch.to_pylist()
    finally:
        if not steps.is_empty:
            file.write(steps.close())
    return metrics


def _against_stored(metrics: dict[str, float], stored_row: pl.DataFrame) -> Iterator[str]:
    """Yields a line for each metric, then whether they are those of the stored row, if any."""
    stored = {}
    if not stored_row.is_empty():
        stored = stored_row.drop(*LABELS, "seed").row(0, named=True)
    for name, value in metrics.items():
        line = f"  {name} {_format_value(value)}"
        if name in stored and stored[name] != value:
            line += f" (stored: {_format_value(stored[name])})"
        yield line
    if not stored:
        yield "The folder has no result to compare it with."
    elif stored == metrics:
        yield "That is the stored result, to the bit."
    else:
        yield (
            "That differs from the stored result. If nothing has changed, the cause is another "
            "type of CPU, or code of your own that doesn't repeat itself."
        )


def _format_value(value: float | None) -> str:
    return "none" if value is None else f"{value:.10g}"
