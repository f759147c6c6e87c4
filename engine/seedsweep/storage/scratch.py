"""A run's temporary folder, which also tells other processes on its machine whether it lives."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Ray adds about 70 bytes to name a socket, and a socket's path may have about 100.
_LONGEST_PARENT = 12
_LOCK = "lock"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a new temporary folder, which holds a lock for as long as this process uses it."""
    with tempfile.TemporaryDirectory(
        prefix="seedsweep-", dir=_parent(), ignore_cleanup_errors=True
    ) as folder:
        lock = Path(folder, _LOCK).open("w")  # noqa: SIM115 (the kernel frees it, even on kill -9)
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield Path(folder)


def is_in_use(name: str) -> bool | None:
    """Returns whether the run with that folder is alive, or None if that can't be told from here.

    It can't be told of another machine's run, or another user's.
    """
    try:
        with (_parent() / name / _LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


def remove_if_abandoned(name: str) -> None:
    """Removes the folder of a run that is known to have died."""
    if is_in_use(name) is False:
        shutil.rmtree(_parent() / name, ignore_errors=True)


def _parent() -> Path:
    usual = tempfile.gettempdir()
    return Path(usual if len(usual.encode()) <= _LONGEST_PARENT else "/tmp")
