"""Finding the line of the user's code at which a process is stuck, or has crashed."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from seedsweep.core.packages import our_folders

_LIBRARY_FILE = re.compile(r"^<|/lib/python3\.\d+/")  # frozen, standard or installed


class CodeLine(NamedTuple):
    """One frame of a stack."""

    file: str
    number: int
    function: str


def users_line(stack: Iterable[CodeLine]) -> str:
    """Returns the innermost line of the user's code in words, or "" if seedsweep's code is running.

    The stack starts with its innermost frame.
    """
    ours = our_folders()
    for line in stack:
        if any(Path(line.file).is_relative_to(folder) for folder in ours):
            break
        if not _LIBRARY_FILE.search(line.file):
            return f"{line.file}, line {line.number}, in {line.function}"
    return ""
