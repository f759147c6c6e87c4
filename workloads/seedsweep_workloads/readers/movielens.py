"""The files of MovieLens 100K, 1M and 10M, which have no header. Later editions are plain CSV."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from seedsweep.interface import UserError, count
from seedsweep_workloads.readers.opening import Row, plain_name, text_lines, to_cells
from seedsweep_workloads.readers.sheet import Sheet

_GENRES = (
    "unknown Action Adventure Animation Children Comedy Crime Documentary Drama Fantasy Film-Noir "
    "Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)


class _Layout(NamedTuple):
    separator: str
    names: str
    flags: str = ""  # further columns of 0 or 1, which become one called `genres`


_LAYOUTS = {
    "ratings.dat": _Layout("::", "userId movieId rating timestamp"),
    "movies.dat": _Layout("::", "movieId title genres"),
    "u.data": _Layout("\t", "userId movieId rating timestamp"),
    "u.item": _Layout("|", "movieId title release video url", _GENRES),
}


def read_movielens(path: Path) -> Sheet | None:
    """None unless the file has the name and the separator of one of these."""
    if not (layout := _LAYOUTS.get(plain_name(path))):
        return None
    names = layout.names.split() + ["genres"] * bool(layout.flags)
    with text_lines(path, "latin-1") as lines:
        line = next(lines, "")
        first, *rest = line.split(layout.separator)
        if not (first.isdigit() and rest):
            return None
        cells = to_cells(path, _rows(path, chain([line], lines), layout), len(names))
    return Sheet(path, names, cells, layout.separator, notes=["in the MovieLens layout"])


def _rows(path: Path, lines: Iterator[str], layout: _Layout) -> Iterator[Row]:
    named, flags = len(layout.names.split()), layout.flags.split()
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        fields = line.rstrip("\r\n").split(layout.separator)
        if len(fields) != named + len(flags):
            found = f"{path.name}, line {number} has {count(len(fields), 'field')}"
            raise UserError(f"{found}, and needs {named + len(flags)}.", "path")
        genres = [genre for genre, flag in zip(flags, fields[named:], strict=True) if flag == "1"]
        yield number, fields[:named] + [" ".join(genres)] * bool(flags)
