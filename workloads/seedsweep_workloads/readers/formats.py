"""Parquet, workbooks, ARFF, libsvm, and the files of the older MovieLens editions."""

import io
import itertools
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from seedsweep.interface import UserError, listing, unknown
from seedsweep_workloads.readers.delimited import Parser
from seedsweep_workloads.readers.layout import Row, filled, find_table, is_header
from seedsweep_workloads.readers.opening import MAX_WHOLE_BYTES, Source
from seedsweep_workloads.readers.options import TableFile
from seedsweep_workloads.readers.sheet import Contents, Part, spelt

_ARFF_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*" """.strip()
_GENRES = (
    "unknown Action Adventure Animation Children Comedy Crime Documentary Drama Fantasy Film-Noir "
    "Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
# By a file's name, its separator and its columns.
_MOVIELENS = {
    "ratings.dat": ("::", "userId movieId rating timestamp"),
    "movies.dat": ("::", "movieId title genres"),
    "u.data": ("\t", "userId movieId rating timestamp"),
    "u.item": ("|", f"movieId title release video url {_GENRES}"),
}


def read_parquet(source: Source) -> Contents:
    """An index that pandas saved comes first if it has a name, and is otherwise left out."""
    file = pq.ParquetFile(source.whole(), pre_buffer=False)
    schema, size = file.schema_arrow, file.metadata.num_rows
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    kept = [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    kept.sort(key=lambda i: schema.names[i] not in index)
    counters = [each for each in index if isinstance(each, dict) and each["name"]]

    def parts() -> Iterator[Part]:
        row = 0
        for batch in file.iter_batches(1 + 250_000 // max(1, len(kept))):
            rows, row = range(row, row + len(batch)), row + len(batch)
            counts = [pa.array(c["start"] + c["step"] * each for each in rows) for c in counters]
            yield dict(enumerate([*counts, *map(batch.column, kept)])), (i + 1 for i in rows)

    names = [*(str(each["name"]) for each in counters), *(schema.names[i].strip() for i in kept)]
    kinds = enumerate((schema.types[i] for i in kept), len(counters))
    levels = frozenset(i for i, kind in kinds if pa.types.is_dictionary(kind))
    return Contents(names, parts(), ["typed columns"], "row", levels, rows=size)


def read_workbook(source: Source, file: TableFile, known: Collection[str]) -> Contents:
    data = source.whole()
    unpacked = sum(each.file_size for each in zipfile.ZipFile(data).infolist())
    source.require_within(unpacked, MAX_WHOLE_BYTES, "bytes unpacked")
    data.seek(0)
    sheets: dict[str, list[Row]] = {}
    try:
        book = CalamineWorkbook.from_filelike(data)
        if file.sheet and file.sheet not in book.sheet_names:
            raise UserError(unknown("sheet", file.sheet, book.sheet_names), "sheet")
        for name in [file.sheet] if file.sheet else book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            cells = ([*map(spelt, row)] for row in sheet.to_python())
            rows = enumerate(cells, 1 + (sheet.start or (0, 0))[0])
            sheets[name] = [(number, fields) for number, fields in rows if filled(fields)]
    except CalamineError as error:
        raise OSError(error) from None
    fitting = [
        name for name, rows in sheets.items() if any(is_header(f, known) for _, f in rows[:50])
    ]
    name, *others = fitting or [name for name in sheets if sheets[name]] or sheets
    if others:
        problem = f"{source.name} has the sheets {listing([name, *others])}."
        raise UserError(f"{problem} Choose one, as in 'sheet: {name}'.", "path")
    start, contents = find_table(source.name, sheets[name][:200], file.header, known, "row")
    body = sheets[name][start + (file.header is not False) :]
    columns = map(pa.array, zip(*(fields for _, fields in body), strict=True))
    part = dict(enumerate(columns)), (number for number, _ in body)
    notes = [f"sheet {name!r}", *contents.notes]
    return contents._replace(parts=iter([part]), notes=notes, rows=len(body))


def read_arff(file: str, top: str, rest: Iterable[tuple[int, str]]) -> Contents:
    """Its rows are CSV but for their quoting. SciPy's reader has no text, and goes row by row."""
    if not (marker := re.search(r"^\s*@data\b.*\n", top, re.IGNORECASE | re.MULTILINE)):
        raise UserError(f"{file} starts as ARFF does, but has no @data line.", "path")
    head, body = top[: marker.end()], top[marker.end() :]
    attributes = re.findall(rf"(?im)^\s*@attribute\s+({_ARFF_QUOTED}|[^\s{{]+)\s*(\S)", head)
    if re.search(r"(?m)^\s*{", body):
        raise UserError(f"{file} is sparse ARFF, which can't be read. Save it as dense.", "path")
    special = re.compile(rf"(?m)^[ \t]*%.*|(?<![^,\n])[ \t]*({_ARFF_QUOTED}|\?)[ \t]*(?![^,\n])")
    blocks = (
        (line, special.sub(lambda match: _as_csv(match[1]), text))
        for line, text in itertools.chain([(1 + head.count("\n"), body)], rest)
    )
    parser = Parser(file, ",", len(attributes), len(attributes), "its header")
    nominal = frozenset(i for i, (_, kind) in enumerate(attributes) if kind == "{")
    names = [_unescaped(name) for name, _ in attributes]
    return Contents(names, parser.parts(blocks), ["ARFF"], categorical=nominal)


@lru_cache(maxsize=4096)
def _as_csv(value: str | None) -> str:
    return "" if value in (None, "?") else '"' + _unescaped(str(value)).replace('"', '""') + '"'


def _unescaped(value: str) -> str:
    if value[0] not in "'\"":
        return value
    return re.sub(
        r"\\(.)", lambda m: {"n": "\n", "t": "\t", "r": "\n"}.get(m[1], m[1]), value[1:-1]
    )


def read_libsvm(source: Source, blocks: Iterable[tuple[int, str]], most_cells: int) -> Contents:
    """The column `label`, then `x1` for the index 1, and so on. An index never used has none."""
    import scipy.sparse
    from sklearn.datasets import load_svmlight_file

    matrices, labels, indices = [], [], set[int]()
    for line, text in blocks:
        try:
            matrix, label = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
        except (ValueError, OverflowError) as error:
            problem = f"{source.name} starts as libsvm does, but from line {line} on: {error}"
            raise UserError(problem, "path") from None
        matrices.append(matrix)
        labels.append(pa.array(label))
        indices.update(pc.unique(matrix.indices).to_pylist())
        cells = sum(map(len, labels)) * len(indices)
        source.require_within(cells, most_cells, "cells in use", source.share_read)
    for matrix in matrices:
        matrix.resize(matrix.shape[0], max(indices) + 1)
    dense = scipy.sparse.vstack(matrices, "csr")[:, sorted(indices)].toarray(order="F")
    columns = [pa.concat_arrays(labels), *map(pa.array, dense.T)]
    names = ["label", *(f"x{index}" for index in sorted(indices))]
    return Contents(
        names, iter([(dict(enumerate(columns)), itertools.count(1))]), ["libsvm"], "row"
    )


def is_movielens(source: Source) -> bool:
    """The 100K, 1M and 10M editions have no header. Later ones are plain CSV."""
    separator, _ = _MOVIELENS.get(source.inner_name, ("", ""))
    return bool(separator and re.match(rb"\d+" + re.escape(separator).encode(), source.head))


def read_movielens(source: Source, encoding: str | None) -> Contents:
    separator, columns = _MOVIELENS[source.inner_name]
    names, flags = columns.split(), _GENRES.split() if source.inner_name == "u.item" else []
    parser = Parser(source.name, separator, len(names), len(names), "MovieLens's layout")
    kept = len(names) - len(flags)

    def checked(line: int, text: str) -> tuple[int, str]:
        if not encoding and separator == "::" and (found := re.search("Ã[\x80-\xbf]", text)):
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
