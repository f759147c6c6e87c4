"""Where a table starts, below any title, and what its columns are called."""

import re
from collections.abc import Collection, Sequence

from seedsweep.interface import UserError, count
from seedsweep_workloads.readers.column_names import RECBOLE_TYPE, name_key
from seedsweep_workloads.readers.formats.contents import Contents

Row = tuple[int, list[str]]  # line number, fields


def count_filled(fields: Sequence[str]) -> int:
    """Returns how many of the fields aren't blank."""
    return sum(bool(field.strip()) for field in fields)


def is_header(fields: Sequence[str], known_names: Collection[str]) -> bool:
    """Returns whether the row has two cells or more, one of which is a known name."""
    known_keys = set(map(name_key, known_names))
    return count_filled(fields) > 1 and not known_keys.isdisjoint(map(name_key, fields))


def find_table(
    file: str,
    top: Sequence[Row],
    header: bool | None,
    known_names: Collection[str],
    unit: str = "line",
) -> tuple[int, Contents]:
    """Returns the index in `top` of the table's first row, and its contents with no rows yet."""
    start = _first_row(top, header, known_names)
    if start is None:
        raise UserError(f"{file} holds no table of two or more columns.", "path")
    line, fields = top[start]
    if header is False:
        names = [""] * len(fields)
        notes = ["no header"]
    else:
        names = [field.strip() for field in fields]
        notes = [f"header on {unit} {line}"]
    if start:
        notes.append(f"{count(start, unit)} of title skipped")
    is_recbole = all(map(RECBOLE_TYPE.search, names))
    tokens = frozenset(i for i, name in enumerate(names) if is_recbole and name.endswith(":token"))
    return start, Contents(names, iter(()), notes, unit, tokens, may_lack_header=header is None)


def _first_row(top: Sequence[Row], header: bool | None, known_names: Collection[str]) -> int | None:
    """Finds a row with a known name, below only emptier ones, or else the first with two cells."""
    first = None
    fullest = 0
    for index, (_, fields) in enumerate(top):
        filled = count_filled(fields)
        if filled > fullest and is_header(fields, known_names):
            return index
        # With no header, a row of one cell is data and no title if it starts with no letter.
        is_data = header is False and len(fields) > 1 and not re.search(r"[^\W\d]", fields[0])
        if first is None and (filled > 1 or is_data):
            first = index
        fullest = max(fullest, filled)
    return first
