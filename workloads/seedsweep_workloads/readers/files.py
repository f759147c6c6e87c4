"""The one path from a file of any format, or a frame, to its cells."""

import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import pyarrow as pa

from seedsweep.interface import UserError
from seedsweep_workloads.readers.formats.arff import read_arff
from seedsweep_workloads.readers.formats.delimited import read_delimited
from seedsweep_workloads.readers.formats.json_lines import read_json_lines
from seedsweep_workloads.readers.formats.libsvm import read_libsvm
from seedsweep_workloads.readers.formats.movielens import is_movielens, read_movielens
from seedsweep_workloads.readers.formats.parquet import read_parquet
from seedsweep_workloads.readers.formats.workbook import read_workbook
from seedsweep_workloads.readers.opening import Source, opened
from seedsweep_workloads.readers.options import TableFile
from seedsweep_workloads.readers.sheet import Contents, Sheet, Wanted, as_text, chosen

# Both count only the columns that a study uses.
MAX_CELLS = 300_000_000
MAX_HELD_BYTES = 4_000_000_000

_COMMENTS = r"\s*(?:[%#].*\n\s*)*+"
_ARFF = re.compile(f"{_COMMENTS}@relation\\s", re.IGNORECASE)
_LABEL = r"(?:[-+]?[\d.]+(?:e[-+]?\d+)?(?:,\d+)*|\w+)"
_PAIRS = r"(?! \d\d:\d\d\n)(?:[ \t]+(?:qid|\d+):[-+.\w]+)+"  # and not a time of day
_LIBSVM = re.compile(rf"{_COMMENTS}(?:{_LABEL}\s*\n)*+{_LABEL}{_PAIRS}\s*[#\n]")
_JSON = re.compile(r'\s*{\s*"')


def read_sheet(file: TableFile, known: Collection[str], wanted: Wanted | None = None) -> Sheet:
    """A header has one of the `known` names. Only the `wanted` columns are kept, or else all."""

    def locate(row: int) -> int:
        with _contents(file, known, wanted) as (_, again):
            for part, lines in again.parts:
                if row < (rows := _length(part)):
                    return next(itertools.islice(lines, row, None))
                row -= rows
        raise UserError(f"{file.path.name} keeps changing. Use a copy.", "path")

    with _contents(file, known, wanted) as (source, contents):
        parts, rows, size = [], 0, 0
        for part, _ in contents.parts:
            kept = (column for column in chosen(contents.names, wanted) if column in part)
            cells = {c: part[c] if _stays_typed(part[c]) else as_text(part[c]) for c in kept}
            parts.append((length := _length(part), cells))
            rows, size = rows + length, size + sum(each.nbytes for each in cells.values())
            share = rows / contents.rows if contents.rows else source.share_read
            source.require_within(rows * len(cells), MAX_CELLS, "cells in use", share)
            source.require_within(size, MAX_HELD_BYTES, "bytes in the columns in use", share)
    if not rows:
        raise UserError(f"{source.name} has no rows of data.", "path")
    columns = {
        column: _joined(
            [cells[column] if column in cells else pa.nulls(length) for length, cells in parts]
        )
        for column in sorted({column for _, cells in parts for column in cells})
    }
    return Sheet(source.name, contents._replace(parts=iter(())), columns, rows, locate)


@contextmanager
def _contents(
    file: TableFile, known: Collection[str], wanted: Wanted | None
) -> Iterator[tuple[Source, Contents]]:
    with opened(file.path, file.encoding) as source:
        if source.inner_name.endswith((".parquet", ".pq")) or source.head.startswith(b"PAR1\x15"):
            yield source, read_parquet(source, wanted)
        elif source.inner_name.endswith((".xlsx", ".xlsm")):
            yield source, read_workbook(source, file, known)
        elif is_movielens(source):
            yield source, read_movielens(source, file.encoding)
        else:
            rest = source.blocks(file.encoding or "utf-8")
            top = next(rest, (1, ""))[1].removeprefix("\ufeff")
            blocks = itertools.chain([(1, top)], rest)
            if source.inner_name.endswith((".jsonl", ".ndjson", ".json")) or _JSON.match(top):
                yield source, read_json_lines(source.name, blocks, wanted)
            elif _ARFF.match(top):
                yield source, read_arff(source.name, top, rest)
            elif _LIBSVM.match(top) and file.separator in (None, " "):
                yield source, read_libsvm(source, blocks, MAX_CELLS)
            else:
                yield source, read_delimited(source.name, top, rest, file, known)


def _length(part: dict[int, pa.Array]) -> int:
    return max(map(len, part.values()), default=0)


def _stays_typed(cells: pa.Array) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_timestamp, pa.types.is_null
    return any(test(cells.type) for test in tests)


def _joined(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """A JSON key may be absent from some parts, or change its type."""
    kinds = {chunk.type for chunk in chunks} - {pa.null()}
    if len(kinds) == 1 and kinds != {pa.string()}:
        return pa.chunked_array([chunk.cast(*kinds) for chunk in chunks])
    return pa.chunked_array([c if c.type == pa.string() else as_text(c) for c in chunks])
