"""Temporary folders for a process that may be killed before it can remove them."""

import os
import tempfile
from functools import cache
from pathlib import Path

VARIABLE = "SEEDSWEEP_TEMPORARY"
"""Names a folder that whoever started this process will remove."""


def temporary_folder() -> Path:
    """Makes a new folder, which is removed when this process ends, or by whoever started it."""
    return Path(tempfile.mkdtemp(dir=_root().name))


@cache
def _root() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="seedsweep-files-", dir=os.environ.get(VARIABLE))
