"""The tables of an output folder, and rows on their way into them."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from seedsweep.core.cells import AnyCell

REPLICAS = "replicas"
CURVES = "curves"
STEPS = "steps"
GROUPS = "groups"
ROWS = "rows"  # what `seedsweep generate` writes

# Lower case only, because some disks take `Steps` and `steps` for one folder.
_TABLE_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
_OTHER_FOLDERS = ("superseded", "damaged", "tuning")


class Rows(NamedTuple):
    """Some of a cell's output. The engine adds the columns that name each row's replica.

    A table may have any name that `is_table_name`. Each is stored in a folder of that name, and
    resumed and checked with the others. The engine gives a meaning to these:

    replicas  One row a replica, and one column a metric. Every workload writes it, last.
    curves    What the workload's `Curve`s are drawn from. A replica's rows come in one batch.
    steps     Every decision, for a cell that `logs_steps`.
    groups    Where every seed tests the same users: the scores again, for each `group` of them.
              The groups are weighted so that their plain mean is the score.
    """

    table: str
    cell: AnyCell
    seeds: int | NDArray[np.int64]  # the seed of all the rows, or of each
    batch: pa.RecordBatch

    @classmethod
    def of_replica(cls, cell: AnyCell, seed: int, metrics: Mapping[str, float | None]) -> Self:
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


def is_table_name(name: str) -> bool:
    """Returns whether the name is safe for a folder, and has no other use in an output folder."""
    return bool(_TABLE_NAME.fullmatch(name)) and name not in _OTHER_FOLDERS


def require_table_name(name: str) -> None:
    """Raises a ValueError, which states the rule, unless a table may have this name."""
    if not is_table_name(name):
        raise ValueError(
            f"a table can't be called {name!r}. Start with a lower-case letter, go on with those, "
            f"digits, '_' or '-' up to 64 characters, and avoid {', '.join(_OTHER_FOLDERS)}."
        )
