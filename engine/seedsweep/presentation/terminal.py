"""What the commands print."""

import os
from pathlib import Path
from typing import Any

from rich.console import Console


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
