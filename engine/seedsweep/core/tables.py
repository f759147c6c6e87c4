"""The tables of an output folder, and rows on their way into them."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from seedsweep.core.cells import Cell

REPLICAS, CURVES, STEPS, ROWS, GROUPS = "replicas", "curves", "steps", "rows", "groups"
TABLES = (REPLICAS, CURVES, STEPS, ROWS, GROUPS)


class Rows(NamedTuple):
    """Some of a cell's output. The engine adds the columns that name each row's replica.

    The engine gives a meaning to these tables:

    replicas  One row a replica, and one column a metric. Every workload writes it, last.
    curves    What the workload's `Curve`s are drawn from. A replica's rows come in one batch.
    steps     Every decision, for a cell that `logs_steps`.
    groups    Where every seed tests the same users: the scores again, for each `group` of them.
              The groups are weighted so that their plain mean is the score.
    """

    table: str
    cell: Cell
    seeds: int | NDArray[np.int64]  # the seed of all the rows, or of each
    batch: pa.RecordBatch

    @classmethod
    def of_replica(cls, cell: Cell, seed: int, metrics: Mapping[str, float | None]) -> Self:
        """Makes one replica's row of the `replicas` table."""
        columns = {
            name: pa.array([None if value is None else float(value)], pa.float64())
            for name, value in metrics.items()
        }
        return cls(REPLICAS, cell, seed, pa.record_batch(columns))


class Chunk(NamedTuple):
    """The next bytes of a shard's Parquet file for one table."""

    table: str
    data: bytes
