"""The tables of an output folder, and rows on their way into them."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from seedsweep.core.cells import Cell

REPLICAS = "replicas"
"""The table that every workload writes: one row a replica, one column a metric."""


GROUPS = "groups"
"""Where every seed tests the same users: a replica's scores again, for each `group` of them.

The groups are the same in every replica, and are weighted so that their plain mean is the score.
"""


CURVES, STEPS, ROWS = "curves", "steps", "rows"


TABLES = (REPLICAS, CURVES, STEPS, ROWS, GROUPS)


class Rows(NamedTuple):
    """Some of one replica's output. The engine adds the columns that name the replica."""

    table: str
    cell: Cell
    seed: int
    batch: pa.RecordBatch


def replica_row(cell: Cell, seed: int, metrics: Mapping[str, float | None]) -> Rows:
    columns = {
        name: pa.array([None if value is None else float(value)], pa.float64())
        for name, value in metrics.items()
    }
    return Rows(REPLICAS, cell, seed, pa.record_batch(columns))


class Chunk(NamedTuple):
    """The next bytes of the shard's Parquet file for one table."""

    table: str
    data: bytes
