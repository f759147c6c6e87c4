"""A table's cells, not yet interpreted, with the place that each came from."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from seedsweep.interface import UserError, count, unknown
from seedsweep_workloads.numerics.arrays import Booleans

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "\\n")
# Among numbers and ids these stand for a missing one too. Any of them could be a real label.
PLACEHOLDERS = (
    *MISSING,
    "none",
    "nil",
    "missing",
    "<na>",
    ".",
    "..",
    "-",
    "--",
    "\u2013",
    "\u2014",
)
RECBOLE_TYPE = re.compile(":(token|float)(_seq)?$")

_EXACT = 1e15  # a spreadsheet keeps 15 digits
_TEXTS = pa.string(), pa.large_string(), pa.string_view(), pa.null()
_NUMBERS = {int, float, type(None)}

Part = tuple[dict[int, pa.Array], Iterable[int]]
"""Some rows, by column, and their lines. Those are worked out only if they are asked for."""

Wanted = Collection[str | int]  # names of columns, and positions


class Contents(NamedTuple):
    """What each format's reader gives."""

    names: list[str]  # empty for a column that has none
    parts: Iterator[Part]
    notes: list[str]
    unit: str = "line"
    categorical: frozenset[int] = frozenset()  # columns that the file itself marks so
    separator: str = ""
    may_lack_header: bool = False
    has_positions: bool = True
    rows: int | None = None  # if that is known at the start


class Text(NamedTuple):
    values: pd.Series  # each once, as they first appear
    codes: NDArray[np.int32]  # each row's index into them

    def where(self, is_chosen: "pd.Series[bool] | Booleans") -> Booleans:
        """The rows that have one of the chosen values."""
        chosen = np.asarray(is_chosen, bool)
        return chosen[self.codes] if chosen.any() else np.zeros(len(self.codes), bool)


def is_among(texts: pd.Series, marks: Collection[str]) -> Booleans:
    """In any letter case."""
    return texts.str.lower().isin(marks).to_numpy()


def normalised(text: str) -> str:
    """Text without the differences that people can't see: spacing, and how accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def bare(name: str) -> str:
    """Equal for `user_id`, `userId`, `User ID` and RecBole's `user_id:token`."""
    return re.sub("[ _-]", "", RECBOLE_TYPE.sub("", normalised(name).casefold()))


def chosen(names: Sequence[str], wanted: Wanted | None) -> list[int]:
    keys = {bare(each) if isinstance(each, str) else each for each in wanted or ()}
    return [
        i
        for i, name in enumerate(names)
        if wanted is None or keys & {bare(name), i + 1, i - len(names)}
    ]


def visible(text: str) -> str:
    """Text that is safe to print: line breaks and terminal codes are written as escapes."""
    return text if text.isprintable() else repr(text)


