"""What becomes of a shard that didn't finish."""

from collections import Counter

from seedsweep.core.cells import AnyCell
from seedsweep.core.shards import Shard
from seedsweep.execution.queue import ShardQueue
from seedsweep.execution.shard import Failed, Lost, Stalled
from seedsweep.storage.manifest import Failure, make_failure

_TRIES = 3  # for a replica whose worker is lost. An error of its own would only happen again

# A cell is given up after this many failures, as the fault is then the cell's and not a seed's.
_MOST_FAILURES = 100
_MOST_FAILURES_WITH_NO_SUCCESS = 5

_MOST_RESTARTS = 8  # of a cell's stalled shards. After that it is left to take its time, last


class Retries:
    """Splits and requeues a failed or stalled shard, until the replicas at fault stand alone."""

    def __init__(self, queue: ShardQueue, succeeded: set[AnyCell]) -> None:
        """`succeeded` has the cells that already have some results."""
        self.failures: list[Failure] = []
        self.stalls: dict[Shard, str] = {}  # by the replicas that were under way, until they end
        self._queue = queue
        self._succeeded = succeeded
        self._losses: Counter[Shard] = Counter()
        self._failure_counts: Counter[AnyCell] = Counter()
        self._restarts: Counter[AnyCell] = Counter()
        self._given_up: set[AnyCell] = set()

    def note_success(self, shard: Shard) -> None:
        """Records that the shard has finished."""
        self._succeeded.update(shard.cells)
        self._forget_stalls(shard)

    def note_failure(self, shard: Shard, event: Failed | Lost) -> None:
        """Queues the shard's pieces or another try of it, or else records its replica as failed."""
        if isinstance(event, Lost):
            self._losses[shard] += 1
        if shard.replicas > 1:
            self._queue.put_first(self._still_wanted(shard.split()))
        elif isinstance(event, Lost) and self._losses[shard] < _TRIES:
            self._queue.put_first(self._still_wanted([shard]))
        else:
            self._record(shard.cells[0], shard.seeds[0], event)

    def note_stall(self, shard: Shard, stall: Stalled) -> bool:
        """Reorders the queue around a stalled shard, and returns whether to abandon that shard.

        If it holds others up, it is abandoned, and its suspects start again after all the rest.
        """
        suspects = stall.suspects
        is_repeat = shard in self.stalls
        self.stalls[suspects] = str(stall)
        if stall.is_hopeless and suspects.replicas == 1:
            advice = "It used no CPU either. If it was only waiting, raise --wait"
            failure = Failed(f"{stall.problem}. {advice}")
            self._record(suspects.cells[0], suspects.seeds[0], failure, gives_up=True)
            return True

        # The other cells first, then these cells' other seeds, then the replicas that have stalled.
        def turn(each: Shard) -> tuple[bool, bool]:
            return each in self.stalls, not set(each.cells).isdisjoint(shard.cells)

        waiting = list(self._queue)
        restarts = stall.is_hopeless or (not is_repeat and self._is_worth_restarting(shard))
        if restarts:
            if len(shard.cells) == 1:
                self._restarts[shard.cells[0]] += 1
            waiting += _split_around(suspects, shard)
        self._queue.replace(self._still_wanted(sorted(waiting, key=turn)))
        return restarts

    def _is_worth_restarting(self, shard: Shard) -> bool:
        """Returns whether a stalled shard holds other replicas up, and may still be restarted."""
        holds_others_up = shard.replicas > 1 or any(each not in self.stalls for each in self._queue)
        has_tries = len(shard.cells) > 1 or self._restarts[shard.cells[0]] < _MOST_RESTARTS
        waiting_cells = (cell for each in self._queue for cell in each.cells)
        blocks_a_sound_cell = any(not self._restarts[cell] for cell in waiting_cells)
        return holds_others_up and (has_tries or blocks_a_sound_cell)

    def _forget_stalls(self, ended: Shard) -> None:
        for suspects in list(self.stalls):
            if suspects.seeds[0] in ended.seeds and suspects.cells[0] in ended.cells:
                del self.stalls[suspects]

    def _record(
        self, cell: AnyCell, seed: int, event: Failed | Lost, gives_up: bool = False
    ) -> None:
        """Records a replica as failed, and gives its cell up if told to, or after too many."""
        self._forget_stalls(Shard((cell,), range(seed, seed + 1)))
        fields = event._asdict()
        if isinstance(event, Lost):
            fields["error"] += f", on the last of {_TRIES} tries"
        self._failure_counts[cell] += 1
        most = _MOST_FAILURES if cell in self._succeeded else _MOST_FAILURES_WITH_NO_SUCCESS
        if gives_up or self._failure_counts[cell] >= most:
            fields["ends_cell"] = any(cell in shard.cells for shard in self._queue)
            self._give_up(cell)
        self.failures.append(make_failure(cell, seed, **fields))

    def _give_up(self, cell: AnyCell) -> None:
        self._given_up.add(cell)
        self.stalls = {
            shard: text for shard, text in self.stalls.items() if cell not in shard.cells
        }
        self._queue.replace(self._still_wanted(list(self._queue)))

    def _still_wanted(self, shards: list[Shard]) -> list[Shard]:
        """Returns the shards without the cells that have been given up."""
        wanted = []
        for shard in shards:
            cells = tuple(cell for cell in shard.cells if cell not in self._given_up)
            if cells:
                wanted.append(Shard(cells, shard.seeds))
        return wanted


def _split_around(suspects: Shard, shard: Shard) -> list[Shard]:
    """Returns the shard in pieces: the seeds before and after the suspects, then those, split."""
    before = range(shard.seeds.start, suspects.seeds.start)
    after = range(suspects.seeds.stop, shard.seeds.stop)
    pieces = [Shard(shard.cells, seeds) for seeds in (before, after) if seeds]
    if suspects.replicas > 1:
        return pieces + suspects.split()
    return [*pieces, suspects]
