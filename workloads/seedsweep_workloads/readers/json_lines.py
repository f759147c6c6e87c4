"""A file with a JSON object on each line, as the Amazon reviews and their metadata are."""

import io
import itertools
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.json

from seedsweep.interface import UserError
from seedsweep_workloads.readers.sheet import Contents, Part, as_text, bare, spelt

_SAMPLE_LINES = 50


def read_json_lines(
    file: str, blocks: Iterable[tuple[int, str]], wanted: Collection[str | int] | None
) -> Contents:
    """Each key is a column, as it is met."""
    names: list[str] = []
    spellings = None if wanted is None else [each for each in wanted if isinstance(each, str)]

    def part(start: int, text: str) -> Part:
        sample = list(itertools.islice(_records(file, start, text), _SAMPLE_LINES))
        columns = _columns(file, start, text, sample, spellings)
        met = dict.fromkeys([*(key for record in sample for key in record), *columns])
        names.extend([key for key in met if key not in names])
        lines = (number for number, _ in _lines(start, text))
        return {names.index(key): as_text(cells) for key, cells in columns.items()}, lines

    return Contents(names, itertools.starmap(part, blocks), ["JSON lines"])


def _columns(
    file: str, start: int, text: str, sample: list[dict[str, Any]], wanted: list[str] | None
) -> dict[str, pa.Array]:
    """PyArrow needs one type for a key, and can't name a line. Python reads what it refuses."""

    def chosen(records: list[dict[str, Any]]) -> list[str]:
        """With the sample's first, if there is no other, so that its rows are counted."""
        keys, like = [*dict.fromkeys(itertools.chain(*records))], {*map(bare, wanted or ())}
        return [key for key in keys if wanted is None or bare(key) in like] or keys[:1]

    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        # Left to itself, PyArrow would take some text for dates, and round long whole numbers.
        keys, data = dict.fromkeys([*chosen(sample), *(wanted or ())]), text.encode()
        kinds = {key: _kind(pa.array([each.get(key) for each in sample]).type) for key in keys}
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(False, len(data) + 1),
            pyarrow.json.ParseOptions(
                pa.schema(kinds), False, "error" if wanted is None else "ignore"
            ),
        )
        present = {key for record in sample for key in record}
        columns = zip(table.column_names, table.columns, strict=True)
        return {k: v.chunk(0) for k, v in columns if k in present or v.null_count < len(v)}
    records = list(_records(file, start, text))
    return {key: pa.array([spelt(each.get(key)) for each in records]) for key in chosen(records)}


def _kind(found: pa.DataType) -> pa.DataType:
    """Text, where the sample has only nulls or empty lists."""
    if pa.types.is_list(found):
        return pa.list_(_kind(found.value_type))
    if pa.types.is_struct(found):
        raise pa.ArrowInvalid("its keys may differ from line to line")
    return pa.string() if pa.types.is_null(found) else found


def _lines(start: int, text: str) -> Iterator[tuple[int, str]]:
    yield from (
        (number, line) for number, line in enumerate(io.StringIO(text), start) if line.strip()
    )


def _records(file: str, start: int, text: str) -> Iterator[dict[str, Any]]:
    for number, line in _lines(start, text):
        record, problem = None, "it should hold one {...}"
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            problem = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        if not isinstance(record, dict):
            raise UserError(f"{file}, line {number} is not a JSON object: {problem}.", "path")
        yield record
