"""Which columns of a file of ratings hold the user, the item, the rating and the time."""

import re
from collections.abc import Mapping, Sequence

from seedsweep.interface import UserError
from seedsweep_workloads.readers.cells import as_text
from seedsweep_workloads.readers.raw_table import RawTable
from seedsweep_workloads.readers.roles import (
    USUAL_NAMES,
    assign_role,
    find_column,
    which_column_error,
)

ROLES = ("user", "item", "rating", "time")  # also their usual order in a file with no header
LAST_TIME_POSITION = 8  # with no header, a time is looked for up to here

Stated = Mapping[str, str | int | None]
"""For each role, the name or position that the study gives, if any."""

_OTHERWISE = {
    "user": ", or add 'header: false' if that row is data",
    "item": "",
    "rating": ", or add 'implicit: true' if every row is a positive",
    "time": ", which 'split: time' needs",
}
# Amazon's ids, and those that say what they are.
_LIKE_AN_ITEM = r"B[0T][0-9A-Z]{8}|(?i:(item|movie|product|sku|i)[ _-]?\d+)"
_LIKE_A_USER = r"A[0-9A-Z]{10,}|(?i:(user|customer|u)[ _-]?\d+)"
_LIKE_A_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\w{1,3}[-/.]\d{4})([ T].*)?"
_LIKE_A_TIME = rf"\d{{9,}}(\.\d*)?|(19|20)\d{{6}}|{_LIKE_A_DATE}"


def find_rating_columns(table: RawTable, stated: Stated, needed: Sequence[str]) -> dict[str, int]:
    """Returns the column of each needed role, and that of the time if there is one."""
    if not any(table.names):
        stated = _with_usual_positions(table, stated)
    roles: dict[int, str] = {}
    for role in ROLES:
        if role not in needed and role != "time":
            continue
        column = find_column(table, stated[role], USUAL_NAMES[role], role)
        if column is not None:
            assign_role(roles, table, column, role)
        elif role in needed:
            raise which_column_error(table, f"the {role}", role, _OTHERWISE[role])
    if all(isinstance(stated[role], int) for role in needed):
        _refuse_doubtful_header(table, list(roles))
    return {role: column for column, role in roles.items()}


def _refuse_doubtful_header(table: RawTable, columns: Sequence[int]) -> None:
    """Raises if the row that was taken for a header could be a rating."""
    has_usual_name = any(table.named(names) for names in USUAL_NAMES.values())
    if has_usual_name or not table.contents.may_lack_header:
        return
    for column in columns:
        name = table.names[column]
        if re.search(r"\d", name) or (table.text(column).values == name).any():
            advice = "Add 'header: false' if it is, or else 'header: true'."
            raise UserError(f"the first row of {table.file} may be data. {advice}", "path")


def _with_usual_positions(table: RawTable, stated: Stated) -> Stated:
    """Gives each unstated role its usual position, unless the cells there say otherwise."""
    if not (stated["user"] or stated["item"]):
        _require_user_then_item(table)
    usual = dict(zip(ROLES, range(1, len(table.names) + 1), strict=False))
    if time := _time_position(table, stated):
        usual = {role: position for role, position in usual.items() if position != time}
        usual["time"] = time
    taken = {table.find(each, role) + 1 for role, each in stated.items() if each is not None}
    free = {role: position for role, position in usual.items() if position not in taken}
    return {role: free.get(role) if each is None else each for role, each in stated.items()}


def _require_user_then_item(table: RawTable) -> None:
    """Raises if the first two columns look like an item and then a user, or either like dates."""
    is_usual = _looks_like(table, 1, _LIKE_A_USER) or _looks_like(table, 2, _LIKE_AN_ITEM)
    is_swapped = _looks_like(table, 1, _LIKE_AN_ITEM) or _looks_like(table, 2, _LIKE_A_USER)
    has_dates = _looks_like(table, 1, _LIKE_A_DATE) or _looks_like(table, 2, _LIKE_A_DATE)
    if has_dates or (is_swapped and not is_usual):
        raise UserError(
            f"{table.file} has no header, and doesn't seem to start with a user and then an item: "
            f"it has {table.cell(0)!r} and {table.cell(1)!r}. Give their positions, as in "
            "'user: 2, item: 1'.",
            "path",
        )


def _time_position(table: RawTable, stated: Stated) -> int | None:
    """Returns the likeliest unstated position whose cells look like times, if there is one."""
    for position in 4, 3, 2, 1, *range(5, LAST_TIME_POSITION + 1):
        # In the first two columns, a long number is likelier to be an id than a Unix time.
        pattern = _LIKE_A_TIME if position > 2 else _LIKE_A_DATE
        if position not in stated.values() and _looks_like(table, position, pattern):
            return position
    return None


def _looks_like(table: RawTable, position: int, pattern: str) -> bool:
    """Returns whether most of the first cells at this position match the pattern."""
    if position - 1 not in table.cells:
        return False
    sample = as_text(table.cells[position - 1][:100]).to_pandas()
    return bool(sample.str.fullmatch(pattern).mean() > 0.5)
