"""The console that the commands print to."""

import os
from pathlib import Path

from rich.console import Console

_WRAPPED_WIDTH = 100
_UNLIMITED_WIDTH = 10_000


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Falls silent when the reader has gone, as `head` does, so that a run can go on."""
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())
        self.quiet = True


def console(
    stderr: bool = False, wrap: bool = False, quiet: bool = False, plain: bool = False
) -> Console:
    """Returns a console that never takes users' names for markup.

    Lines that go to a file are not broken, unless `wrap` is set. With `plain`, it writes as it
    would to a file, even in a terminal or a notebook.
    """
    is_interactive = False if plain else None  # with None, Rich finds out
    output = _Console(
        stderr=stderr,
        quiet=quiet,
        force_terminal=is_interactive,
        force_jupyter=is_interactive,
        markup=False,
        emoji=False,
        highlight=False,
    )
    if not (output.is_terminal or output.is_jupyter):
        output.width = _WRAPPED_WIDTH if wrap else _UNLIMITED_WIDTH
    return output
