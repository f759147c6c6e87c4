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
from seedsweep_workloads.readers.sheet import Contents, Part, Wanted, bare, chosen, column_of

Record = dict[str, Any]

_SAMPLE_LINES = 50


def read_json_lines(
    file: str, blocks: Iterable[tuple[int, str]], wanted: Wanted | None
) -> Contents:
    """Each key is a column, as it is met.

    PyArrow needs one type for a key, and can't name a line, so Python reads what it refuses.
    """
    names: list[str] = []

    def keys_to_read(records: list[Record]) -> list[str]:
        """With none that is wanted, any one, so that the rows are counted."""
        keys = list(dict.fromkeys(itertools.chain(*records)))
        names.extend([key for key in keys if key not in names])
        return [keys[column] for column in chosen(keys, wanted)] or keys[:1]

    def part(start: int, text: str) -> Part:
        sample = [each for _, each in itertools.islice(_records(file, start, text), _SAMPLE_LINES)]
        columns = _by_arrow(text, sample, keys_to_read(sample), wanted)
        if columns is None:
            records = [record for _, record in _records(file, start, text)]
            columns = {
                k: column_of([each.get(k) for each in records]) for k in keys_to_read(records)
            }
        lines = (line for line, _ in _records(file, start, text))
        return {names.index(key): cells for key, cells in columns.items()}, lines

    return Contents(names, itertools.starmap(part, blocks), ["JSON lines"], has_positions=False)


def _by_arrow(
    text: str, sample: list[Record], keys: list[str], wanted: Wanted | None
) -> dict[str, pa.Array] | None:
    """With the sample's types. PyArrow would take some text for dates, and round long numbers."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        unmet = {bare(each) for each in wanted or () if isinstance(each, str)} - {*map(bare, keys)}
        spellings = "|".join("[ _-]*".join(map(re.escape, name)) for name in unmet)
        data = text.encode()
        if unmet and pc.match_substring_regex(data, f'(?i)"(?:{spellings})" *:').as_py():
            return None
        kinds = {key: _kind(pa.array([each.get(key) for each in sample]).type) for key in keys}
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(
                explicit_schema=pa.schema(kinds),
                unexpected_field_behavior="error" if wanted is None else "ignore",
            ),
        )
        return {key: table[key].chunk(0) for key in keys}
    return None


def _kind(found: pa.DataType) -> pa.DataType:
    """Text, where the sample has only nulls or empty lists."""
    if pa.types.is_list(found):
        return pa.list_(_kind(found.value_type))
    if pa.types.is_struct(found):
        raise pa.ArrowInvalid("its keys may differ from line to line")
    return pa.string() if pa.types.is_null(found) else found


def _records(file: str, start: int, text: str) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(io.StringIO(text), start):
        if line.isspace():
            continue
        record, problem = None, "it should hold one {...}"
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            problem = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        except ValueError:
            problem = "a number is too long"
        if not isinstance(record, dict):
            raise UserError(f"{file}, line {number} is not a JSON object: {problem}.", "path")
        yield number, record
