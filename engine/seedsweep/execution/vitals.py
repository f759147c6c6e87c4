"""What a worker is doing: from within, if it can answer, and otherwise from its node."""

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

from seedsweep.core.isolation.processes import look_at
from seedsweep.core.packages import is_ours
from seedsweep.core.temporary import temporary_folder

_RECORD = struct.Struct("qq")  # the thread that runs the shard, and its finished replicas


class Identity(NamedTuple):
    node: str
    pid: int
    counter: str  # a file


class Vitals(NamedTuple):
    activity: float  # see `look_at`
    finished: int  # replicas of its shard
    has_moved: bool = False  # it has left the call that it was in when it was last asked
    line: str = ""


def from_outside(worker: Identity) -> Vitals | None:
    """Compiled code can keep a busy worker from answering. None if it is frozen or gone."""
    with suppress(OSError):
        thread, finished = _RECORD.unpack(Path(worker.counter).read_bytes())
        if (activity := look_at(worker.pid, thread)) is not None:
            return Vitals(activity, finished)
    return None


class Tracker:
    """In a worker. The thread that runs a shard tells it of replicas, and another asks."""

    def __init__(self) -> None:
        self.counter = str(temporary_folder() / "finished")
        self._file = os.open(self.counter, os.O_WRONLY | os.O_CREAT)
        self._call: FrameType | None
        self.note(0)

    def note(self, finished: int) -> None:
        self._thread, self._call = threading.get_ident(), None
        os.pwrite(self._file, _RECORD.pack(threading.get_native_id(), finished), 0)

    def from_within(self) -> Vitals:
        """A policy that is slow enters one call after another. One that hangs stays in the same."""
        beyond_ours: list[FrameType] = []
        frame = sys._current_frames().get(self._thread)
        for each, _ in traceback.walk_stack(frame) if frame else ():
            if is_ours(str(each.f_globals.get("__name__"))):
                break
            beyond_ours.append(each)
        before, self._call = self._call, beyond_ours[-1] if beyond_ours else None
        own = [each for each in beyond_ours if "/lib/python3." not in each.f_code.co_filename]
        line = f"{own[0].f_code.co_filename}, line {own[0].f_lineno}" if own else ""
        vitals = from_outside(Identity("", os.getpid(), self.counter)) or Vitals(0, 0)
        return vitals._replace(has_moved=self._call is not before, line=line)


tracker = cache(Tracker)
