"""A labelled data file as variables and a label, with an account of how each column was read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedsweep.interface import UserError, count, unknown
from seedsweep_workloads.numerics.arrays import Booleans, Floats
from seedsweep_workloads.numerics.variables import MAX_ARMS, Values, Variable
from seedsweep_workloads.readers.categories import Levels, level_key, read_levels
from seedsweep_workloads.readers.context import ContextColumn, category_column, number_column
from seedsweep_workloads.readers.files import read_raw_table
from seedsweep_workloads.readers.numbers import Numbers, read_numbers
from seedsweep_workloads.readers.options import DataFile
from seedsweep_workloads.readers.outcomes import read_outcome
from seedsweep_workloads.readers.raw_table import RawTable
from seedsweep_workloads.readers.roles import assign_role

_STRAY_TEXT = "Correct it, or add the column to 'categorical' or 'drop'."


@dataclass(frozen=True)
class LabelledTable:
    """A table as a context and a label for each row. In a log, the label is the action."""

    variables: list[Variable]
    values: dict[str, NDArray[Any]]  # by variable: numbers, or level indices
    label: Levels
    outcomes: dict[str, Floats]  # by role: outcomes such as the reward, which aren't in the context
    notes: list[str]  # on how it was read, for the user
    columns: dict[str, Values]  # those of the context, as the file has them
    table: RawTable  # with the rows that were kept


def read_labelled(
    options: DataFile,
    role: str,
    label_column: str | int,
    outcome_columns: Mapping[str, str | int] | None = None,
    excluded: Sequence[str] = (),
    reserve: Callable[[RawTable], Mapping[int, str]] = lambda table: {},
) -> LabelledTable:
    """Reads a table in which one column holds the arms, and the others a context.

    A role is the study's key for a column: `role` is the label's, and `outcome_columns` are by
    theirs. Rows with an `excluded` label are left out. `reserve` picks columns to keep out of the
    context, for the caller to read, and gives a note on each.
    """
    table = read_raw_table(options, [label_column] if isinstance(label_column, str) else [])
    if table.contents.may_lack_header and isinstance(label_column, int):
        advice = "add 'header: true' or 'header: false' for this file."
        raise UserError(f"the {role} is a position, so {advice}", role)
    dropped = table.find_all(options.drop, "drop")
    column_notes = dict.fromkeys(dropped, "dropped") | dict(reserve(table))
    roles = _find_roles(table, {role: label_column, **(outcome_columns or {})}, dropped)
    label, *others = roles
    categorical = table.find_all(options.categorical, "categorical") | table.contents.categorical
    inputs = [c for c in range(len(table.names)) if c not in roles and c not in column_notes]

    notes = [str(table)]
    if excluded:
        rows = _rows_with_labels(table, label, excluded, options.case_sensitive)
        notes.append(f"{count(rows.sum(), 'row')} left out by exclude_labels")
        table = table.without(rows, "by exclude_labels")

    maybe_numbers = [column for column in inputs if column not in categorical]
    numbers = read_numbers(table, maybe_numbers, options.decimal, _STRAY_TEXT)
    outcomes = {c: read_outcome(table, c, roles[c], options, numbers) for c in others}
    incomplete = _rows_without_label(table, label, role, label in categorical, options)
    incomplete = incomplete | _rows_without_number(table, numbers, options)
    for outcome in outcomes.values():
        incomplete |= np.isnan(outcome)
    if incomplete.any():
        notes.append(f"{count(incomplete.sum(), 'row')} left out for a missing value")
        table = table.without(incomplete, "for a missing value")
        numbers = {c: Numbers(values[~incomplete], mark) for c, (values, mark) in numbers.items()}
        outcomes = {column: values[~incomplete] for column, values in outcomes.items()}

    arms = _read_label(table, label, role, label in categorical, options.case_sensitive)
    context = _read_context(table, inputs, numbers, categorical, options)

    column_notes[label] = f"{role}, {arms.describe(with_sizes=True)}"
    for column, outcome in outcomes.items():
        summary = f"{outcome.min():g} to {outcome.max():g}, mean {outcome.mean():g}"
        column_notes[column] = f"{roles[column]}, {summary}"
    column_notes |= {column: each.note for column, each in context.items()}
    variables = [pair for each in context.values() for pair in each.variables]
    return LabelledTable(
        variables=[variable for variable, _ in variables],
        values={variable.name: values for variable, values in variables},
        label=arms,
        outcomes={roles[column]: outcome for column, outcome in outcomes.items()},
        notes=notes + _aligned(table, column_notes),
        columns={_unique_name(table, column): each.original for column, each in context.items()},
        table=table,
    )


def _find_roles(
    table: RawTable, stated: Mapping[str, str | int], dropped: set[int]
) -> dict[int, str]:
    """Returns the role of each stated column, in the order in which they were stated."""
    roles: dict[int, str] = {}
    for role, name in stated.items():
        column = table.find(name, role)
        if column in dropped:
            raise UserError(f"the {role}, {table.name(column)}, can't be dropped.", "drop")
        assign_role(roles, table, column, role)
    return roles


def _rows_with_labels(
    table: RawTable, label: int, names: Sequence[str], case_sensitive: bool
) -> Booleans:
    levels = read_levels(table.text(label), case_sensitive)
    keys = [level_key(name, case_sensitive) for name in levels.names]
    codes = []
    for index, name in enumerate(names):
        key = level_key(name, case_sensitive)
        if key not in keys:
            raise UserError(unknown("label", name, levels.names), "exclude_labels", index)
        codes.append(keys.index(key))
    return np.isin(levels.codes, codes)


def _rows_without_label(
    table: RawTable, label: int, role: str, is_categorical: bool, options: DataFile
) -> Booleans:
    """Returns the rows whose label is missing. Raises unless the study says what to do."""
    text = table.text(label)
    # In a column that is stated to be categorical, `NA` and the like are real labels.
    rows = text.rows_where(text.values == "") if is_categorical else table.is_missing(label)
    if options.missing == "error":
        table.refuse(
            label,
            rows,
            f"the {role} is missing ({{cell}}), on {count(rows.sum(), 'row')} in all. To leave "
            "those out, add 'missing: mean', which fills in missing numbers, or 'missing: drop', "
            f"which leaves out their rows too. If that is a real {role}, add the column to "
            "'categorical'.",
        )
    return rows


def _rows_without_number(
    table: RawTable, numbers: Mapping[int, Numbers], options: DataFile
) -> Booleans:
    """Returns the rows to drop for a missing number. Raises unless the study says what to do."""
    rows = np.zeros(table.rows, bool)
    for column, (values, _) in numbers.items():
        gaps = np.isnan(values)
        if options.missing == "drop":
            rows |= gaps
        elif options.missing == "error":
            table.refuse(
                column,
                gaps,
                f"{{cell}} stands for a missing number, and the column has {gaps.sum():,} in all. "
                "Add 'missing: mean' to fill them in, 'missing: drop' to leave out their rows, or "
                "the column to 'categorical'.",
            )
    return rows


def _read_label(
    table: RawTable, column: int, role: str, is_categorical: bool, case_sensitive: bool
) -> Levels:
    """Returns the column's levels, and raises unless they can be the arms."""
    _refuse_repeated_header(table, column)
    levels = read_levels(table.text(column), case_sensitive)
    found = f"the {role}, {table.name(column)}, has {count(len(levels.names), 'different value')}"
    if not 2 <= len(levels.names) <= MAX_ARMS:
        raise UserError(f"{found}. Each is an arm, and 2 to {MAX_ARMS:,} are needed.", role)
    if is_categorical:
        return levels
    if levels.is_mostly_unique:
        problem = f"{found} in {len(levels.codes):,} rows, so it isn't a class of the rows."
        raise UserError(problem, role)
    # Among numbered classes, stray text would become an arm.
    if numbers := read_numbers(table, [column], ".", _STRAY_TEXT):
        is_text = np.isnan(numbers[column].values)
        if is_text.sum() < table.rows / 2:
            table.refuse(column, is_text, f"{{cell}} is not a number. {_STRAY_TEXT}")
    return levels


