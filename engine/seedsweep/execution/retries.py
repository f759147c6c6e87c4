"""What becomes of a shard that didn't finish."""

from collections import Counter

from seedsweep.execution.queue import Queue
from seedsweep.execution.shard import Failed, Lost, Shard
from seedsweep.interface import Cell
from seedsweep.storage.manifest import Failure

TRIES = 3
"""For a replica whose worker is lost. An error of its own would only happen again."""

# A cell is given up after this many failures, as the fault is then the cell's and not a seed's.
_WITH_NO_SUCCESS, _AT_MOST = 5, 100


class Retries:
    """A shard is split and run again until the replicas at fault stand alone."""

    def __init__(self, queue: Queue, succeeded: set[Cell]) -> None:
        self.failures: list[Failure] = []
        self._queue, self._succeeded = queue, succeeded
        self._losses: Counter[Shard] = Counter()
        self._failed: Counter[Cell] = Counter()
        self._given_up: set[Cell] = set()

    def note_success(self, shard: Shard) -> None:
        self._succeeded.update(shard.cells)

    def note_failure(self, shard: Shard, event: Failed | Lost) -> None:
        self._losses[shard] += isinstance(event, Lost)
        if shard.replicas > 1:
            self._queue.put_first(self._still_wanted(shard.split()))
        elif isinstance(event, Lost) and self._losses[shard] < TRIES:
            self._queue.put_first(self._still_wanted([shard]))
        else:
            self._record(shard.cells[0], shard.seeds[0], event)

    def _record(self, cell: Cell, seed: int, event: Failed | Lost) -> None:
        error = event.error + (f", on the last of {TRIES} tries" if isinstance(event, Lost) else "")
        fields = cell.labels | event._asdict() | {"seed": seed, "error": error}
        self._failed[cell] += 1
        if self._failed[cell] >= (_AT_MOST if cell in self._succeeded else _WITH_NO_SUCCESS):
            self._given_up.add(cell)
            fields["ends_cell"] = any(cell in shard.cells for shard in self._queue)
            self._queue.replace(self._still_wanted(list(self._queue)))
        self.failures.append(Failure.model_validate(fields))

    def _still_wanted(self, shards: list[Shard]) -> list[Shard]:
        return [
            Shard(cells, shard.seeds)
            for shard in shards
            if (cells := tuple(cell for cell in shard.cells if cell not in self._given_up))
        ]
