"""The one path from a file of any format, or a frame, to its cells."""

import itertools
import re
from collections.abc import Collection

import pyarrow as pa

from seedsweep.interface import UserError
from seedsweep_workloads.readers.cells import as_text
from seedsweep_workloads.readers.column_names import Wanted, wanted_columns
from seedsweep_workloads.readers.formats.arff import read_arff
from seedsweep_workloads.readers.formats.contents import Contents
from seedsweep_workloads.readers.formats.delimited import read_delimited
from seedsweep_workloads.readers.formats.json_lines import read_json_lines
from seedsweep_workloads.readers.formats.libsvm import read_libsvm
from seedsweep_workloads.readers.formats.movielens import is_movielens, read_movielens
from seedsweep_workloads.readers.formats.parquet import read_parquet
from seedsweep_workloads.readers.formats.workbook import read_workbook
from seedsweep_workloads.readers.opening import WORKBOOK_SUFFIXES, OpenFile, opened
from seedsweep_workloads.readers.options import TableFile
from seedsweep_workloads.readers.raw_table import RawTable

# Both count only the columns that a study uses.
MAX_CELLS = 300_000_000
MAX_HELD_BYTES = 4_000_000_000

# How each format of text starts.
_COMMENTS = r"\s*(?:[%#].*\n\s*)*+"
_ARFF = re.compile(f"{_COMMENTS}@relation\\s", re.IGNORECASE)
_LABEL = r"(?:[-+]?[\d.]+(?:e[-+]?\d+)?(?:,\d+)*|\w+)"
_PAIRS = r"(?! \d\d:\d\d\n)(?:[ \t]+(?:qid|\d+):[-+.\w]+)+"  # and not a time of day
_LIBSVM = re.compile(rf"{_COMMENTS}(?:{_LABEL}\s*\n)*+{_LABEL}{_PAIRS}\s*[#\n]")
_JSON = re.compile(r'\s*{\s*"')


def read_raw_table(
    options: TableFile, known_names: Collection[str], wanted: Wanted | None = None
) -> RawTable:
    """Reads the `wanted` columns of a table, or else all of them.

    A header below a title is recognised by having one of the `known_names`.
    """

    def line_of(row: int) -> int:
        """Finds a row's line by reading the file again, since only an error needs it."""
        with opened(options.path, options.encoding) as file:
            for batch in _read_format(file, options, known_names, wanted).batches:
                if row < batch.size:
                    return next(itertools.islice(batch.lines, row, None))
                row -= batch.size
        raise UserError(f"{options.path.name} keeps changing. Use a copy.", "path")

    with opened(options.path, options.encoding) as file:
        contents = _read_format(file, options, known_names, wanted)
        columns, rows = _collect(file, contents, wanted)
    if not rows:
        raise UserError(f"{file.name} has no rows of data.", "path")
    return RawTable(file.name, contents._replace(batches=iter(())), columns, rows, line_of)


def _read_format(
    file: OpenFile, options: TableFile, known_names: Collection[str], wanted: Wanted | None
) -> Contents:
    """Recognises the format by the file's name or its start, and calls that format's reader."""
    if file.inner_name.endswith((".parquet", ".pq")) or file.head.startswith(b"PAR1\x15"):
        return read_parquet(file, wanted)
    if file.inner_name.endswith(WORKBOOK_SUFFIXES):
        return read_workbook(file, options, known_names)
    if is_movielens(file):
        return read_movielens(file, options.encoding)

    rest = file.blocks(options.encoding or "utf-8")
    _, top = next(rest, (1, ""))
    top = top.removeprefix("\ufeff")
    blocks = itertools.chain([(1, top)], rest)
    if file.inner_name.endswith((".jsonl", ".ndjson", ".json")) or _JSON.match(top):
        return read_json_lines(file.name, blocks, wanted)
    if _ARFF.match(top):
        return read_arff(file.name, top, rest)
    if _LIBSVM.match(top) and options.separator in (None, " "):
        return read_libsvm(file, blocks, MAX_CELLS)
    return read_delimited(file.name, top, rest, options, known_names)


def _collect(
    file: OpenFile, contents: Contents, wanted: Wanted | None
) -> tuple[dict[int, pa.ChunkedArray], int]:
    """Reads every batch, within the limits. Returns the wanted columns and the number of rows."""
    batches = []
    rows = held_bytes = 0
    for batch in contents.batches:
        kept = {
            column: _typed_or_text(batch.columns[column])
            for column in wanted_columns(contents.names, wanted)
            if column in batch.columns
        }
        batches.append((batch.size, kept))
        rows += batch.size
        held_bytes += sum(cells.nbytes for cells in kept.values())
        share = rows / contents.rows if contents.rows else file.share_read
        file.require_within(rows * len(kept), MAX_CELLS, "cells in use", share)
        file.require_within(held_bytes, MAX_HELD_BYTES, "bytes in the columns in use", share)

    columns = {}
    for column in sorted({column for _, kept in batches for column in kept}):
        chunks = [kept[column] if column in kept else pa.nulls(size) for size, kept in batches]
        columns[column] = _joined(chunks)
    return columns, rows


def _typed_or_text(cells: pa.Array) -> pa.Array:
    """Leaves numbers, times and nulls as they are, and turns any other type into text."""
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_timestamp, pa.types.is_null
    return cells if any(test(cells.type) for test in tests) else as_text(cells)


def _joined(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """Returns the chunks as one column. It is text if their types differ, as a JSON key's may."""
    types = {chunk.type for chunk in chunks} - {pa.null()}
    if len(types) == 1 and types != {pa.string()}:
        (common,) = types
        return pa.chunked_array([chunk.cast(common) for chunk in chunks])
    return pa.chunked_array([c if c.type == pa.string() else as_text(c) for c in chunks])
