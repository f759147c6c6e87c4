"""Where a table starts, below any title, and what its columns are called."""

import re
from collections.abc import Collection, Sequence

from seedsweep.interface import UserError, count
from seedsweep_workloads.readers.sheet import RECBOLE_TYPE, Contents, bare

Row = tuple[int, list[str]]  # line number, fields


def filled(fields: Sequence[str]) -> int:
    return sum(bool(field.strip()) for field in fields)


def is_header(fields: Sequence[str], known: Collection[str]) -> bool:
    return filled(fields) > 1 and not set(map(bare, known)).isdisjoint(map(bare, fields))


def find_table(
    file: str, top: Sequence[Row], header: bool | None, known: Collection[str], unit: str = "line"
) -> tuple[int, Contents]:
    """The index of its first row among those at the `top`, and its contents so far.

    That is the row with a known name, if those above are emptier, or else the first of two cells.
    """
    start, fullest = None, 0
    for index, (_, fields) in enumerate(top):
        if filled(fields) > fullest and is_header(fields, known):
            start = index
            break
        is_data = header is False and len(fields) > 1 and not re.search(r"[^\W\d]", fields[0])
        if start is None and (filled(fields) > 1 or is_data):
            start = index
        fullest = max(fullest, filled(fields))
    if start is None:
        raise UserError(f"{file} holds no table of two or more columns.", "path")
    line, first = top[start]
    names = [name.strip() if header is not False else "" for name in first]
    notes = [f"header on {unit} {line}" if header is not False else "no header"]
    if start:
        notes.append(f"{count(start, unit)} of title skipped")
    is_recbole = all(map(RECBOLE_TYPE.search, names))
    tokens = frozenset(i for i, name in enumerate(names) if is_recbole and name.endswith(":token"))
    return start, Contents(names, iter(()), notes, unit, tokens, may_lack_header=header is None)
