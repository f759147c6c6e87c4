"""Python's hashes of text, which differ in every process unless one is told otherwise.

Users' code may rest on them, through `hash` or the order of a set. So every process that works out
a result starts with the same seed for them.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from seedsweep.errors import UserError

T = TypeVar("T")

FIXED_HASHES = {"PYTHONHASHSEED": "0"}

_CHILD = """
import sys
file, *sys.path[:] = sys.argv[1:]
sys.dont_write_bytecode = True
from seedsweep.hashing import _answer
_answer(file)
"""


def restart_with_fixed_hashes() -> None:
    """Replaces this process by the same command. For the start of a program only."""
    if not FIXED_HASHES.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | FIXED_HASHES)


def call_with_fixed_hashes(function: Callable[..., T], *arguments: Any) -> T:
    """In this process if it has them, and otherwise in one that is started for the call."""
    if not sys.flags.hash_randomization:
        return function(*arguments)
    with tempfile.TemporaryDirectory(prefix="seedsweep-call-") as folder:
        question = Path(folder, "question")
        question.write_bytes(pickle.dumps((function, arguments)))
        command = [sys.executable, "-P", "-c", _CHILD, str(question), *map(str, sys.path)]
        status = subprocess.run(command, env=os.environ | FIXED_HASHES, check=False).returncode
        if not (answer := question.with_name("answer")).exists():
            raise UserError(f"the process that prepares the world ended with status {status}.")
        result: T = pickle.loads(answer.read_bytes())
    return result


def _answer(question: str) -> None:
    function, arguments = pickle.loads(Path(question).read_bytes())
    Path(question).with_name("answer").write_bytes(pickle.dumps(function(*arguments)))
