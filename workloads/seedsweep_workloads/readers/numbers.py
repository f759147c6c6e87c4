"""Telling numbers from text, however they are written, and never guessing between two values."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.readers.cells import PLACEHOLDERS, is_among
from seedsweep_workloads.readers.raw_table import RawTable

_THOUSANDS_MARKS = {".": ",", ",": "."}  # by the decimal mark that each goes with
_SPACES_AND_APOSTROPHES = " \u00a0\u202f'\u2019"  # thousands marks that go with either
_SAMPLE_ROWS = 1_000
# However many rows have words, a column is of numbers if its distinct values are mostly so.
_MANY_NUMBERS = 10
_FEW_WORDS = 3

_Readings = dict[str, Floats]
"""A column's values under each decimal mark that fits all its cells. Empty if it is text."""


class Numbers(NamedTuple):
    """A column of numbers."""

    values: Floats  # NaN where the cell is missing
    decimal_mark: str  # empty when it makes no difference


def read_numbers(
    table: RawTable, columns: Collection[int], decimal: str | None, advice: str = "Correct it."
) -> dict[int, Numbers]:
    """Returns those of the columns that hold numbers.

    Stray text in such a column is an error, whose message ends in `advice`.
    """
    marks = [decimal] if decimal else list(_THOUSANDS_MARKS)
    found = {}
    for column in columns:
        cells = table.cells[column]
        if readings := _read_plain(cells, marks) or _read_formatted(table, column, marks, advice):
            found[column] = readings
    # A value such as 1,234 can be read in two ways. The file's other columns may settle which.
    proven = {mark for readings in found.values() if len(readings) == 1 for mark in readings}
    return {column: _choose(table, column, readings, proven) for column, readings in found.items()}


def _read_plain(cells: pa.ChunkedArray, marks: list[str]) -> _Readings:
    """Reads numbers with Arrow's own cast, which is far quicker than `_read_formatted`.

    The result is empty unless they are written plainly, with no doubt about the decimal mark.
    """
    if pa.types.is_timestamp(cells.type):
        return {}
    mark = None
    try:
        if cells.type == pa.string():
            sample = cells[:_SAMPLE_ROWS]
            mark = _evident_mark(sample, marks)
            placeholders = sample.filter(is_among(sample, PLACEHOLDERS)).unique()
            if len(placeholders):
                cells = pc.if_else(pc.is_in(cells, placeholders), None, cells)
            if mark == ",":  # a thousands point must then fail the cast
                cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
            cells[:_SAMPLE_ROWS].cast(pa.float64())  # text fails here, and quickly
            if not mark and pc.any(pc.match_substring(cells, ".")).as_py():
                return {}
        values = cells.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return {}
    if np.isinf(values).any() or np.isnan(values).all():
        return {}
    return dict.fromkeys([mark] if mark else _THOUSANDS_MARKS, values)


def _evident_mark(sample: pa.ChunkedArray, marks: list[str]) -> str | None:
    """Returns the decimal mark if a number shows it, as 0.5 does and 1.234 doesn't."""
    for mark in reversed(marks):
        no_thousands = rf"^[+-]?(0\d*\{mark}\d+|\d{{4,}}\{mark}\d+|\d*\{mark}(\d\d?|\d{{4,}}))$"
        if pc.any(pc.match_substring_regex(sample, no_thousands)).as_py():
            return mark
    return None


def _read_formatted(table: RawTable, column: int, marks: list[str], advice: str) -> _Readings:
    """Reads numbers that may have thousands marks and signs, one distinct value at a time."""
    text = table.text(column)
    is_present = ~is_among(text.values, PLACEHOLDERS)
    parsed = {mark: _parse(text.values, mark) for mark in marks}
    failed = {mark: is_present & ~np.isfinite(values) for mark, values in parsed.items()}

    # The column is judged under the mark that fails on the fewest rows.
    rows_by_value = np.bincount(text.codes)
    is_word = min(failed.values(), key=lambda is_failure: rows_by_value[is_failure].sum())
    is_number = is_present & ~is_word
    number_rows = rows_by_value[is_number].sum()
    most_rows_are_numbers = number_rows > rows_by_value[is_word].sum()
    most_values_are_numbers = is_number.sum() > _MANY_NUMBERS and is_word.sum() <= _FEW_WORDS
    if not (most_rows_are_numbers or most_values_are_numbers):
        return {}
    problem = f"{{cell}} is not a number like the {number_rows:,} others in this column."
    table.refuse(column, text.rows_where(is_word), f"{problem} {advice}")
    return {mark: values[text.codes] for mark, values in parsed.items() if not failed[mark].any()}


def _parse(texts: pd.Series, mark: str) -> Floats:
    """Returns each text's number under this decimal mark, or NaN if it is none.

    A currency or percent sign is allowed if most texts have it, and is then required.
    """
    texts = texts.str.replace("\u2212", "-")
    texts = texts.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # accountants write −5 as (5)
    present = (~is_among(texts, PLACEHOLDERS)).sum()
    for sign in "$€£¥₹₩₽%":
        has_sign = texts.str.contains(sign, regex=False)
        if 2 * has_sign.sum() > present:
            stripped = texts.str.replace(f"[ \u00a0]?[{sign}][ \u00a0]?", "", n=1, regex=True)
            texts = stripped.where(has_sign, "")
    point = re.escape(mark)
    thousands = f"[{_THOUSANDS_MARKS[mark]}{_SPACES_AND_APOSTROPHES}]"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+)"
    valid = texts.str.fullmatch(f"[+-]?({whole}({point}[0-9]*)?|{point}[0-9]+)([eE][+-]?[0-9]+)?")
    plain = texts.where(valid, "nan").str.replace(thousands, "", regex=True).str.replace(mark, ".")
    return np.asarray(plain.astype("float64"), np.float64)


def _choose(table: RawTable, column: int, readings: _Readings, proven: set[str]) -> Numbers:
    """Returns the one right reading, or raises if it is in doubt.

    `proven` has the decimal marks that the table's columns are known to use.
    """
    if len(readings) == 1:
        ((mark, values),) = readings.items()
        return Numbers(values, mark)
    by_point, by_comma = readings["."], readings[","]
    if by_point is by_comma or np.array_equal(by_point, by_comma, equal_nan=True):
        return Numbers(by_point, "")
    # In a format with typed cells, a number among text has a point, whatever the text has.
    separator = table.contents.separator
    if len(proven) == 1 and (separator or proven == {"."}):
        (mark,) = proven
        return Numbers(readings[mark], mark)
    # With no comma in any number, a point is a decimal mark, unless semicolons hint otherwise.
    if proven or separator == ";" or table.text(column).values.str.contains(",").any():
        table.refuse(
            column,
            np.nan_to_num(by_point) != np.nan_to_num(by_comma),
            "{cell} could have a decimal mark or a thousands mark. Add decimal: '.' or "
            "decimal: ',' to say which the file uses.",
        )
    return Numbers(by_point, ".")
