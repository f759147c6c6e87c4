"""What the reader of every format returns."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa


class RowBatch(NamedTuple):
    """Some consecutive rows of a table."""

    columns: dict[int, pa.Array]  # by index; one that isn't wanted may be absent
    lines: Iterable[int]  # each row's line in the file, worked out only if an error needs it

    @property
    def size(self) -> int:
        """The number of rows."""
        return max(map(len, self.columns.values()), default=0)


class Contents(NamedTuple):
    """A table that is being read: its rows in batches, and what its format says about it."""

    names: list[str]  # of the columns; empty text for one that has none
    batches: Iterator[RowBatch]
    notes: list[str]  # on how it is read, for the user
    unit: str = "line"  # what messages call a place in the file
    categorical: frozenset[int] = frozenset()  # columns that the file itself marks so
    separator: str = ""
    may_lack_header: bool = False  # the first row was taken for a header, and might be data
    has_positions: bool = True  # false if the columns have no fixed order
    rows: int | None = None  # if their number is known at the start
