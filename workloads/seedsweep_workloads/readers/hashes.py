"""Identifying inputs by the content that was really read."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from seedsweep.interface import Frame, UserError, file_digest, file_digests, file_version

T = TypeVar("T")

_TRIES = 3


def read_and_hash(read: Callable[[], T], *inputs: Path | Frame | None) -> tuple[T, dict[str, str]]:
    """What `read` makes of the inputs, and their SHA-256s. It starts again if one is replaced."""
    paths, given = [each for each in inputs if isinstance(each, Path)], [*filter(None, inputs)]
    for _ in range(_TRIES):
        before, result = [*map(file_version, paths)], read()
        digests = {str(p): p.digest if isinstance(p, Frame) else file_digest(p) for p in given}
        if [*map(file_version, paths)] == before:
            return result, digests
    names = " or ".join(path.name for path in paths)
    raise UserError(f"{names} keeps changing. Use a copy.", "path")


class UsedFiles(NamedTuple):
    digests: Mapping[str, str] = {}  # by path
    read: Sequence[Path] = ()  # those of them that are known to be inputs

    def require_unchanged(self) -> None:
        """They are read where they are, so an edit would be stored under the old fingerprint."""
        for path, digest in file_digests(self.read).items():
            if digest != self.digests[path]:
                raise RuntimeError(f"{path} has changed since the run began. Run the command again")
