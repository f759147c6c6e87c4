"""What `--dry-run` prints."""

from seedsweep.planning.plan import Plan
from seedsweep.planning.tuning import settle
from seedsweep.presentation.plan_summary import describe_plan, explain
from seedsweep.presentation.terminal import console
from seedsweep.storage.folder import Folder
from seedsweep.storage.manifest import Command
from seedsweep.storage.resume import ResumePlan


def print_dry_run(plan: Plan, folder: Folder, command: Command) -> None:
    earlier, out = folder.earlier_run(command), console()
    for line in describe_plan(plan, command, cells=True):
        out.print(line)
    if command == "run" and (tuning := plan.tuning):
        candidates = ResumePlan(folder.tuning.store, tuning)
        for line in explain(candidates, tuning, folder.tuning.earlier_run("run")):
            out.print(f"Tuning: {line}")
        if candidates.replicas_left or not earlier:
            return  # the rest depends on what it chooses
        plan = settle(plan, earlier.choices)
    keep = range(plan.study.precision.max_seeds) if plan.study.precision else None
    for line in explain(ResumePlan(folder.store, plan, keep), plan, earlier):
        out.print(line)
