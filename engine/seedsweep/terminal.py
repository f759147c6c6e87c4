"""What the commands print."""

import os
from pathlib import Path
from typing import Any

from rich.console import Console

from seedsweep.briefing import describe_plan, explain
from seedsweep.planning.plan import Plan
from seedsweep.planning.tuning import settle
from seedsweep.storage.arrangement import Arrangement
from seedsweep.storage.folder import Folder
from seedsweep.storage.manifest import Command


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Whoever was reading has gone, as `head` does. That is no reason to stop a run."""
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())
        self.quiet = True


def console(
    stderr: bool = False, wrap: bool = False, quiet: bool = False, plain: bool = False
) -> Console:
    """Users' names are never markup, and lines that go to a file are never broken."""
    as_file: dict[str, Any] = {"force_terminal": False, "force_jupyter": False} if plain else {}
    made = _Console(
        stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False, **as_file
    )
    if not (made.is_terminal or made.is_jupyter):
        made.width = 100 if wrap else 10_000
    return made


def print_dry_run(plan: Plan, folder: Folder, command: Command) -> None:
    earlier, out = folder.earlier_run(command), console()
    for line in describe_plan(plan, command, cells=True):
        out.print(line)
    if command == "run" and (tuning := plan.tuning):
        candidates = Arrangement(folder.tuning.store, tuning)
        for line in explain(candidates, tuning, folder.tuning.earlier_run("run")):
            out.print(f"Tuning: {line}")
        if candidates.replicas_left or not earlier:
            return  # the rest depends on what it chooses
        plan = settle(plan, earlier.choices)
    keep = range(plan.study.precision.max_seeds) if plan.study.precision else None
    for line in explain(Arrangement(folder.store, plan, keep), plan, earlier):
        out.print(line)
