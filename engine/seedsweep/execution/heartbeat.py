"""Signs of a worker's life: its own answer if it can give one, and otherwise its node's."""

import os
import struct
import sys
import threading
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from seedsweep.core.isolation.processes import weighted_cpu_seconds
from seedsweep.core.isolation.stacks import CodeLine, users_line
from seedsweep.core.packages import is_ours
from seedsweep.core.temporary import temporary_folder

_PROGRESS = struct.Struct("qq")  # the thread that runs the shard, and its finished replicas


class WorkerId(NamedTuple):
    """All that another process on a worker's node needs to check on it."""

    node: str
    pid: int
    progress_file: str


class Heartbeat(NamedTuple):
    """What a live worker is doing."""

    cpu_seconds: float  # see `weighted_cpu_seconds`
    finished: int  # replicas of its shard
    has_moved: bool = False  # it has left the call that it was in when it was last asked
    line: str = ""  # of the user's code, if it is running any


def heartbeat_from_outside(pid: int, progress_file: str) -> Heartbeat | None:
    """Returns a worker's heartbeat without asking it, or None if it is frozen or gone.

    Compiled code can keep a busy worker from answering for itself.
    """
    with suppress(OSError):
        thread, finished = _PROGRESS.unpack(Path(progress_file).read_bytes())
        cpu_seconds = weighted_cpu_seconds(pid, thread)
        if cpu_seconds is not None:
            return Heartbeat(cpu_seconds, finished)
    return None


class ShardMonitor:
    """Follows a worker's shard from within. One thread runs it, and another asks after it."""

    def __init__(self) -> None:
        self.progress_file = str(temporary_folder() / "finished")
        self._file = os.open(self.progress_file, os.O_WRONLY | os.O_CREAT)
        self._call: FrameType | None  # the call out of seedsweep's code at the last heartbeat
        self.note_finished(0)

    def note_finished(self, replicas: int) -> None:
        """Records how many replicas of the shard have finished. The shard's thread calls it."""
        self._thread = threading.get_ident()
        self._call = None
        os.pwrite(self._file, _PROGRESS.pack(threading.get_native_id(), replicas), 0)

    def heartbeat(self) -> Heartbeat:
        """Returns this worker's heartbeat, with what the stack of the shard's thread shows.

        A policy that is slow enters one call after another. One that hangs stays in the same.
        """
        frames = self._frames_beyond_ours()
        call = frames[-1] if frames else None
        has_moved = call is not self._call
        self._call = call
        stack = (CodeLine(f.f_code.co_filename, f.f_lineno, f.f_code.co_name) for f in frames)
        heartbeat = heartbeat_from_outside(os.getpid(), self.progress_file) or Heartbeat(0, 0)
        return heartbeat._replace(has_moved=has_moved, line=users_line(stack))

    def _frames_beyond_ours(self) -> list[FrameType]:
        """Returns the frames that seedsweep's code has called into, the innermost first."""
        innermost = sys._current_frames().get(self._thread)
        if innermost is None:
            return []
        frames = []
        for frame, _ in traceback.walk_stack(innermost):
            if is_ours(str(frame.f_globals.get("__name__"))):
                break
            frames.append(frame)
        return frames


@cache
def shard_monitor() -> ShardMonitor:
    """Returns this process's one monitor."""
    return ShardMonitor()
