"""What becomes of a shard that didn't finish."""

from collections import Counter

from seedsweep.core.cells import Cell
from seedsweep.core.shards import Shard
from seedsweep.execution.queue import Queue
from seedsweep.execution.shard import Failed, Lost, Stalled
from seedsweep.storage.manifest import Failure

TRIES = 3
"""For a replica whose worker is lost. An error of its own would only happen again."""

# A cell is given up after this many failures, as the fault is then the cell's and not a seed's.
_WITH_NO_SUCCESS, _AT_MOST = 5, 100
_MOST_RESTARTS = 8  # of a cell's stalled shards. After that it is left to take its time, last


class Retries:
    """A shard is split and run again until the replicas at fault stand alone."""

    def __init__(self, queue: Queue, succeeded: set[Cell]) -> None:
        self.failures: list[Failure] = []
        self._queue, self._succeeded = queue, succeeded
        self._losses: Counter[Shard] = Counter()
        self._failed: Counter[Cell] = Counter()
        self._given_up: set[Cell] = set()
        self.stalls: dict[Shard, str] = {}  # by the replicas that were under way, until they end
        self._restarts: Counter[Cell] = Counter()

    def note_success(self, shard: Shard) -> None:
        self._succeeded.update(shard.cells)
        self._forget_stalls(shard)

    def note_stall(self, shard: Shard, stall: Stalled) -> bool:
        """Whether to abandon the shard. If others are waiting, its suspects start again, last."""
        suspects, is_repeat = stall.suspects, shard in self.stalls
        self.stalls[suspects] = str(stall)
        if stall.is_hopeless and suspects.replicas == 1:
            advice = "It used no CPU either. If it was only waiting, raise --wait"
            failure = Failed(f"{stall.problem}. {advice}")
            self._record(suspects.cells[0], suspects.seeds[0], failure, gives_up=True)
            return True

        # The other cells first, then these cells' other seeds, then the replicas that have stalled.
        def turn(each: Shard) -> tuple[bool, bool]:
            return each in self.stalls, not set(each.cells).isdisjoint(shard.cells)

        waiting = sorted(self._queue, key=turn)
        holds_up = shard.replicas > 1 or any(each not in self.stalls for each in waiting)
        has_tries = len(shard.cells) > 1 or self._restarts[shard.cells[0]] < _MOST_RESTARTS
        blocks_a_sound_cell = any(not self._restarts[c] for each in waiting for c in each.cells)
        may_restart = not is_repeat and (has_tries or blocks_a_sound_cell)
        if restarts := stall.is_hopeless or (holds_up and may_restart):
            self._restarts.update(shard.cells if len(shard.cells) == 1 else ())
            before = range(shard.seeds.start, suspects.seeds.start)
            after = range(suspects.seeds.stop, shard.seeds.stop)
            waiting += [Shard(shard.cells, seeds) for seeds in (before, after) if seeds]
            waiting += suspects.split() if suspects.replicas > 1 else [suspects]
        self._queue.replace(self._still_wanted(sorted(waiting, key=turn)))
        return restarts

    def _forget_stalls(self, ended: Shard) -> None:
        for suspects in list(self.stalls):
            if suspects.seeds[0] in ended.seeds and suspects.cells[0] in ended.cells:
                del self.stalls[suspects]

    def note_failure(self, shard: Shard, event: Failed | Lost) -> None:
        self._losses[shard] += isinstance(event, Lost)
        if shard.replicas > 1:
            self._queue.put_first(self._still_wanted(shard.split()))
        elif isinstance(event, Lost) and self._losses[shard] < TRIES:
            self._queue.put_first(self._still_wanted([shard]))
        else:
            self._record(shard.cells[0], shard.seeds[0], event)

    def _record(self, cell: Cell, seed: int, event: Failed | Lost, gives_up: bool = False) -> None:
        self._forget_stalls(Shard((cell,), range(seed, seed + 1)))
        error = event.error + (f", on the last of {TRIES} tries" if isinstance(event, Lost) else "")
        fields = cell.labels | event._asdict() | {"seed": seed, "error": error}
        self._failed[cell] += 1
        most = _AT_MOST if cell in self._succeeded else _WITH_NO_SUCCESS
        if gives_up or self._failed[cell] >= most:
            self._given_up.add(cell)
            self.stalls = {s: text for s, text in self.stalls.items() if cell not in s.cells}
            fields["ends_cell"] = any(cell in shard.cells for shard in self._queue)
            self._queue.replace(self._still_wanted(list(self._queue)))
        self.failures.append(Failure.model_validate(fields))

    def _still_wanted(self, shards: list[Shard]) -> list[Shard]:
        return [
            Shard(cells, shard.seeds)
            for shard in shards
            if (cells := tuple(cell for cell in shard.cells if cell not in self._given_up))
        ]