def _refuse_repeated_header(table: RawTable, column: int) -> None:
    """Raises if a row is the header over again, as when two files have been joined."""
    text = table.text(column)
    has_name = text.rows_where(text.values == table.names[column])
    if has_name.any():
        row = int(has_name.argmax())
        if [table.cell(each, row) for each in table.cells] == table.names:
            table.refuse(column, has_name, "the header is there again. Remove that row.")


def _read_context(
    table: RawTable,
    inputs: Sequence[int],
    numbers: Mapping[int, Numbers],
    categorical: set[int],
    options: DataFile,
) -> dict[int, ContextColumn]:
    context = {}
    for column in inputs:
        name = _unique_name(table, column)
        if column in numbers:
            is_unnamed = options.header is not False and not table.names[column]
            context[column] = number_column(name, numbers[column], is_unnamed)
        else:
            is_stated = column in categorical
            context[column] = category_column(
                name, table, column, is_stated, options.case_sensitive
            )
    return context


def _unique_name(table: RawTable, column: int) -> str:
    """Returns the column's name, with its position if another has the same."""
    name = table.name(column)
    return f"{name} ({column + 1})" if table.names.count(name) > 1 else name


def _aligned(table: RawTable, notes: Mapping[int, str]) -> list[str]:
    """Returns a line for each column: its name, and then its note."""
    width = max(len(table.name(column)) for column in notes)
    return [f"  {table.name(column):{width}}  {notes[column]}" for column in sorted(notes)]
