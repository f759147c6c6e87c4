"""What `--dry-run` prints."""

from seedsweep.planning.plan import Plan
from seedsweep.presentation.terminal import console
from seedsweep.runner import preview
from seedsweep.storage.folder import Folder
from seedsweep.storage.manifest import Command


def print_dry_run(plan: Plan, folder: Folder, command: Command) -> None:
    """Prints what the command would run, and what it would keep of the folder."""
    out = console()
    for line in preview(plan, folder, command):
        out.print(line)
