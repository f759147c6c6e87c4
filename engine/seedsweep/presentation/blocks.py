"""Tables and notes as plain text, before they are given a format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class TableItem(NamedTuple):
    """What a table shows in one column of one row."""

    text: str
    is_best: bool = False  # whether it is marked as a result that may be the best


Row = list[TableItem]


@dataclass
class TextTable:
    """A table whose numbers have already been written out."""

    title: str
    subtitle: str
    headings: list[str]
    numeric: set[int]  # the indices of the columns that are aligned to the right
    rows: list[Row]
    references: list[Row] = field(default_factory=list)  # more rows, set apart below the others


class Note(NamedTuple):
    """A remark that goes with the tables."""

    text: str
    is_warning: bool = False


Block = TextTable | Note


def text_row(texts: Iterable[str]) -> Row:
    """Returns a row with no marks."""
    return [TableItem(text) for text in texts]
