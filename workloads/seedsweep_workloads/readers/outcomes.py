"""A log's reward or propensity: a number in every row, never filled in."""

from collections.abc import Mapping

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.readers.cells import PLACEHOLDERS
from seedsweep_workloads.readers.numbers import Numbers, read_numbers
from seedsweep_workloads.readers.options import DataFile
from seedsweep_workloads.readers.raw_table import RawTable

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def read_outcome(
    table: RawTable, column: int, role: str, options: DataFile, others: Mapping[int, Numbers]
) -> Floats:
    """Returns the column's numbers, with NaN in the rows to leave out.

    `others` are the table's other columns of numbers, which may show its decimal mark.
    """
    decimal: str | None = options.decimal
    marks = {numbers.decimal_mark for numbers in others.values()} - {""}
    if not decimal and len(marks) == 1:
        (decimal,) = marks
    if found := read_numbers(table, [column], decimal):
        values = found[column].values
    else:
        text = table.text(column)
        values = np.asarray(text.values.str.lower().map(_WORDS), np.float64)[text.codes]

    subject = f"the {role}, {{cell}},"
    gaps = table.is_missing(column, PLACEHOLDERS)
    table.refuse(column, np.isnan(values) & ~gaps, f"{subject} is not a number.")
    if options.missing != "drop":
        advice = "Add 'missing: drop' to leave out every row with a missing number."
        table.refuse(column, gaps, f"{subject} is missing. {advice}")
    if role == "propensity":
        is_impossible = (values <= 0) | (values > 1)
        table.refuse(column, is_impossible, f"{subject} should be above 0, and at most 1.")
    return values
