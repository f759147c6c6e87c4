"""The one path from a file of any format, or a frame, to its cells."""

import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import pyarrow as pa

from seedsweep.interface import UserError
from seedsweep_workloads.readers import formats
from seedsweep_workloads.readers.delimited import read_delimited
from seedsweep_workloads.readers.json_lines import read_json_lines
from seedsweep_workloads.readers.opening import Source, opened
from seedsweep_workloads.readers.options import TableFile
from seedsweep_workloads.readers.sheet import Contents, Sheet, as_text, bare

# Both count only the columns that a study uses.
MAX_CELLS = 300_000_000
MAX_HELD_BYTES = 4_000_000_000

_COMMENTS = r"\s*(?:[%#].*\n\s*)*+"
_ARFF = re.compile(f"{_COMMENTS}@relation\\s", re.IGNORECASE)
_LIBSVM = re.compile(
    rf"{_COMMENTS}(?:[-+.\d]+\s*\n)*+[-+.\d]+(?:[ \t]+(?:qid|\d+):[-+.\de]+)+\s*[#\n]", re.I
)


def read_sheet(
    file: TableFile, known: Collection[str], wanted: Collection[str | int] | None = None
) -> Sheet:
    """A header has one of the `known` names. `wanted` has names and positions, or None for all."""
    keys = None if wanted is None else {bare(w) if isinstance(w, str) else w for w in wanted}

    def locate(row: int) -> int:
        with _contents(file, known, wanted) as (_, again):
            for part, lines in again.parts:
                if row < (rows := max(map(len, part.values()), default=0)):
                    return next(itertools.islice(lines, row, None))
                row -= rows
        raise UserError(f"{file.path.name} keeps changing. Use a copy.", "path")

    with _contents(file, known, wanted) as (source, contents):
        names, tables, rows, size = contents.names, [], 0, 0
        for part, _ in contents.parts:
            cells = {
                str(i): cells if _is_number(cells) else as_text(cells)
                for i, cells in part.items()
                if keys is None or keys & {bare(names[i]), i + 1, i - len(names)}
            }
            tables.append(table := pa.table(cells))
            rows, size = rows + max(map(len, part.values()), default=0), size + table.nbytes
            share = rows / contents.rows if contents.rows else source.share_read
            source.require_within(rows * len(cells), MAX_CELLS, "cells in use", share)
            source.require_within(size, MAX_HELD_BYTES, "bytes in the columns in use", share)
    if not rows:
        raise UserError(f"{source.name} has no rows of data.", "path")
    whole = pa.concat_tables(tables, promote_options="default")  # a JSON key may come late
    columns = {
        int(name): column if _is_number(column) else column.fill_null("")
        for name, column in zip(whole.column_names, whole.columns, strict=True)
    }
    return Sheet(source.name, contents._replace(parts=iter(())), columns, rows, locate)


@contextmanager
def _contents(
    file: TableFile, known: Collection[str], wanted: Collection[str | int] | None
) -> Iterator[tuple[Source, Contents]]:
    with opened(file.path, file.encoding) as source:
        if source.inner_name.endswith((".parquet", ".pq")) or source.head.startswith(b"PAR1\x15"):
            yield source, formats.read_parquet(source)
        elif source.inner_name.endswith((".xlsx", ".xlsm")):
            yield source, formats.read_workbook(source, file, known)
        elif formats.is_movielens(source):
            yield source, formats.read_movielens(source, file.encoding)
        else:
            rest = source.blocks(file.encoding or "utf-8")
            top = next(rest, (1, ""))[1].removeprefix("\ufeff")
            blocks = itertools.chain([(1, top)], rest)
            if source.inner_name.endswith((".jsonl", ".ndjson", ".json")) or re.match(
                r'\s*{\s*"', top
            ):
                yield source, read_json_lines(source.name, blocks, wanted)
            elif _ARFF.match(top):
                yield source, formats.read_arff(source.name, top, rest)
            elif _LIBSVM.match(top) and not file.separator:
                yield source, formats.read_libsvm(source, blocks, MAX_CELLS)
            else:
                yield source, read_delimited(source.name, top, rest, file, known)


def _is_number(cells: pa.Array) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))
