"""The files of MovieLens 100K, 1M and 10M, which have no header. Later editions are plain CSV."""

import re
from collections.abc import Iterable, Iterator

import pyarrow.compute as pc

from seedsweep.interface import UserError
from seedsweep_workloads.readers.formats.contents import Contents, RowBatch
from seedsweep_workloads.readers.formats.row_parser import RowParser
from seedsweep_workloads.readers.opening import OpenFile, TextBlock

# Where `genres` is last in `u.item`, there is a column of 0 or 1 for each of these.
_GENRES = (
    "unknown Action Adventure Animation Children Comedy Crime Documentary Drama Fantasy Film-Noir "
    "Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
# By a file's name, its separator and its columns.
_LAYOUTS = {
    "ratings.dat": ("::", "userId movieId rating timestamp"),
    "movies.dat": ("::", "movieId title genres"),
    "u.data": ("\t", "userId movieId rating timestamp"),
    "u.item": ("|", "movieId title release video url genres"),
}
_UTF_8 = re.compile("[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")  # as Latin-1 shows it


def is_movielens(file: OpenFile) -> bool:
    """Returns whether the file has one of MovieLens's names, and starts as that file does."""
    if file.inner_name not in _LAYOUTS:
        return False
    separator, _ = _LAYOUTS[file.inner_name]
    return bool(re.match(rb"\d+" + re.escape(separator).encode(), file.head))


def read_movielens(file: OpenFile, encoding: str | None) -> Contents:
    """Reads one of MovieLens's files, with the names that later editions give its columns."""
    separator, columns = _LAYOUTS[file.inner_name]
    names = columns.split()
    blocks = file.blocks(encoding or "latin-1")
    if not encoding and separator == "::":
        blocks = _refusing_utf_8(file.name, blocks)
    has_flags = file.inner_name == "u.item"
    width = len(names) - 1 + len(_GENRES.split()) if has_flags else len(names)
    batches = RowParser(file.name, separator, width, width, "MovieLens's layout").batches(blocks)
    if has_flags:
        batches = (_with_genres_as_text(batch, names.index("genres")) for batch in batches)
    return Contents(names, batches, ["in the MovieLens layout"])


def _refusing_utf_8(file: str, blocks: Iterable[TextBlock]) -> Iterator[TextBlock]:
    """Yields blocks that were decoded as Latin-1, and raises if one seems to be UTF-8."""
    for line, text in blocks:
        if found := _UTF_8.search(text):
            raise UserError(
                f"{file} has {found[0]!r} when it is read as Latin-1, as MovieLens 1M is. "
                "For MovieLens 10M, add 'encoding: utf-8'.",
                "path",
            )
        yield line, text


def _with_genres_as_text(batch: RowBatch, first_flag: int) -> RowBatch:
    """Replaces the columns of flags with one that has the names of each film's genres."""
    if not batch.columns:
        return batch
    columns = dict(batch.columns)
    words = [
        pc.if_else(pc.equal(columns.pop(column), "1"), f"{genre} ", "")
        for column, genre in enumerate(_GENRES.split(), first_flag)
    ]
    columns[first_flag] = pc.binary_join_element_wise(*words, "")
    return RowBatch(columns, batch.lines)
