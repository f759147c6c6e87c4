"""The files of MovieLens 100K, 1M and 10M, which have no header. Later editions are plain CSV."""

import itertools
import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from seedsweep.interface import UserError
from seedsweep_workloads.readers.formats.delimited import Parser
from seedsweep_workloads.readers.opening import Source
from seedsweep_workloads.readers.sheet import Contents, Part

_GENRES = (
    "unknown Action Adventure Animation Children Comedy Crime Documentary Drama Fantasy Film-Noir "
    "Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
_UTF_8 = re.compile("[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")  # as Latin-1 shows it
# By a file's name, its separator and its columns.
_MOVIELENS = {
    "ratings.dat": ("::", "userId movieId rating timestamp"),
    "movies.dat": ("::", "movieId title genres"),
    "u.data": ("\t", "userId movieId rating timestamp"),
    "u.item": ("|", f"movieId title release video url {_GENRES}"),
}


def is_movielens(source: Source) -> bool:
    separator, _ = _MOVIELENS.get(source.inner_name, ("", ""))
    return bool(separator and re.match(rb"\d+" + re.escape(separator).encode(), source.head))


def read_movielens(source: Source, encoding: str | None) -> Contents:
    separator, columns = _MOVIELENS[source.inner_name]
    names, flags = columns.split(), _GENRES.split() if source.inner_name == "u.item" else []
    parser = Parser(source.name, separator, len(names), len(names), "MovieLens's layout")
    kept = len(names) - len(flags)

    def checked(line: int, text: str) -> tuple[int, str]:
        if not encoding and separator == "::" and (found := _UTF_8.search(text)):
            raise UserError(
                f"{source.name} has {found[0]!r} when it is read as Latin-1, as MovieLens 1M is. "
                "For MovieLens 10M, add 'encoding: utf-8'.",
                "path",
            )
        return line, text

    def with_genres(cells: dict[int, pa.Array], lines: Iterable[int]) -> Part:
        if not (flags and cells):
            return cells, lines
        each = [
            pc.if_else(pc.equal(cells.pop(i), "1"), f"{f} ", "") for i, f in enumerate(flags, kept)
        ]
        return cells | {kept: pc.binary_join_element_wise(*each, "")}, lines

    blocks = itertools.starmap(checked, source.blocks(encoding or "latin-1"))
    parts = itertools.starmap(with_genres, parser.parts(blocks))
    return Contents(
        [*names[:kept], "genres"] if flags else names, parts, ["in the MovieLens layout"]
    )
