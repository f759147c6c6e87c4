"""What a run is about to do: its size, what it keeps, and why it must compute the rest again."""

from collections import defaultdict
from collections.abc import Iterator

from rich.text import Text

from seedsweep.core import units
from seedsweep.core.cells import CPU, AnyCell, Cell
from seedsweep.core.errors import listing
from seedsweep.planning.fingerprints import changes
from seedsweep.planning.plan import Plan
from seedsweep.storage.manifest import Manifest
from seedsweep.storage.resume import ResumePlan
from seedsweep.storage.store import DAMAGED, SUPERSEDED


def summarise_plan(plan: Plan, list_cells: bool = False) -> Iterator[Text | str]:
    """Yields lines on the plan's worlds, its size, and its rough cost."""
    for label, experiment in plan.experiments.items():
        yield Text(f"World {label}", "bold")
        yield from (f"  {note}" for note in experiment.about.notes)
    cells = list(plan.specs)  # a plan of generated rows has none
    if cells and list_cells:
        yield Text("Cells", "bold")
        for cell, estimate in plan.estimates.items():
            yield f"  {cell}: about {units.duration(estimate.seconds * len(plan.seeds))}"

    size = units.count(len(plan.seeds), "seed")
    if cells:
        size = (
            f"{units.count(len(cells), 'cell')} × {size} = {units.count(plan.replicas, 'replica')}"
        )
    on_gpu = [cell.policy for cell in cells if cell.device != CPU]
    worker = "one core or GPU" if on_gpu else "one core"
    yield (
        f"{size}: roughly {units.duration(plan.seconds)} of {worker}, "
        f"and {units.size(plan.disk)} of disk"
    )
    if plan.study.device != CPU:
        line = f"On a GPU, {len(on_gpu):,} of {units.count(len(cells), 'cell')}"
        yield f"{line}: {listing(dict.fromkeys(on_gpu))}" if on_gpu else line
    if tuning := plan.tuning:
        candidates = units.count(len(tuning.estimates), "candidate")
        yield (
            f"Before them, tuning: {candidates} × {units.count(len(tuning.seeds), 'seed')}, "
            f"roughly {units.duration(tuning.seconds)} of {worker}"
        )
    if precision := plan.study.precision:
        most = units.duration(plan.seconds * precision.max_seeds / len(plan.seeds))
        yield f"After them, up to {precision.max_seeds:,} seeds in all: roughly {most} of {worker}"


def summarise_resume(resume: ResumePlan, plan: Plan, earlier: Manifest | None) -> Iterator[str]:
    """Yields lines on what has changed since the `earlier` run, what moves, and what is done."""
    if earlier:
        for change, cells in _cells_by_change(resume, plan, earlier).items():
            yield f"Since the last run, {change}. That affects {_affected(cells)}"
    if resume.supersedes:
        yield f"Earlier files that don't fit this study are kept in {SUPERSEDED}."
    if resume.damaged:
        files = units.count(len(resume.damaged), "damaged or unfinished file")
        names = listing(file.path for file in resume.damaged)
        yield f"Setting {files} aside in {DAMAGED}: {names}."
    if done := plan.replicas - resume.replicas_left:
        yield f"Already done: {done:,} of {units.count(plan.replicas, plan.noun)}."


def _cells_by_change(resume: ResumePlan, plan: Plan, earlier: Manifest) -> dict[str, list[AnyCell]]:
    """Returns each change in words, with the cells that it makes run again."""
    before = {record.key: record.facts for record in earlier.records}
    cells = defaultdict(list)
    for cell, provenance in plan.provenance.items():
        old = before.get(cell.key)
        if not (old and resume.missing[cell]):
            continue
        for change in changes(old, provenance, plan.inputs[cell]):
            cells[change].append(cell)
        if plan.study.logs_steps and not earlier.logs_steps:
            cells["log went from curves to steps"].append(cell)
    return cells


def _affected(cells: list[AnyCell]) -> str:
    """Returns cells as a count and their policies, or slices of generated rows as their worlds."""
    if policies := [cell.policy for cell in cells if isinstance(cell, Cell)]:
        return f"{units.count(len(policies), 'cell')}: {listing(dict.fromkeys(policies))}"
    return f"the rows of {listing(dict.fromkeys(cell.world for cell in cells))}"
