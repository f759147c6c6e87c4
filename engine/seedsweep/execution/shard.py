"""Running one shard: a plain function that needs neither Ray nor Polars."""

import math
import traceback
from collections.abc import Callable, Iterator
from typing import NamedTuple

from seedsweep.core import units
from seedsweep.core.cells import CPU
from seedsweep.core.errors import own_frames, summary_of
from seedsweep.core.shards import Progress, Shard
from seedsweep.core.tables import REPLICAS, ROWS, Chunk, Rows
from seedsweep.core.workloads import Experiment
from seedsweep.storage.parquet import LABELS, RowStream
from seedsweep.storage.shard_metadata import ShardMetadata
from seedsweep.studies import registry

# A worker is one core. More threads would compete, and could change the order of sums.
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class Failed(NamedTuple):
    """The shard has raised an error, and its chunks are void."""

    error: str
    traceback: str = ""
    own_frames: str = ""


class Lost(NamedTuple):
    """The shard's worker is gone, and its chunks are void. Another try may well succeed."""

    error: str
    traceback: str = ""


class Stalled(NamedTuple):
    """The shard is still running, but has made no progress for far longer than its estimate."""

    suspects: Shard  # the replicas that were under way
    seconds: float
    line: str  # of the user's code, if it is known
    is_hopeless: bool  # it has long used no CPU either

    @property
    def problem(self) -> str:
        where = f", at {self.line}" if self.line else ""
        return f"made no progress for {units.duration(self.seconds)}{where}"

    def __str__(self) -> str:
        cells, seeds = self.suspects.cells, self.suspects.seeds
        which = f"seed {seeds[0]}" if len(seeds) == 1 else f"one of seeds {seeds[0]} to {seeds[-1]}"
        return f"{' or '.join(map(str, cells))}, {which}: {self.problem}"


def run_shard(
    experiment: Experiment, shard: Shard, note: Callable[[int], None] = lambda finished: None
) -> Iterator[Chunk | Progress]:
    """Yields files as bytes, because a worker may share no disk with the driver.

    `note` is told how many replicas have finished.
    """
    streams: dict[str, RowStream] = {}
    note(finished := 0)
    for event in _events(experiment, shard):
        if isinstance(event, Progress):
            yield event
            continue
        if event.table == REPLICAS:
            _require_finite(event)
            note(finished := finished + event.batch.num_rows)
        if event.table not in streams:
            # A world's own rows belong to no policy.
            labels = LABELS[:2] if event.table == ROWS else LABELS
            streams[event.table] = RowStream(shard.cells, labels)
        if data := streams[event.table].append(event):
            yield Chunk(event.table, data)
    replicas = streams.pop(REPLICAS)
    for table, stream in streams.items():
        yield Chunk(table, stream.close())
    yield Chunk(REPLICAS, replicas.close(ShardMetadata.of(shard.cells, shard.seeds, streams)))


def failure(error: BaseException) -> Failed:
    return Failed(summary_of(error), "".join(traceback.format_exception(error)), own_frames(error))


def _events(experiment: Experiment, shard: Shard) -> Iterator[Rows | Progress]:
    if shard.device == CPU:
        return experiment.run(shard.cells, shard.seeds)
    (cell,) = shard.cells  # a device's cells have their shards to themselves
    return registry.device(shard.device).run(experiment, cell, shard.seeds)


def _require_finite(rows: Rows) -> None:
    for metric, values in rows.batch.to_pydict().items():
        for value in values:
            if value is not None and not math.isfinite(value):
                raise FloatingPointError(f"the metric {metric!r} is {value}")
