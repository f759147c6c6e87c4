"""The files that users' code reads by itself, and the check that they stay as they were."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from seedsweep.interface import file_digests


class UsedFiles(NamedTuple):
    """The files on which a user's class depends, as they were when the run was planned."""

    digests: Mapping[str, str] = {}  # by path
    read: Sequence[Path] = ()  # those of them that are known to be inputs

    def require_unchanged(self) -> None:
        """Raises if an input has changed.

        Inputs aren't copied, so results from an edited one would be stored under the old
        fingerprint.
        """
        for path, digest in file_digests(self.read).items():
            if digest != self.digests[path]:
                raise RuntimeError(f"{path} has changed since the run began. Run the command again")
