"""A table's cells, not yet interpreted, with the place that each came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from seedsweep.interface import UserError, count, unknown
from seedsweep_workloads.numerics.arrays import Booleans
from seedsweep_workloads.readers.cells import MISSING, as_text, is_among, printable
from seedsweep_workloads.readers.column_names import name_key
from seedsweep_workloads.readers.formats.contents import Contents


class EncodedText(NamedTuple):
    """A column of text in dictionary encoding, so that each distinct value is examined once."""

    values: pd.Series  # in the order in which they first appear
    codes: NDArray[np.int32]  # each row's index into them

    def rows_where(self, is_chosen: "pd.Series[bool] | Booleans") -> Booleans:
        """Returns which rows have one of the chosen values."""
        chosen = np.asarray(is_chosen, bool)
        return chosen[self.codes] if chosen.any() else np.zeros(len(self.codes), bool)


@dataclass(frozen=True)
class RawTable:
    """The cells of a file of any format. Its methods take a column as an index from 0."""

    file: str  # the name that messages give it
    contents: Contents
    cells: dict[int, pa.ChunkedArray]  # of the columns that were read: text, numbers or times
    rows: int
    line_of: Callable[[int], int]  # from a row's index
    _encoded: dict[int, EncodedText] = field(default_factory=dict, init=False)

    def __str__(self) -> str:
        return f"{self.file}: {count(self.rows, 'row')}, {', '.join(self.contents.notes)}"

    @property
    def names(self) -> list[str]:
        """The name of every column, read or not. It is empty for one that has none."""
        return self.contents.names

    def name(self, column: int) -> str:
        """Returns what messages call the column."""
        return printable(self.names[column]) or f"column {column + 1}"

    def reference(self, column: int) -> str:
        """Returns what a study would write for the column: its name if unique, or its position."""
        name = self.names[column]
        if not name or self.names.count(name) > 1:
            return str(column + 1)
        return name if name.isidentifier() else repr(name)

    def find(self, wanted: str | int, *keys: str | int) -> int:
        """Returns the column with this name, or at this position: from 1, or from −1 at the end.

        `keys` leads to the setting that an error should blame.
        """
        if isinstance(wanted, int):
            return self._at_position(wanted, *keys)
        if not any(self.names):
            raise UserError(f"with no header, write a column's position, not {wanted!r}.", *keys)
        found = [i for i, name in enumerate(self.names) if name == wanted] or self.named([wanted])
        if not found:
            names = map(printable, filter(None, self.names))
            raise UserError(unknown("column", wanted, names), *keys)
        if len(found) > 1:
            raise UserError(
                f"columns {found[0] + 1} and {found[1] + 1} of {self.file} are both called "
                f"{wanted!r}. Write a position, or 'header: false' if that row is data.",
                *keys,
            )
        return found[0]

    def find_all(self, wanted: Sequence[str | int], key: str) -> set[int]:
        """Returns the columns that the study lists under `key`."""
        return {self.find(each, key, index) for index, each in enumerate(wanted)}

    def named(self, names: Sequence[str]) -> list[int]:
        """Returns the columns that have any of these names, in the order of the names."""
        own_keys = [name_key(name) for name in self.names]
        wanted_keys = dict.fromkeys(map(name_key, names))
        return [i for wanted in wanted_keys for i, key in enumerate(own_keys) if key == wanted]

    def text(self, column: int) -> EncodedText:
        """Returns the column as text. It is encoded once, and kept."""
        if column not in self._encoded:
            chunks = self.cells[column].dictionary_encode(null_encoding="encode").chunks
            values = chunks[-1].dictionary
            if values.type != pa.string():
                values = as_text(values)
            codes = pa.concat_arrays([chunk.indices for chunk in chunks])
            self._encoded[column] = EncodedText(values.to_pandas(), codes.to_numpy())
        return self._encoded[column]

    def is_missing(self, column: int, markers: Sequence[str] = MISSING) -> Booleans:
        """Returns which rows have a null, a NaN or one of the markers.

        It is quicker once `text` has encoded the column. It doesn't call that itself, because
        encoding is slow where most values differ, as times do.
        """
        cells = self.cells[column]
        if cells.type != pa.string():
            return np.asarray(cells.is_null(nan_is_null=True))
        if text := self._encoded.get(column):
            return text.rows_where(is_among(text.values, markers))
        return is_among(cells, markers)

    def cell(self, column: int, row: int = 0) -> str:
        """Returns one cell as text."""
        return str(as_text(self.cells[column][row : row + 1])[0])

    def refuse(self, column: int, rows: Booleans, problem: str) -> None:
        """Raises a UserError about the first of the marked rows, if there is one.

        In `problem`, `{cell}` stands for that row's cell.
        """
        if rows.any():
            row = int(rows.argmax())
            place = f"{self.contents.unit} {self.line_of(row)}, column {self.reference(column)}"
            problem = problem.replace("{cell}", repr(self.cell(column, row)[:100]), 1)
            raise UserError(f"{self.file}, {place}: {problem}", "path")

    def discard(self, *columns: int) -> None:
        """Forgets these columns, and frees their memory."""
        for column in columns:
            del self.cells[column]
            self._encoded.pop(column, None)
        pa.default_memory_pool().release_unused()

    def without(self, rows: Booleans, why: str) -> Self:
        """Returns the table without the marked rows. If that is all, the error ends in `why`."""
        if not rows.any():
            return self
        if rows.all():
            raise UserError(f"every row of {self.file} is left out {why}.", "path")
        is_kept = ~rows
        old_line_of = self.line_of  # so that the new table doesn't keep this one's cells alive
        return replace(
            self,
            cells={column: cells.filter(is_kept) for column, cells in self.cells.items()},
            rows=int(is_kept.sum()),
            line_of=lambda row: old_line_of(int(np.flatnonzero(is_kept)[row])),
        )

    def _at_position(self, position: int, *keys: str | int) -> int:
        if not self.contents.has_positions:
            raise UserError(f"the keys of {self.file} have no positions. Write a name.", *keys)
        if not 1 <= abs(position) <= len(self.names):
            raise UserError(
                f"there is no column {position}: {self.file} has columns 1 to "
                f"{len(self.names)}. Put quotes around a name that is a number.",
                *keys,
            )
        return position - 1 if position > 0 else len(self.names) + position
