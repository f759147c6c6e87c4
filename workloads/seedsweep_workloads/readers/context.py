"""A column of a table as variables of a context: numbers with their gaps filled, or a category."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedsweep.interface import UserError, count
from seedsweep_workloads.numerics.scaling import number_like
from seedsweep_workloads.numerics.variables import Category, Values, Variable
from seedsweep_workloads.readers.categories import FEW_LEVELS, MAX_LEVELS, read_levels
from seedsweep_workloads.readers.numbers import Numbers
from seedsweep_workloads.readers.raw_table import RawTable

_CONSTANT = "constant, left out"


class ContextColumn(NamedTuple):
    """What one column adds to the context."""

    variables: list[tuple[Variable, NDArray[Any]]]  # none, one or two, each with its values
    original: Values  # with nothing filled in
    note: str  # on how it was read, for the user


def number_column(name: str, numbers: Numbers, is_unnamed: bool) -> ContextColumn:
    """Returns a column of numbers as a variable, and a second that flags any missing values."""
    original = Values(numbers.values)
    gaps = np.isnan(numbers.values)
    present = numbers.values[~gaps]
    distinct, counts = np.unique(present, return_counts=True)
    is_like_an_id = len(distinct) == len(gaps) > FEW_LEVELS and not np.any(distinct % 1)
    if is_like_an_id and is_unnamed:
        return ContextColumn([], original, "unnamed row numbers, left out")

    variables: list[tuple[Variable, NDArray[Any]]] = []
    note = _CONSTANT
    if len(distinct) > 1:
        number = number_like(name, present, gaps.sum(), (distinct, counts))
        values = numbers.values
        if gaps.any():
            mean = present.mean() if number.two_valued else number.mean
            values = np.where(gaps, mean, values)
        variables.append((number, values))

        note = f"number, {distinct[0]:g} to {distinct[-1]:g}"
        if number.limits:
            clipped = distinct.clip(*number.limits)
            outliers = count(counts[clipped != distinct].sum(), "outlier")
            note += f", with {outliers} brought within {clipped[0]:g} to {clipped[-1]:g}"
        if numbers.decimal_mark == ",":
            note += ", decimal comma"
        if is_like_an_id:
            note += ", no two alike: if it is an id, drop it"
    if gaps.any():
        variables.append((Category(f"{name} is missing", ("no", "yes")), gaps))
        note += f"; {gaps.sum():,} missing, filled with the mean and flagged"
    return ContextColumn(variables, original, note)


def category_column(
    name: str, table: RawTable, column: int, is_stated: bool, case_sensitive: bool
) -> ContextColumn:
    """Returns a column of text as a category.

    One that looks like an id is refused, unless the study or the file states that it is a category.
    """
    levels = read_levels(table.text(column), case_sensitive)
    if not is_stated and (len(levels.names) > MAX_LEVELS or levels.is_mostly_unique):
        raise UserError(
            f"column {table.reference(column)} of {table.file} has {len(levels.names):,} "
            f"different values, such as {table.cell(column)!r}, so it looks like an id, a "
            "date or free text. Add it to 'drop', or to 'categorical' to make each a feature.",
            "path",
        )
    original = Values(levels.codes, levels.names)
    if len(levels.names) == 1:
        return ContextColumn([], original, _CONSTANT)
    category = Category(name, levels.names)
    return ContextColumn([(category, levels.codes)], original, f"category, {levels.describe()}")
