"""Identifying input files by the content that was really read."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from seedsweep.interface import UserError, file_digest

T = TypeVar("T")

MAX_BYTES = 1_000_000_000

_TRIES = 3


def read_and_hash(read: Callable[[], T], paths: Sequence[Path]) -> tuple[T, dict[str, str]]:
    """What `read` makes of the files, and their SHA-256s. It starts again if one is replaced."""
    for _ in range(_TRIES):
        before = _digests(paths)
        result = read()
        if _digests(paths) == before:
            return result, before
    raise UserError(
        f"{' or '.join(path.name for path in paths)} keeps changing. Use a copy.", "path"
    )


def _digests(paths: Sequence[Path]) -> dict[str, str]:
    """A file past the limit is about to be refused, and is not worth the wait."""
    return {str(path): file_digest(path) for path in paths if path.stat().st_size <= MAX_BYTES}
