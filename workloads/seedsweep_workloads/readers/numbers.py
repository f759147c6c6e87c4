"""Telling numbers from text, however they are written, and never guessing between two values."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seedsweep_workloads.numerics.arrays import Booleans, Floats
from seedsweep_workloads.readers.sheet import PLACEHOLDERS, Sheet, is_among

_PLACEHOLDERS = pa.array(PLACEHOLDERS)
_MARKS = {".": ",", ",": "."}  # each decimal mark, and the thousands mark that goes with it
_GAPS = " \u00a0\u202f'\u2019"  # thousands marks that go with either
_SAMPLE = 1_000
_MANY_NUMBERS, _FEW_WORDS = 10, 3  # different ones


class Numbers(NamedTuple):
    values: Floats  # NaN where the cell is missing
    mark: str  # the decimal mark, or empty when it makes no difference


def read_numbers(
    sheet: Sheet, columns: Collection[int], decimal: str | None, advice: str = "Correct it."
) -> dict[int, Numbers]:
    """The columns of numbers. Other text in one is an error that ends in `advice`."""
    marks = [decimal] if decimal else list(_MARKS)
    readings = {
        column: _plain(sheet.cells[column], marks) or _readings(sheet, column, marks, advice)
        for column in columns
    }
    # A value such as 1,234 can be read in two ways. The file's other columns may settle which.
    evident = {next(iter(options)) for options in readings.values() if len(options) == 1}
    return {c: _settle(sheet, c, options, evident) for c, options in readings.items() if options}


def has_no_number(sheet: Sheet, column: int) -> Booleans:
    """The rows whose cell stands for a missing number."""
    if (cells := sheet.cells[column]).type != pa.string():
        return np.asarray(cells.is_null(nan_is_null=True))
    return np.asarray(pc.is_in(pc.ascii_lower(cells), _PLACEHOLDERS))


def _plain(cells: pa.ChunkedArray, marks: list[str]) -> dict[str, Floats]:
    """As `_readings`, and far quicker. It is empty unless the numbers are written plainly."""
    if pa.types.is_timestamp(cells.type):
        return {}
    mark = None
    try:
        if cells.type == pa.string():
            sample = cells[:_SAMPLE]
            gaps = sample.filter(pc.is_in(pc.ascii_lower(sample), _PLACEHOLDERS)).unique()
            # One such as 0.5, and unlike 1.234, shows which mark the column has.
            for each in marks:
                telling = rf"^[+-]?(0\d*\{each}\d+|\d{{4,}}\{each}\d+|\d*\{each}(\d\d?|\d{{4,}}))$"
                mark = each if pc.any(pc.match_substring_regex(sample, telling)).as_py() else mark
            cells = pc.if_else(pc.is_in(cells, gaps), None, cells) if len(gaps) else cells
            if mark == ",":  # a thousands point must then fail the cast
                cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
            cells[:_SAMPLE].cast(pa.float64())  # text fails here, and quickly
            if not mark and pc.any(pc.match_substring(cells, ".")).as_py():
                return {}
        values = cells.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return {}
    if np.isinf(values).any() or np.isnan(values).all():
        return {}
    return dict.fromkeys([mark] if mark else _MARKS, values)


def _readings(sheet: Sheet, column: int, marks: list[str], advice: str) -> dict[str, Floats]:
    """The column under each decimal mark that makes a number of every cell. Empty for text."""
    text = sheet.text(column)
    present = ~is_among(text.values, PLACEHOLDERS)
    parsed = {mark: _parse(text.values, mark) for mark in marks}
    strays = {mark: present & ~np.isfinite(values) for mark, values in parsed.items()}
    sizes = np.bincount(text.codes)
    words = min(strays.values(), key=lambda stray: sizes[stray].sum())
    numbers = present & ~words
    is_mostly_numbers = sizes[numbers].sum() > sizes[words].sum()
    if not (is_mostly_numbers or (numbers.sum() > _MANY_NUMBERS and words.sum() <= _FEW_WORDS)):
        return {}
    others = f"the {sizes[numbers].sum():,} others in this column"
    sheet.refuse(column, text.where(words), f"{{cell}} is not a number like {others}. {advice}")
    return {mark: values[text.codes] for mark, values in parsed.items() if not strays[mark].any()}


def _parse(texts: pd.Series, mark: str) -> Floats:
    """NaN where the text is not a number. A currency or percent sign must be on most, or none."""
    texts = texts.str.replace("\u2212", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    present = (~is_among(texts, PLACEHOLDERS)).sum()
    for sign in "$€£¥₹₩₽%":
        signed = texts.str.contains(sign, regex=False)
        if 2 * signed.sum() > present:
            bare = texts.str.replace(f"[ \u00a0]?[{sign}][ \u00a0]?", "", n=1, regex=True)
            texts = bare.where(signed, "")
    point, thousands = re.escape(mark), f"[{_MARKS[mark]}{_GAPS}]"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+)"
    valid = texts.str.fullmatch(f"[+-]?({whole}({point}[0-9]*)?|{point}[0-9]+)([eE][+-]?[0-9]+)?")
    plain = texts.where(valid, "nan").str.replace(thousands, "", regex=True).str.replace(mark, ".")
    return np.asarray(plain.astype("float64"), np.float64)


def _settle(sheet: Sheet, column: int, options: dict[str, Floats], evident: set[str]) -> Numbers:
    if len(options) == 1:
        ((mark, values),) = options.items()
        return Numbers(values, mark)
    point, comma = options.values()
    if point is comma or np.array_equal(point, comma, equal_nan=True):
        return Numbers(point, "")
    # A typed number among text is spelt with a point, whatever the text has.
    if len(evident) == 1 and (sheet.contents.separator or evident == {"."}):
        (mark,) = evident
        return Numbers(options[mark], mark)
    # With no comma in any number, a point is a decimal mark, unless semicolons hint otherwise.
    if (
        evident
        or sheet.contents.separator == ";"
        or sheet.text(column).values.str.contains(",").any()
    ):
        sheet.refuse(
            column,
            np.nan_to_num(point) != np.nan_to_num(comma),
            "{cell} could have a decimal mark or a thousands mark. Add decimal: '.' or "
            "decimal: ',' to say which the file uses.",
        )
    return Numbers(point, ".")
