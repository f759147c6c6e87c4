"""Running one replica of a stored study again, with no Ray, and with its every decision kept."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from seedsweep.analysis.reading import read_replicas
from seedsweep.core.cells import Cell
from seedsweep.core.documents import Document
from seedsweep.core.errors import UserError, failure_of, listing, own_frames, unknown
from seedsweep.core.files import texts_in
from seedsweep.core.isolation.child import users_code
from seedsweep.core.isolation.parent import isolated
from seedsweep.core.tables import REPLICAS, STEPS, Rows
from seedsweep.core.workloads import Experiment
from seedsweep.planning.facts import changes
from seedsweep.planning.plan import make_plan, plan_cells
from seedsweep.storage.folder import MANIFEST, Folder
from seedsweep.storage.manifest import CellRecord, Manifest
from seedsweep.storage.parquet import LABELS, RowStream
from seedsweep.studies.study import Study, names_users_code, read_study


def replay_safely(
    where: str, labels: dict[str, str | None], seed: int, out: Path | None
) -> Iterator[str]:
    """Users' code runs in a process of its own, which has the terminal, for a debugger's sake."""
    folder = Folder(where)
    study = folder.read_results_manifest().study
    if any(names_users_code(study | {"world": world}) for world in study["worlds"]):
        return isolated(replay_replica, folder, labels, seed, out, wait=None, say=print)
    return replay_replica(folder, labels, seed, out)


def replay_replica(
    folder: Folder, labels: dict[str, str | None], seed: int, out: Path | None
) -> Iterator[str]:
    """Yields what there is to say. A label may be None if the study has only one such."""
    manifest = folder.read_results_manifest()
    record = _chosen(manifest, labels)
    study = _study(folder, manifest, record)
    # The policy's trial, which is muted, comes last: the user is here to see what it does.
    plan = make_plan(replace(study, untried=frozenset(each.family for each in study.policies)))
    cell = next(cell for cell in plan.facts if cell.features == record.features)
    experiment = plan.experiments[cell.world]

    out = _unused(out, cell, seed)
    out.parent.mkdir(parents=True, exist_ok=True)
    with users_code(f"{cell}, seed {seed},"):
        metrics = _played(experiment, cell, seed, out)

    tried = plan_cells(study, plan.experiments, plan.sources, plan.seeds, [plan.specs[cell]])
    for change in changes(record.facts, tried.facts[cell], tried.inputs[cell]):
        yield f"Since the run, {change}."
    yield f"{cell}, seed {seed}:"
    stored = read_replicas(folder, manifest).filter(**cell.labels, seed=seed)
    for name, value in metrics.items():
        differs = len(stored) and name in stored.columns and stored[name][0] != value
        yield f"  {name} {_shown(value)}" + (
            f" (stored: {_shown(stored[name][0])})" if differs else ""
        )
    if stored.is_empty():
        yield "The folder has no result to compare it with."
    elif stored.select(pl.exclude(*LABELS, "seed")).row(0, named=True) == metrics:
        yield "That is the stored result, to the bit."
    else:
        yield (
            "That differs from the stored result. If nothing has changed, the cause is another "
            "type of processor, or code of your own that doesn't repeat itself."
        )
    yield f"Every decision is in {out}"


def _played(experiment: Experiment, cell: Cell, seed: int, out: Path) -> dict[str, float]:
    whole = out.absolute()  # the code may change its folder
    try:
        with whole.open("xb") as file, threadpool_limits(1):
            return _play(experiment, cell, seed, file)
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and not own_frames(error):
            raise
        kept = f"Its decisions until then are in {out}."
        if not whole.stat().st_size:
            whole.unlink()
            kept = "It had made no decision."
        raise UserError(f"{cell}, seed {seed}, failed.\n{failure_of(error)}\n{kept}") from None


def _shown(value: float | None) -> str:
    return "none" if value is None else f"{value:.10g}"


def _chosen(manifest: Manifest, labels: dict[str, str | None]) -> CellRecord:
    cells = manifest.cells
    for key, label in labels.items():
        known = list(dict.fromkeys(getattr(cell, key) for cell in cells))
        if label is None and len(known) > 1:
            raise UserError(f"choose one with --{key}: {listing(known)}.")
        if label is not None and label not in known:
            raise UserError(unknown(key, label, known))
        cells = [cell for cell in cells if label in (None, getattr(cell, key))]
    return cells[0]


def _study(folder: Folder, manifest: Manifest, record: CellRecord) -> Study:
    """The study, cut down to the cell's world and policy."""
    study = manifest.study
    policy = _named(study["policies"], record.policy)
    if "tune" in policy:
        if not (choice := next((c for c in manifest.choices if c.key == record.key), None)):
            raise UserError(
                f"{record.policy} hasn't been tuned. Its candidates are in {folder.tuning}."
            )
        policy = policy | choice.values | {"tune": {}}
    values = {
        key: study[key] for key in study if key not in ("worlds", "baseline", "precision")
    } | {
        "world": _named(study["worlds"], record.world),
        "policies": [policy],
        "log": "steps",
    }
    home = _where_now(Path(manifest.folder), values, folder)
    values = _moved(values, manifest.folder, str(home))
    return read_study(Document(values, str(folder.root / MANIFEST), home))


def _where_now(home: Path, values: dict[str, Any], folder: Folder) -> Path:
    """The study's folder. If it has moved, the results have likely moved with it."""
    paths = [Path(re.sub(r"(?<=\.py):\w+$", "", text)) for text in texts_in(values)]
    files = [path.relative_to(home) for path in paths if path.is_relative_to(home)]
    # With no file to go by, a package is looked for where the command is given.
    above = folder.root.local.parents if folder.root.local and files else ()
    places = (place for place in (home, *above, Path.cwd()) if place.is_dir())
    return next((place for place in places if all((place / each).exists() for each in files)), home)


def _moved(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {
            key: item if key == "name" else _moved(item, old, new) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_moved(item, old, new) for item in value]
    is_within = isinstance(value, str) and value.startswith(f"{old}/")
    return new + value.removeprefix(old) if is_within else value


def _named(entries: Iterable[dict[str, Any]], label: str) -> dict[str, Any]:
    return next(entry for entry in entries if entry["name"] == label)


def _unused(out: Path | None, cell: Cell, seed: int) -> Path:
    if out and out.suffix != ".parquet":
        raise UserError(
            f"the decisions are written as Parquet, so name the file {out.stem}.parquet."
        )
    if out and out.exists():
        raise UserError(f"{out} already exists. Choose another --out.")
    stem = re.sub(r"[^A-Za-z0-9]+", "-", f"replay {cell.policy[:60]} seed {seed}")
    names = (Path(f"{stem}{f'-{n}' * (n > 1)}.parquet") for n in range(1, 1 << 30))
    return out or next(name for name in names if not name.exists())


def _play(
    experiment: Experiment, cell: Cell, seed: int, file: io.BufferedWriter
) -> dict[str, float]:
    stream, metrics = RowStream([cell], LABELS), {}
    try:
        for event in experiment.run([cell], range(seed, seed + 1)):
            if isinstance(event, Rows) and event.table == STEPS:
                file.write(stream.append(event))
            elif isinstance(event, Rows) and event.table == REPLICAS:
                (metrics,) = event.batch.to_pylist()
    finally:
        if not stream.is_empty:
            file.write(stream.close())
    return metrics
