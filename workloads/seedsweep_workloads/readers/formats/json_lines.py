"""A file with a JSON object on each line, as the Amazon reviews and their metadata are."""

import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from seedsweep.interface import UserError
from seedsweep_workloads.readers.cells import column_of
from seedsweep_workloads.readers.column_names import Wanted, name_key, wanted_columns
from seedsweep_workloads.readers.formats.contents import Contents, RowBatch
from seedsweep_workloads.readers.opening import TextBlock

Record = dict[str, Any]

_SAMPLE_LINES = 50


def read_json_lines(file: str, blocks: Iterable[TextBlock], wanted: Wanted | None) -> Contents:
    """Reads JSON lines. Each key is a column, and joins the names when it first appears.

    PyArrow needs one type for a key, and can't name a line, so Python reads what it refuses.
    """
    names: list[str] = []

    def keys_to_read(records: list[Record]) -> list[str]:
        """Notes any new keys, and returns the wanted ones, or else one to count the rows by."""
        keys = list(dict.fromkeys(itertools.chain(*records)))
        names.extend([key for key in keys if key not in names])
        return [keys[column] for column in wanted_columns(keys, wanted)] or keys[:1]

    def batch(first_line: int, text: str) -> RowBatch:
        first_records = itertools.islice(_records(file, first_line, text), _SAMPLE_LINES)
        sample = [record for _, record in first_records]
        columns = _parse_with_arrow(text, sample, keys_to_read(sample), wanted)
        if columns is None:
            records = [record for _, record in _records(file, first_line, text)]
            keys = keys_to_read(records)
            columns = {key: column_of([record.get(key) for record in records]) for key in keys}
        lines = (line for line, _ in _records(file, first_line, text))
        return RowBatch({names.index(key): cells for key, cells in columns.items()}, lines)

    return Contents(names, itertools.starmap(batch, blocks), ["JSON lines"], has_positions=False)


def _parse_with_arrow(
    text: str, sample: list[Record], keys: list[str], wanted: Wanted | None
) -> dict[str, pa.Array] | None:
    """Returns the columns of these keys, or None if the sample isn't typical of the text.

    The types are the sample's. Left to itself, PyArrow would take some text for dates, and round
    long numbers.
    """
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        data = text.encode()
        if wanted is not None and _has_other_wanted_key(data, keys, wanted):
            return None
        types = {key: _type_to_read(pa.array([r.get(key) for r in sample]).type) for key in keys}
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(
                explicit_schema=pa.schema(types),
                unexpected_field_behavior="error" if wanted is None else "ignore",
            ),
        )
        return {key: table[key].chunk(0) for key in keys}
    return None


def _has_other_wanted_key(data: bytes, keys: list[str], wanted: Wanted) -> bool:
    """Returns whether the data may have a wanted key, in any spelling, that isn't among `keys`."""
    others = {name_key(each) for each in wanted if isinstance(each, str)} - set(map(name_key, keys))
    if not others:
        return False
    spellings = "|".join("[ _-]*".join(map(re.escape, name)) for name in others)
    return bool(pc.match_substring_regex(data, f'(?i)"(?:{spellings})" *:').as_py())


def _type_to_read(sampled: pa.DataType) -> pa.DataType:
    """Returns the sample's type, with text where it has only nulls or empty lists."""
    if pa.types.is_list(sampled):
        return pa.list_(_type_to_read(sampled.value_type))
    if pa.types.is_struct(sampled):
        raise pa.ArrowInvalid("its keys may differ from line to line")
    return pa.string() if pa.types.is_null(sampled) else sampled


def _records(file: str, first_line: int, text: str) -> Iterator[tuple[int, Record]]:
    """Yields each line's number and its object, as Python's own parser reads it."""
    for number, line in enumerate(io.StringIO(text), first_line):
        if line.isspace():
            continue
        record = None
        problem = "it should hold one {...}"
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            problem = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        except ValueError:
            problem = "a number is too long"
        if not isinstance(record, dict):
            raise UserError(f"{file}, line {number} is not a JSON object: {problem}.", "path")
        yield number, record
