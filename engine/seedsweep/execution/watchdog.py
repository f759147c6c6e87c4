"""Telling a worker that is busy from one that is stuck, and from one that is dead."""

from collections.abc import Mapping

from seedsweep.core.cells import AnyCell
from seedsweep.core.isolation.processes import SHORTEST_STALL, IdleTimer
from seedsweep.core.shards import Estimate, Shard
from seedsweep.execution.heartbeat import Heartbeat
from seedsweep.execution.shard import Stalled

_FAR_LONGER = 20  # times a replica's estimate
_HOPELESS = 10  # times `wait`, with no progress and no use of a CPU


class Watchdog:
    """Times one worker's `silence`, and how long it has gone without progress."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self.note_progress()

    def note_progress(self) -> None:
        """Starts every timer again."""
        self.silence = 0.0  # seconds with no sign of life
        self._since_progress = 0.0
        self._since_heartbeat = 0.0
        self._heartbeat: Heartbeat | None = None
        self._idle = IdleTimer()
        self._has_reported = False

    def note_heartbeat(self, heartbeat: Heartbeat) -> None:
        """Records that the worker is alive, which is progress only if it has moved."""
        if heartbeat.has_moved:
            self.note_progress()
        self._idle.update(heartbeat.cpu_seconds, self._since_heartbeat)
        self._heartbeat = heartbeat
        self.silence = 0.0
        self._since_heartbeat = 0.0

    def advance(self, seconds: float) -> None:
        """Lets time pass."""
        self.silence += seconds
        self._since_progress += seconds
        self._since_heartbeat += seconds

    def stall(self, shard: Shard, estimates: Mapping[AnyCell, Estimate]) -> Stalled | None:
        """Returns a report once when the shard has stalled, and again when it is hopeless."""
        if not self._heartbeat:
            return None
        stack = max(estimates[cell].stack for cell in shard.cells)
        expected = stack * sum(estimates[cell].seconds for cell in shard.cells)
        if self._since_progress < max(_FAR_LONGER * expected, self._wait / 2, SHORTEST_STALL):
            return None
        is_hopeless = self._idle.seconds > _HOPELESS * self._wait
        if self._has_reported and not is_hopeless:
            return None
        self._has_reported = True
        suspects = shard
        if len(shard.cells) == 1:  # whose seeds finish in their order
            first = min(self._heartbeat.finished, len(shard.seeds) - 1)
            suspects = Shard(shard.cells, shard.seeds[first : first + stack])
        return Stalled(suspects, self._since_progress, self._heartbeat.line, is_hopeless)
