"""Telling a worker that is busy from one that is stuck, and from one that is dead."""

from collections.abc import Mapping

from seedsweep.core.cells import Cell
from seedsweep.core.isolation.processes import SHORTEST_STALL, Activity
from seedsweep.core.shards import Estimate, Shard
from seedsweep.execution.shard import Stalled
from seedsweep.execution.vitals import Vitals

_FAR_LONGER = 20  # times a replica's estimate
_HOPELESS = 10  # times `wait`, with no progress and no use of a CPU


class Watch:
    """Over one worker, from the start of a shard."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self.note_progress()

    def note_progress(self) -> None:
        self.silence = 0.0  # seconds with no sign of life
        self._stuck = self._since_vitals = 0.0  # with no progress; with no word of its CPU
        self._vitals: Vitals | None = None
        self._activity, self._is_named = Activity(), False

    def note_vitals(self, vitals: Vitals) -> None:
        if vitals.has_moved:
            self.note_progress()
        self._activity.note(vitals.activity, self._since_vitals)
        self._vitals, self.silence, self._since_vitals = vitals, 0.0, 0.0

    def advance(self, seconds: float) -> None:
        self.silence += seconds
        self._stuck += seconds
        self._since_vitals += seconds

    def stall(self, shard: Shard, estimates: Mapping[Cell, Estimate]) -> Stalled | None:
        """Once when it has stalled, and again when there is no more hope."""
        if not self._vitals:
            return None
        stack = max(estimates[cell].stack for cell in shard.cells)
        expected = stack * sum(estimates[cell].seconds for cell in shard.cells)
        if self._stuck < max(_FAR_LONGER * expected, self._wait / 2, SHORTEST_STALL):
            return None
        is_hopeless = self._activity.asleep > _HOPELESS * self._wait
        if self._is_named and not is_hopeless:
            return None
        self._is_named = True
        if len(shard.cells) == 1:  # whose seeds finish in their order
            first = min(self._vitals.finished, len(shard.seeds) - 1)
            shard = Shard(shard.cells, shard.seeds[first : first + stack])
        return Stalled(shard, self._stuck, self._vitals.line, is_hopeless)
