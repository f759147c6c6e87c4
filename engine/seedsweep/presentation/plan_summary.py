"""What a run is about to do: its size, what it keeps, and why it must compute the rest again."""

from collections import defaultdict
from collections.abc import Iterator

from rich.text import Text

from seedsweep.core import units
from seedsweep.core.cells import CPU
from seedsweep.core.errors import listing
from seedsweep.planning.facts import changes
from seedsweep.planning.plan import Plan
from seedsweep.storage.manifest import Command, Manifest
from seedsweep.storage.resume import ResumePlan
from seedsweep.storage.store import DAMAGED, SUPERSEDED


def describe_plan(plan: Plan, command: Command, cells: bool = False) -> Iterator[Text | str]:
    for label, experiment in plan.experiments.items():
        yield Text(f"World {label}", "bold")
        yield from (f"  {note}" for note in experiment.about.notes)
    size = units.count(len(plan.seeds), "seed")
    if command == "run":
        if cells:
            yield Text("Cells", "bold")
            for cell, estimate in plan.estimates.items():
                yield f"  {cell}: about {units.duration(estimate.seconds * len(plan.seeds))}"
        size = f"{units.count(len(plan.estimates), 'cell')} × {size}"
        size += f" = {units.count(plan.replicas, 'replica')}"
    worker = "one core" if all(cell.device == CPU for cell in plan.estimates) else "one core or GPU"
    yield (
        f"{size}: roughly {units.duration(plan.seconds)} of {worker}, "
        f"and {units.size(plan.disk)} of disk"
    )
    if command == "generate":
        return
    if plan.study.device != CPU:
        names = [cell.policy for cell in plan.estimates if cell.device != CPU]
        which = f": {listing(dict.fromkeys(names))}" * bool(names)
        yield f"On a GPU, {len(names):,} of {units.count(len(plan.estimates), 'cell')}{which}"
    if tuning := plan.tuning:
        candidates = units.count(len(tuning.estimates), "candidate")
        yield (
            f"Before them, tuning: {candidates} × {units.count(len(tuning.seeds), 'seed')}, "
            f"roughly {units.duration(tuning.seconds)} of {worker}"
        )
    if precision := plan.study.precision:
        most = units.duration(plan.seconds * precision.max_seeds / len(plan.seeds))
        yield f"After them, up to {precision.max_seeds:,} seeds in all: roughly {most} of {worker}"


def explain(arrangement: ResumePlan, plan: Plan, earlier: Manifest | None) -> Iterator[str]:
    for reason, policies in _reasons(arrangement, plan, earlier).items() if earlier else ():
        cells = f"{units.count(len(policies), 'cell')}: {listing(dict.fromkeys(policies))}"
        yield f"Since the last run, {reason}. That affects {cells}"
    if arrangement.supersedes:
        yield f"Earlier files that don't fit this study are kept in {SUPERSEDED}."
    if arrangement.damaged:
        files = units.count(len(arrangement.damaged), "damaged or unfinished file")
        yield f"Setting {files} aside in {DAMAGED}: {listing(f.path for f in arrangement.damaged)}."
    if done := plan.replicas - arrangement.replicas_left:
        yield f"Already done: {done:,} of {units.count(plan.replicas, 'replica')}."


def _reasons(arrangement: ResumePlan, plan: Plan, earlier: Manifest) -> dict[str, list[str]]:
    """For each change, the policy of each cell that it makes run again."""
    before, reasons = {cell.key: cell.facts for cell in earlier.cells}, defaultdict(list)
    wants_steps = plan.study.workload.log == "steps" and earlier.study.get("log") != "steps"
    for cell, facts in plan.facts.items():
        old = before.get(cell.key)
        if old and arrangement.missing[cell]:
            for reason in (
                changes(old, facts, plan.inputs[cell])
                + ["log went from curves to steps"] * wants_steps
            ):
                reasons[reason].append(cell.policy)
    return reasons
