"""Cells of any type as text, and the texts that stand for a missing value."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seedsweep_workloads.numerics.arrays import Booleans

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "\\n")
"""The texts, in lower case, that stand for a missing value in any column."""

_WORDS = "none", "nil", "missing", "<na>"
_DOTS_AND_DASHES = ".", "..", "-", "--", "\u2013", "\u2014"
PLACEHOLDERS = MISSING + _WORDS + _DOTS_AND_DASHES
"""Those that stand for a missing number or id. The extra ones could be real labels."""

_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits
_TEXT_TYPES = pa.string(), pa.large_string(), pa.string_view(), pa.null()
_NUMBER_TYPES = {int, float, type(None)}


def is_among(texts: pd.Series | pa.ChunkedArray, markers: Sequence[str]) -> Booleans:
    """Returns which texts are one of the lower-case markers, in any letter case."""
    if isinstance(texts, pd.Series):
        texts = pa.array(texts)
    return np.asarray(pc.is_in(pc.ascii_lower(texts), pa.array(markers)))


def normalised(text: str) -> str:
    """Returns the text without differences that can't be seen: spacing, and accents' encoding."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def printable(text: str) -> str:
    """Returns the text, with any line breaks and terminal codes written as escapes."""
    return text if text.isprintable() else repr(text)


def as_text(cells: pa.Array) -> pa.Array:
    """Returns cells of any type as trimmed text.

    A whole number has no decimal point, a list has a line for each item, and a null is empty.
    """
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if cells.type == pa.float16():
        cells = cells.cast(pa.float32())

    if pa.types.is_floating(cells.type):
        is_whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), _EXACT_BELOW))
        whole = pc.if_else(is_whole, cells, None).cast(pa.int64())
        cells = pc.coalesce(whole.cast(pa.string()), cells.cast(pa.string()))
    elif pa.types.is_boolean(cells.type):
        cells = pc.if_else(cells, "True", "False")
    elif cells.type == pa.list_(pa.string()) and not pc.list_flatten(cells).null_count:
        cells = pc.binary_join(cells, "\n")
    elif not (cells.type in _TEXT_TYPES or pa.types.is_integer(cells.type)):
        cells = pa.array(map(value_as_text, cells.to_pylist()), pa.string())
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")


def value_as_text(value: object) -> str:
    """Returns one Python value as `as_text` would write it."""
    if value is None:
        return ""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return "\n".join(map(value_as_text, value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float):
        if abs(value) >= _EXACT_BELOW:
            return np.format_float_scientific(value)
        return str(value).removesuffix(".0")
    return str(value).encode(errors="replace").decode()  # JSON can hold half of a surrogate pair


def column_of(values: Sequence[object]) -> pa.Array:
    """Returns Python values as a column: of numbers if all are numbers or empty, or else text."""
    with_nulls = [None if value == "" else value for value in values]
    if set(map(type, with_nulls)) <= _NUMBER_TYPES:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(with_nulls)
    return pa.array(map(value_as_text, values), pa.string())
