"""A log's reward or propensity: a number in every row, never filled in."""

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.readers.numbers import Numbers, has_no_number, read_numbers
from seedsweep_workloads.readers.options import DataFile
from seedsweep_workloads.readers.sheet import Sheet

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def read_outcome(
    sheet: Sheet, column: int, role: str, table: DataFile, others: dict[int, Numbers]
) -> Floats:
    """NaN in the rows to leave out. `others` may show which decimal mark the file uses."""
    marks = {numbers.mark for numbers in others.values()} - {""}
    decimal = table.decimal or (marks.pop() if len(marks) == 1 else None)
    if found := read_numbers(sheet, [column], decimal):
        values = found[column].values
    else:
        text = sheet.text(column)
        values = np.asarray(text.values.str.lower().map(_WORDS), np.float64)[text.codes]
    gaps, cell = has_no_number(sheet, column), f"the {role}, {{cell}},"
    sheet.refuse(column, np.isnan(values) & ~gaps, f"{cell} is not a number.")
    if table.missing != "drop":
        advice = "Add 'missing: drop' to leave out every row with a missing number."
        sheet.refuse(column, gaps, f"{cell} is missing. {advice}")
    if role == "propensity":
        sheet.refuse(
            column, (values <= 0) | (values > 1), f"{cell} should be above 0, and at most 1."
        )
    return values
