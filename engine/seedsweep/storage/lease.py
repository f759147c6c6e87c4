"""One run at a time in a folder, on a disk or on S3, with nothing to clear after a crash.

A run keeps an empty file in the folder, and touches it every few seconds. It makes its own file
before it looks for others, so of two runs at least one sees the other.
"""

import os
import re
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from seedsweep.core.errors import UserError
from seedsweep.storage import scratch
from seedsweep.storage.location import Location

LEASE_SECONDS = 20.0
"""A lease from another machine is dead once it hasn't been touched for this long."""

_RENEWALS = 8  # in that time
_NAME = re.compile(r"\.claim\.(seedsweep-\w+)\.(\d+)\.(.+)")


class Holder(NamedTuple):
    """A run that holds a lease, or did when it died."""

    file: Location
    scratch: str  # the name of its temporary folder
    pid: str
    host: str

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}"


class FolderLease:
    """Holds a folder within a `with` block. Entering raises a UserError if a live run holds it."""

    def __init__(self, folder: Location, scratch_folder: Path) -> None:
        host = re.sub(r"[^\w.-]", "-", socket.gethostname())
        self._folder = folder
        self._scratch = scratch_folder.name
        self._file = folder / f".claim.{self._scratch}.{os.getpid()}.{host}"
        self._is_lost = False
        self._renewed_at = 0.0
        self._ended = threading.Event()
        self._renewing = threading.Lock()
        self._thread = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        self._file.touch()
        self._renewed_at = time.time()
        self._thread.start()
        try:
            for other in _holders(self._folder):
                if other.scratch != self._scratch:
                    self._take_over(other)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        with suppress(OSError):
            self._file.delete()

    def require_held(self) -> None:
        """Raises a UserError if the lease is lost, as it may be after a long suspension."""
        if time.time() - self._renewed_at > LEASE_SECONDS / 2:
            self._renew()
        if self._is_lost:
            raise UserError(f"another run has taken {self._folder} over, or it was removed.")

    def _take_over(self, other: Holder) -> None:
        """Clears away what a dead run has left, or raises a UserError if the run is alive."""
        is_alive = scratch.is_in_use(other.scratch)
        if is_alive is None:
            is_alive = self._sees_renewal(other.file)
        if is_alive:
            raise UserError(
                f"{self._folder} is in use by another run ({other}). Wait for it, or choose "
                "another folder with --out."
            )
        other.file.delete()
        scratch.remove_if_abandoned(other.scratch)

    def _sees_renewal(self, file: Location) -> bool:
        """Returns whether another run renews its file before its lease expires, waiting to see.

        Both times come from the storage's clock, so the machines' clocks needn't agree.
        """
        first = _touched(file)
        while first and (latest := _touched(file)):
            if latest != first:
                return True
            self.require_held()
            if (_touched(self._file) or 0) - first > LEASE_SECONDS:
                break
            time.sleep(LEASE_SECONDS / _RENEWALS / 4)
        return False

    def _keep_renewing(self) -> None:
        while not self._ended.wait(LEASE_SECONDS / _RENEWALS):
            with suppress(OSError):  # `require_held` raises it, if it lasts
                self._renew()

    def _renew(self) -> None:
        with self._renewing:
            self._is_lost = self._is_lost or self._file.modified() is None
            if not self._is_lost:
                self._file.touch()
                self._renewed_at = time.time()


def holder(folder: Location) -> Holder | None:
    """Returns the run that is at work in the folder, if there is one."""
    for other in _holders(folder):
        is_alive = scratch.is_in_use(other.scratch)
        if is_alive is None:
            is_alive = time.time() - (_touched(other.file) or 0) < LEASE_SECONDS
        if is_alive:
            return other
    return None


def _holders(folder: Location) -> Iterator[Holder]:
    for name in folder.entries():
        if match := _NAME.fullmatch(name):
            yield Holder(folder / name, *match.groups())


def _touched(file: Location) -> float | None:
    """Returns when the file was last touched, or None if it is gone."""
    with suppress(FileNotFoundError):
        if file.local:
            file.open().close()  # NFS answers from a cache unless the file is opened
    return file.modified()
