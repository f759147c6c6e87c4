"""Another process, as the operating system sees it, whether or not it can answer for itself."""

from contextlib import suppress

import psutil

SHORTEST_STALL = 10  # seconds, which importing and compiling can take

_BUSY = 0.1  # of one CPU. Ray's own threads use less
_WEIGHT = 20  # so that the thread that runs the code counts as busy even on a crowded machine


def look_at(pid: int, thread: int) -> float | None:
    """The CPU seconds of the process and its children, with more weight on the `thread`.

    None if it is frozen or gone.
    """
    try:
        process = psutil.Process(pid)
        if process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
            return None
        own = (each for each in process.threads() if each.id == thread)
        seconds: float = _WEIGHT * sum(each.user_time + each.system_time for each in own)
        for each in process, *process.children(recursive=True):
            with suppress(psutil.Error):
                seconds += sum(each.cpu_times()[:4])
    except psutil.Error:
        return None
    return seconds


class Activity:
    """For how long a process has used next to no CPU."""

    def __init__(self) -> None:
        self.asleep, self._used = 0.0, 0.0

    def note(self, used: float | None, elapsed: float) -> None:
        self.asleep += elapsed
        if used is not None and abs(used - self._used) > _BUSY * self.asleep:
            self.asleep, self._used = 0.0, used


def kill_with_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for process in (parent := psutil.Process(pid)), *parent.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
