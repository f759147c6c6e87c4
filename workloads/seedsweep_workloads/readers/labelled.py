"""A labelled data file as variables and a label, with an account of how each column was read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedsweep.interface import UserError, count, listing, unknown
from seedsweep_workloads.numerics.arrays import Booleans, Floats
from seedsweep_workloads.numerics.scaling import number_like
from seedsweep_workloads.numerics.variables import MAX_ARMS, Category, Values, Variable
from seedsweep_workloads.readers.categories import Levels, level_key, read_levels
from seedsweep_workloads.readers.files import read_sheet
from seedsweep_workloads.readers.numbers import Numbers, read_numbers
from seedsweep_workloads.readers.options import DataFile
from seedsweep_workloads.readers.outcomes import read_outcome
from seedsweep_workloads.readers.sheet import Sheet

# Text is taken for an id, not a category, past this many levels or when most rows have their own.
MAX_LEVELS = 500
_FEW_LEVELS = 20
_STRAY_TEXT = "Correct it, or add the column to 'categorical' or 'drop'."


@dataclass(frozen=True)
class Labelled:
    variables: list[Variable]
    values: dict[str, NDArray[Any]]  # by variable: numbers, or level indices
    label: Levels
    apart: dict[str, Floats]  # by role: numbers that are no part of the context
    notes: list[str]
    columns: dict[str, Values]  # those of the context, as the file has them
    sheet: Sheet  # with the rows that were kept


def read_labelled(
    table: DataFile,
    role: str,
    written: str | int,
    apart: Mapping[str, str | int] | None = None,
    excluded: Sequence[str] = (),
    reserve: Callable[[Sheet], Mapping[int, str]] = lambda sheet: {},
) -> Labelled:
    """`role` is the study's key for the column of arms, and `apart` has other keys' columns.

    `reserve` gives columns that the caller will read, each with what to say of it.
    """
    sheet = read_sheet(table, [written] if isinstance(written, str) else [])
    if sheet.contents.may_lack_header and isinstance(written, int):
        advice = "add 'header: true' or 'header: false' for this file."
        raise UserError(f"the {role} is a position, so {advice}", role)
    drop, elsewhere = find_columns(sheet, table.drop, "drop"), reserve(sheet)
    roles: dict[int, str] = {}
    for key, name in {role: written, **(apart or {})}.items():
        if (column := sheet.find(name, key)) in drop:
            raise UserError(f"the {key}, {sheet.name(column)}, can't be dropped.", "drop")
        if roles.setdefault(column, key) != key:
            raise UserError(
                f"{sheet.name(column)} can't be both the {roles[column]} and the {key}.", key
            )
    label, *others = roles
    literal = find_columns(sheet, table.categorical, "categorical") | sheet.contents.categorical
    inputs = [
        column for column in range(len(sheet.names)) if column not in {*roles, *drop, *elsewhere}
    ]

    notes = [str(sheet)]
    if excluded:
        rows = _excluded(sheet, label, excluded, table.case_sensitive)
        notes.append(f"{count(rows.sum(), 'row')} left out by exclude_labels")
        sheet = sheet.without(rows, "by exclude_labels")
    numbers = read_numbers(
        sheet, [c for c in inputs if c not in literal], table.decimal, _STRAY_TEXT
    )
    outcomes = {roles[c]: read_outcome(sheet, c, roles[c], table, numbers) for c in others}
    incomplete = _incomplete(sheet, label, role, label in literal, numbers, table)
    incomplete = np.any([incomplete, *map(np.isnan, outcomes.values())], axis=0)
    if incomplete.any():
        notes.append(f"{count(incomplete.sum(), 'row')} left out for a missing value")
        sheet = sheet.without(incomplete, "for a missing value")
        numbers = {c: Numbers(values[~incomplete], mark) for c, (values, mark) in numbers.items()}
        outcomes = {key: values[~incomplete] for key, values in outcomes.items()}

    arms = _read_label(sheet, label, role, label in literal, table.case_sensitive)
    readings = dict.fromkeys(drop, "dropped") | dict(elsewhere)
    readings[label] = f"{role}, {_describe(arms, sizes=True)}"
    for column, found in zip(others, outcomes.values(), strict=True):
        readings[column] = (
            f"{roles[column]}, {found.min():g} to {found.max():g}, mean {found.mean():g}"
        )
    variables: list[Variable] = []
    values: dict[str, NDArray[Any]] = {}
    columns: dict[str, Values] = {}
    for column in inputs:
        name = sheet.name(column)
        name += f" ({column + 1})" * (sheet.names.count(name) > 1)
        if column in numbers:
            is_unnamed = table.header is not False and not sheet.names[column]
            made, readings[column] = _number(name, numbers[column], is_unnamed)
            columns[name] = Values(numbers[column].values)
        else:
            levels = _read_category(sheet, column, column in literal, table.case_sensitive)
            made = [(Category(name, levels.names), levels.codes)] * (len(levels.names) > 1)
            readings[column] = f"category, {_describe(levels)}" if made else "constant, left out"
            columns[name] = Values(levels.codes, levels.names)
        variables += [variable for variable, _ in made]
        values |= {variable.name: column_values for variable, column_values in made}

    width = max(len(sheet.name(column)) for column in readings)
    notes += [f"  {sheet.name(c):{width}}  {reading}" for c, reading in sorted(readings.items())]
    return Labelled(variables, values, arms, outcomes, notes, columns, sheet)


def find_columns(sheet: Sheet, written: Sequence[str | int], key: str) -> set[int]:
    return {sheet.find(each, key, index) for index, each in enumerate(written)}


def _excluded(sheet: Sheet, label: int, names: Sequence[str], case_sensitive: bool) -> Booleans:
    levels = read_levels(sheet.text(label), case_sensitive)
    keys = [level_key(name, case_sensitive) for name in levels.names]
    codes = []
    for index, name in enumerate(names):
        if (key := level_key(name, case_sensitive)) not in keys:
            raise UserError(unknown("label", name, levels.names), "exclude_labels", index)
        codes.append(keys.index(key))
    return np.isin(levels.codes, codes)


def _incomplete(
    sheet: Sheet, label: int, role: str, literal: bool, numbers: dict[int, Numbers], table: DataFile
) -> Booleans:
    """The rows to leave out for a missing value. Raises unless the study says what to do."""
    labels = sheet.text(label)
    rows = labels.where(labels.values == "") if literal else sheet.is_missing(label)
    if table.missing == "error":
        sheet.refuse(
            label,
            rows,
            f"the {role} is missing ({{cell}}), on {count(rows.sum(), 'row')} in all. To leave "
            "those out, add 'missing: mean', which fills in missing numbers, or 'missing: drop', "
            f"which leaves out their rows too. If that is a real {role}, add the column to "
            "'categorical'.",
        )
    for column, (values, _) in numbers.items():
        gaps = np.isnan(values)
        if table.missing == "drop":
            rows = rows | gaps
        elif table.missing == "error":
            sheet.refuse(
                column,
                gaps,
                f"{{cell}} stands for a missing number, and the column has {gaps.sum():,} in all. "
                "Add 'missing: mean' to fill them in, 'missing: drop' to leave out their rows, or "
                "the column to 'categorical'.",
            )
    return rows


def _read_label(
    sheet: Sheet, column: int, role: str, literal: bool, case_sensitive: bool
) -> Levels:
    text = sheet.text(column)
    again = text.where(text.values == sheet.names[column])
    if again.any() and [sheet.cell(c, int(again.argmax())) for c in sheet.cells] == sheet.names:
        sheet.refuse(column, again, "the header is there again. Remove that row.")
    levels = read_levels(text, case_sensitive)
    found = f"the {role}, {sheet.name(column)}, has {count(len(levels.names), 'different value')}"
    if not 2 <= len(levels.names) <= MAX_ARMS:
        raise UserError(f"{found}. Each is an arm, and 2 to {MAX_ARMS:,} are needed.", role)
    if not literal:
        if _mostly_unique(levels):
            problem = f"{found} in {len(levels.codes):,} rows, so it isn't a class of the rows."
            raise UserError(problem, role)
        # Among numbered classes, stray text would be an arm.
        for values, _ in read_numbers(sheet, [column], ".", _STRAY_TEXT).values():
            if np.isnan(values).sum() < len(values) / 2:
                sheet.refuse(column, np.isnan(values), f"{{cell}} is not a number. {_STRAY_TEXT}")
    return levels


def _read_category(sheet: Sheet, column: int, literal: bool, case_sensitive: bool) -> Levels:
    levels = read_levels(sheet.text(column), case_sensitive)
    if not literal and (len(levels.names) > MAX_LEVELS or _mostly_unique(levels)):
        raise UserError(
            f"column {sheet.written(column)} of {sheet.file} has {len(levels.names):,} "
            f"different values, such as {sheet.cell(column)!r}, so it looks like an id, a "
            "date or free text. Add it to 'drop', or to 'categorical' to make each a feature.",
            "path",
        )
    return levels


def _mostly_unique(levels: Levels) -> bool:
    return len(levels.names) > max(_FEW_LEVELS, len(levels.codes) / 2)


def _describe(levels: Levels, sizes: bool = False) -> str:
    rows = zip(levels.names, np.bincount(levels.codes), strict=True)
    names = [f"{name} ({size:,})" if sizes else name for name, size in rows]
    merged = f"; {count(levels.merged, 'other spelling')} merged" if levels.merged else ""
    return f"{count(len(levels.names), 'level')}: {listing(names)}{merged}"


def _number(
    name: str, numbers: Numbers, is_unnamed: bool
) -> tuple[Collection[tuple[Variable, NDArray[Any]]], str]:
    """The variables that the column becomes, and how it was read."""
    gaps = np.isnan(numbers.values)
    present = numbers.values[~gaps]
    distinct, counts = np.unique(present, return_counts=True)
    is_serial = len(distinct) == len(gaps) > _FEW_LEVELS and not np.any(distinct % 1)
    if is_serial and is_unnamed:
        return [], "unnamed row numbers, left out"

    made: list[tuple[Variable, NDArray[Any]]] = []
    reading = "constant, left out"
    if len(distinct) > 1:
        number, filled = number_like(name, present, gaps.sum(), (distinct, counts)), numbers.values
        if gaps.any():
            filled = np.where(gaps, present.mean() if number.two_valued else number.mean, filled)
        made.append((number, filled))
        reading = f"number, {distinct[0]:g} to {distinct[-1]:g}"
        if number.limits:
            far = (present.clip(*number.limits) != present).sum()
            low, high = distinct[[0, -1]].clip(*number.limits)
            reading += f", with {count(far, 'outlier')} brought within {low:g} to {high:g}"
        reading += ", decimal comma" * (numbers.mark == ",")
        reading += ", no two alike: if it is an id, drop it" * is_serial
    if gaps.any():
        made.append((Category(f"{name} is missing", ("no", "yes")), gaps))
        reading += f"; {gaps.sum():,} missing, filled with the mean and flagged"
    return made, reading