def as_text(cells: pa.Array) -> pa.Array:
    """Whole numbers get no decimal point, a list's items a line each, and a null is empty."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float32()) if cells.type == pa.float16() else cells
        is_whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), _EXACT))
        whole = pc.if_else(is_whole, cells, None).cast(pa.int64())
        cells = pc.coalesce(whole.cast(pa.string()), cells.cast(pa.string()))
    elif pa.types.is_boolean(cells.type):
        cells = pc.if_else(cells, "True", "False")
    elif cells.type == pa.list_(pa.string()) and not pc.list_flatten(cells).null_count:
        cells = pc.binary_join(cells, "\n")
    elif not (cells.type in _TEXTS or pa.types.is_integer(cells.type)):
        cells = pa.array(map(spelt, cells.to_pylist()), pa.string())
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")


def spelt(value: object) -> str:
    """As `as_text`, for one value of any type."""
    if isinstance(value, list | tuple | dict):
        return "\n".join(map(spelt, value.values() if isinstance(value, dict) else value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and abs(value) >= _EXACT:
        return np.format_float_scientific(value)
    # JSON can spell half of a character.
    text = "" if value is None else str(value).encode(errors="replace").decode()
    return text.removesuffix(".0") if isinstance(value, float) else text


def column_of(values: Sequence[object]) -> pa.Array:
    """Numbers stay numbers, unless there is text among them."""
    present = [None if each == "" else each for each in values]
    if set(map(type, present)) <= _NUMBERS:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(present)
    return pa.array(map(spelt, values), pa.string())


@dataclass(frozen=True)
class Sheet:
    file: str
    contents: Contents
    cells: dict[int, pa.ChunkedArray]  # of the columns that were read: text, numbers or times
    rows: int
    locate: Callable[[int], int]  # a row's line
    _texts: dict[int, Text] = field(default_factory=dict, init=False)

    @property
    def names(self) -> list[str]:
        return self.contents.names

    def __str__(self) -> str:
        return f"{self.file}: {count(self.rows, 'row')}, {', '.join(self.contents.notes)}"

    def name(self, column: int) -> str:
        return visible(self.names[column]) or f"column {column + 1}"

    def written(self, column: int) -> str:
        """How a study refers to the column."""
        name = self.names[column]
        if not name or self.names.count(name) > 1:
            return str(column + 1)
        return name if name.isidentifier() else repr(name)

    def find(self, wanted: str | int, *keys: str | int) -> int:
        """A column by its name, or by its position from 1, or from −1 at the end."""
        if isinstance(wanted, int):
            if not self.contents.has_positions:
                raise UserError(f"the keys of {self.file} have no positions. Write a name.", *keys)
            if not 1 <= abs(wanted) <= len(self.names):
                raise UserError(
                    f"there is no column {wanted}: {self.file} has columns 1 to "
                    f"{len(self.names)}. Put quotes around a name that is a number.",
                    *keys,
                )
            return wanted - 1 if wanted > 0 else len(self.names) + wanted
        if not any(self.names):
            raise UserError(f"with no header, write a column's position, not {wanted!r}.", *keys)
        found = [i for i, name in enumerate(self.names) if name == wanted] or self.named([wanted])
        if not found:
            names = map(visible, filter(None, self.names))
            raise UserError(unknown("column", wanted, names), *keys)
        if len(found) > 1:
            raise UserError(
                f"columns {found[0] + 1} and {found[1] + 1} of {self.file} are both called "
                f"{wanted!r}. Write a position, or 'header: false' if that row is data.",
                *keys,
            )
        return found[0]

    def named(self, names: Sequence[str]) -> list[int]:
        """The columns that have any of these names, in the order of the names."""
        keys, wanted = [*map(bare, self.names)], dict.fromkeys(map(bare, names))
        return [i for name in wanted for i, key in enumerate(keys) if key == name]

    def text(self, column: int) -> Text:
        if column not in self._texts:
            cells = self.cells[column].dictionary_encode(null_encoding="encode")
            values, codes = cells.chunks[-1].dictionary, [part.indices for part in cells.chunks]
            texts = (values if values.type == pa.string() else as_text(values)).to_pandas()
            self._texts[column] = Text(texts, pa.concat_arrays(codes).to_numpy())
        return self._texts[column]

    def is_missing(self, column: int, marks: Collection[str] = MISSING) -> Booleans:
        text = self.text(column)
        return text.where(is_among(text.values, marks))

    def cell(self, column: int, row: int = 0) -> str:
        return str(as_text(self.cells[column][row : row + 1])[0])

    def refuse(self, column: int, rows: Booleans, problem: str) -> None:
        """Raises about the first of the rows, if there is one. `{cell}` stands for its text."""
        if rows.any():
            row = int(rows.argmax())
            place = f"{self.contents.unit} {self.locate(row)}, column {self.written(column)}"
            problem = problem.replace("{cell}", repr(self.cell(column, row)[:100]), 1)
            raise UserError(f"{self.file}, {place}: {problem}", "path")

    def discard(self, *columns: int) -> None:
        """Frees their memory."""
        for column in columns:
            del self.cells[column]
            self._texts.pop(column, None)
        pa.default_memory_pool().release_unused()

    def without(self, rows: Booleans, why: str) -> Self:
        if not rows.any():
            return self
        if rows.all():
            raise UserError(f"every row of {self.file} is left out {why}.", "path")
        kept, locate = ~rows, self.locate
        cells = {column: values.filter(kept) for column, values in self.cells.items()}
        return replace(
            self,
            cells=cells,
            rows=int(kept.sum()),
            locate=lambda row: locate(int(np.flatnonzero(kept)[row])),
        )
