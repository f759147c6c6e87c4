"""A column of ids. They are text, so 007 is not 7."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from seedsweep_workloads.readers.raw_table import RawTable


class Ids(NamedTuple):
    """The distinct ids of a column, and which one each row has."""

    names: pd.Index  # as the file spells them
    keys: pd.Index  # sorted, and the same in any file that has the id
    codes: NDArray[np.int32]  # each row's index into them


def read_ids(
    table: RawTable, column: int, case_sensitive: bool | None, may_be_rounded: bool
) -> Ids:
    """Reads a column of ids. If `case_sensitive` is None, no two may differ by case alone."""
    if not may_be_rounded:
        refuse_rounded(table, column)
    text = table.text(column)
    # A whole number gains a decimal point when it passes through a column of floats.
    is_float = text.values.str.fullmatch(r"\d+\.0")
    spellings = pd.Index(text.values.mask(is_float, text.values.str.removesuffix(".0")))
    id_of, keys = pd.factorize(spellings if case_sensitive else spellings.str.lower(), sort=True)
    _, first_spellings = np.unique(id_of, return_index=True)
    names = spellings[first_spellings]
    if case_sensitive is None and len(keys) < len(spellings):
        is_other_spelling = spellings != names[id_of]
        name = names[id_of[is_other_spelling.argmax()]]
        table.refuse(
            column,
            text.rows_where(is_other_spelling),
            f"{{cell}} and {name!r} differ only in letter case. Add 'case_sensitive: false' if "
            "they are one id, or true if they are two.",
        )
    return Ids(names, keys, id_of.astype(np.int32)[text.codes])


def refuse_rounded(table: RawTable, column: int) -> None:
    """Raises if the ids seem to have been rounded, which can merge different ones.

    A float keeps 16 digits and a spreadsheet 15, or only 6 when it shows 9.78E+12.
    """
    text = table.text(column)
    is_rounded = text.values.str.fullmatch(r"-?\d([.,]\d+[eE]\+?|[eE]\+)([1-9]\d)")
    if table.cells[column].type == pa.float32():
        is_rounded |= pd.to_numeric(text.values, errors="coerce").abs() > 2**24
    is_long = text.values.str.fullmatch(r"\d{16,}(\.0)?")
    if is_long.sum() > 2 and text.values[is_long].str.fullmatch(r"\d{15}0+|\d+\.0").all():
        is_rounded |= is_long
    table.refuse(
        column,
        text.rows_where(is_rounded),
        "the id {cell} seems to have been rounded, which can merge different ones. Export the ids "
        "again as text, or add 'rounded_ids: true' to take them as they are.",
    )
