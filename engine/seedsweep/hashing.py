"""Python's hashes of text, which differ in every process unless one is told otherwise.

Users' code may rest on them, through `hash` or the order of a set. So every process that works out
a result starts with the same seed for them.
"""

import os
import sys

FIXED_HASHES = {"PYTHONHASHSEED": "0"}


def restart_with_fixed_hashes() -> None:
    """Replaces this process by the same command. For the start of a program only."""
    if not FIXED_HASHES.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | FIXED_HASHES)
