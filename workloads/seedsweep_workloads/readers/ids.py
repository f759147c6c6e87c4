"""A column of ids. They are text, so 007 is not 7."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from seedsweep_workloads.readers.sheet import Sheet


class Ids(NamedTuple):
    names: pd.Index  # as the file spells them
    keys: pd.Index  # sorted, and the same in any file that has the id
    codes: NDArray[np.int32]  # each row's index into them


def read_ids(sheet: Sheet, column: int, case_sensitive: bool | None, may_be_rounded: bool) -> Ids:
    if not may_be_rounded:
        refuse_rounded(sheet, column)
    text = sheet.text(column)
    # A whole number gains a decimal point when it passes through a column of floats.
    is_float = text.values.str.fullmatch(r"\d+\.0")
    names = pd.Index(text.values.mask(is_float, text.values.str.removesuffix(".0")))
    merged, keys = pd.factorize(names if case_sensitive else names.str.lower(), sort=True)
    firsts = np.unique(merged, return_index=True)[1]
    if case_sensitive is None and len(keys) < len(names):
        is_other = names != names[firsts[merged]]
        first = names[firsts[merged[is_other.argmax()]]]
        sheet.refuse(
            column,
            text.where(is_other),
            f"{{cell}} and {first!r} differ only in letter case. Add 'case_sensitive: false' if "
            "they are one id, or true if they are two.",
        )
    return Ids(names[firsts], keys, merged.astype(np.int32)[text.codes])


def refuse_rounded(sheet: Sheet, column: int) -> None:
    """A float keeps 16 digits and a spreadsheet 15, or 6 when it shows 9.78E+12. Ids then merge."""
    text, kind = sheet.text(column), sheet.cells[column].type
    is_rounded = text.values.str.fullmatch(r"-?\d([.,]\d+[eE]\+?|[eE]\+)([1-9]\d)")
    if kind == pa.float32():
        is_rounded |= pd.to_numeric(text.values, errors="coerce").abs() > 2**24
    is_long = text.values.str.fullmatch(r"\d{16,}(\.0)?")
    if is_long.sum() > 2 and text.values[is_long].str.fullmatch(r"\d{15}0+|\d+\.0").all():
        is_rounded |= is_long
    sheet.refuse(
        column,
        text.where(is_rounded),
        "the id {cell} seems to have been rounded, which can merge different ones. Export the ids "
        "again as text, or add 'rounded_ids: true' to take them as they are.",
    )
