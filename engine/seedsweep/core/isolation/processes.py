"""Another process, as the operating system sees it, whether or not it can answer for itself."""

from contextlib import suppress

import psutil

SHORTEST_STALL = 10  # seconds, which importing and compiling can take

_BUSY_SHARE = 0.1  # of one CPU. Ray's own threads use less
_THREAD_WEIGHT = 20  # so that the thread that runs the code counts as busy on a crowded machine too


def weighted_cpu_seconds(pid: int, thread: int) -> float | None:
    """Returns the CPU time of a process and its children, or None if it is frozen or gone.

    The time of `thread` counts many times over.
    """
    try:
        process = psutil.Process(pid)
        if process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
            return None
        own = (each for each in process.threads() if each.id == thread)
        seconds: float = _THREAD_WEIGHT * sum(each.user_time + each.system_time for each in own)
        for each in process, *process.children(recursive=True):
            with suppress(psutil.Error):
                times = each.cpu_times()
                seconds += times.user + times.system + times.children_user + times.children_system
    except psutil.Error:
        return None
    return seconds


class IdleTimer:
    """Counts the `seconds` for which a process has used next to no CPU."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._cpu_seconds = 0.0  # when it was last busy

    def update(self, cpu_seconds: float | None, elapsed: float) -> None:
        """Adds the elapsed time, or starts again from 0 if the process has been busy."""
        self.seconds += elapsed
        if cpu_seconds is None:
            return
        if abs(cpu_seconds - self._cpu_seconds) > _BUSY_SHARE * self.seconds:
            self.seconds = 0.0
            self._cpu_seconds = cpu_seconds


def kill_with_children(pid: int) -> None:
    """Kills a process and all its descendants. Any that have already ended are passed over."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in parent, *parent.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
