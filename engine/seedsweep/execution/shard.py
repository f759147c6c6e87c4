"""Running one shard: a plain function that needs neither Ray nor Polars."""

import traceback
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self, cast

import numpy as np

from seedsweep.core import units
from seedsweep.core.cells import CPU, Cell, RowSlice
from seedsweep.core.errors import own_frames, summary_of
from seedsweep.core.shards import Progress, Shard
from seedsweep.core.tables import REPLICAS, ROWS, Chunk, Rows, require_table_name
from seedsweep.core.workloads import Experiment
from seedsweep.storage.parquet import RowStream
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
    own_frames: str = ""  # the part of the traceback that is in the user's code

    @classmethod
    def of(cls, error: BaseException) -> Self:
        """Describes an exception in text, which the driver can read without the user's classes."""
        whole = "".join(traceback.format_exception(error))
        return cls(summary_of(error), whole, own_frames(error))


class Lost(NamedTuple):
    """The shard's worker is gone, and its chunks are void. Another try may well succeed."""

    error: str
    traceback: str = ""


class Unwritable(NamedTuple):
    """The shard's worker couldn't write to the driver's disk. That is no fault of a replica."""

    error: OSError


class Stalled(NamedTuple):
    """The shard is still running, but has made no progress for far longer than its estimate."""

    suspects: Shard  # the replicas that were under way
    seconds: float
    line: str  # of the user's code, if it is known
    is_hopeless: bool  # it has long used no CPU either

    @property
    def problem(self) -> str:
        """What is wrong, in words, without the replica's name."""
        where = f", at {self.line}" if self.line else ""
        return f"made no progress for {units.duration(self.seconds)}{where}"

    def __str__(self) -> str:
        cells = self.suspects.cells
        seeds = self.suspects.seeds
        which = f"seed {seeds[0]}" if len(seeds) == 1 else f"one of seeds {seeds[0]} to {seeds[-1]}"
        return f"{' or '.join(map(str, cells))}, {which}: {self.problem}"


def run_shard(
    experiment: Experiment, shard: Shard, note_finished: Callable[[int], None] = lambda count: None
) -> Iterator[Chunk | Progress]:
    """Runs a shard, and yields its progress and its Parquet files, piece by piece.

    The files are bytes, since a worker may share no disk with the driver. `note_finished` is told
    how many replicas have finished.
    """
    labels = list(shard.cells[0].labels)
    streams: dict[str, RowStream] = {}
    finished = 0
    note_finished(finished)
    for event in _rows_and_progress(experiment, shard):
        if isinstance(event, Progress):
            yield event
            continue
        if event.table == REPLICAS:
            _require_finite(event)
            finished += event.batch.num_rows
            note_finished(finished)
        if event.table not in streams:
            require_table_name(event.table)
            streams[event.table] = RowStream(shard.cells, labels)
        if data := streams[event.table].append(event):
            yield Chunk(event.table, data)
    replicas = streams.pop(REPLICAS)
    for table, stream in streams.items():
        yield Chunk(table, stream.close())
    yield Chunk(REPLICAS, replicas.close(ShardMetadata.of(shard.cells, shard.seeds, streams)))


def _rows_and_progress(experiment: Experiment, shard: Shard) -> Iterator[Rows | Progress]:
    """Hands the shard to what computes it. A slice, or a device's cell, has a shard to itself."""
    first = shard.cells[0]
    if isinstance(first, RowSlice):
        return _generate(experiment, first, shard.seeds)
    if first.device != CPU:
        return registry.device(first.device).run(experiment, first, shard.seeds)
    return experiment.run(cast("tuple[Cell, ...]", shard.cells), shard.seeds)


def _generate(
    experiment: Experiment, row_slice: RowSlice, seeds: range
) -> Iterator[Rows | Progress]:
    """Yields the slice's rows under each seed, and a count of them that marks the seed as done."""
    generator = experiment.row_generators()[row_slice.features]
    count = len(row_slice.rows)
    for seed in seeds:
        for batch in generator.batches(seed, row_slice.rows):
            yield Rows(ROWS, row_slice, seed, batch)
            yield Progress(batch.num_rows / count / len(seeds))
        yield Rows.of_replica(row_slice, seed, {"rows": count})


def _require_finite(rows: Rows) -> None:
    for metric, column in zip(rows.batch.column_names, rows.batch.columns, strict=True):
        values = np.asarray(column.drop_null() if column.null_count else column, np.float64)
        if len(wrong := values[~np.isfinite(values)]):
            raise FloatingPointError(f"the metric {metric!r} is {wrong[0]}")
