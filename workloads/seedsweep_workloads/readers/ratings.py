"""A file of ratings as one rating for each pair of user and item, with an account of the rest."""

import re

import numpy as np
import pyarrow as pa

from seedsweep.interface import UserError, count
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers
from seedsweep_workloads.readers.files import read_sheet
from seedsweep_workloads.readers.ids import Ids, read_ids
from seedsweep_workloads.readers.items import read_texts
from seedsweep_workloads.readers.numbers import has_no_number, read_numbers
from seedsweep_workloads.readers.options import RatingsFile
from seedsweep_workloads.readers.rating_data import Ratings
from seedsweep_workloads.readers.roles import USUAL_NAMES, find_column, lacking
from seedsweep_workloads.readers.sheet import PLACEHOLDERS, Sheet, as_text
from seedsweep_workloads.readers.times import read_times

_ROLES = ("user", "item", "rating", "time")  # also their order in a file with no header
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
_UNNAMED_COLUMNS = 8  # in which a time is looked for


def read_ratings(world: RatingsFile, needs_times: bool) -> tuple[Ratings, list[str]]:
    """With notes on how they were read."""
    stated = {role: getattr(world, role) for role in _ROLES}
    choices = [USUAL_NAMES[role] if name is None else [name] for role, name in stated.items()]
    wanted = [each for some in choices for each in some]
    if world.header is False:
        wanted += range(1, _UNNAMED_COLUMNS + 1)
    sheet = read_sheet(world, [name for name in choices[0] if isinstance(name, str)], wanted)
    is_needed = {"rating": not world.implicit, "time": needs_times}
    needed = [role for role in _ROLES if is_needed.get(role, True)]
    columns = _columns(sheet, stated, needed)
    roles = ", ".join(f"{role} from {sheet.name(column)}" for role, column in columns.items())
    notes, size = [str(sheet), f"  {roles}"], sheet.rows

    sheet = _complete(sheet, {role: columns[role] for role in needed}, world.missing == "drop")
    users, items = (
        read_ids(sheet, columns[role], world.case_sensitive, world.rounded_ids)
        for role in ("user", "item")
    )
    sheet.discard(columns["user"], columns["item"])
    values = None if world.implicit else _values(sheet, columns["rating"], world.decimal)
    rows, is_repeat = _by_pair(users, items)
    times = None
    if "time" in columns and (is_repeat.any() or "time" in needed):
        times = read_times(sheet, columns["time"], world.time_format, world.decimal)
    sheet.discard(*sheet.cells)
    kept = ""
    if is_repeat.any():
        rows = _earliest(rows, is_repeat, times)
        kept = ", keeping the first" if times is None else ", keeping the earliest"
    notes.append(
        f"  rows dropped: {size - sheet.rows:,} for a missing value, and {is_repeat.sum():,} that "
        f"repeat a pair of user and item{kept}"
    )
    ratings = Ratings(
        pa.array(users.names, pa.large_string()),
        pa.array(items.names, pa.large_string()),
        users.codes[rows].astype(np.int64),
        items.codes[rows].astype(np.int64),
        None if values is None else values[rows],
        times[rows] if times is not None and "time" in needed else None,
        read_texts(world, items, sheet.names[columns["item"]], notes),
    )
    return ratings, notes


def _columns(
    sheet: Sheet, stated: dict[str, str | int | None], needed: list[str]
) -> dict[str, int]:
    if not any(sheet.names):
        stated = _by_position(sheet, stated, needed)
    columns: dict[str, int] = {}
    for role in dict.fromkeys([*needed, "time"]):
        column = find_column(sheet, stated[role], USUAL_NAMES[role], role)
        if column is None:
            if role in needed:
                raise lacking(sheet, f"the {role}", role, _OTHERWISE[role])
            continue
        for other in (other for other, taken in columns.items() if taken == column):
            raise UserError(f"{sheet.name(column)} can't be both the {other} and the {role}.", role)
        columns[role] = column
    is_unsure = sheet.contents.may_lack_header and not any(map(sheet.named, USUAL_NAMES.values()))
    if (
        is_unsure
        and all(isinstance(stated[role], int) for role in needed)
        and any(_may_be_a_cell(sheet, column) for column in columns.values())
    ):
        problem = f"the first row of {sheet.file} may be data."
        raise UserError(f"{problem} Add 'header: false' if it is, or else 'header: true'.", "path")
    return columns


def _may_be_a_cell(sheet: Sheet, column: int) -> bool:
    name = sheet.names[column]
    return bool(re.search(r"\d", name) or (sheet.text(column).values == name).any())


def _by_position(
    sheet: Sheet, stated: dict[str, str | int | None], needed: list[str]
) -> dict[str, str | int | None]:
    """Each unstated role has its usual place, unless the cells there say otherwise."""

    def is_like(place: int, pattern: str) -> bool:
        if place - 1 not in sheet.cells:
            return False
        return bool(
            as_text(sheet.cells[place - 1][:100]).to_pandas().str.fullmatch(pattern).mean() > 0.5
        )

    places = dict(zip(_ROLES, range(1, len(sheet.names) + 1), strict=False))
    is_usual = is_like(1, _LIKE_A_USER) or is_like(2, _LIKE_AN_ITEM)
    is_swapped = (is_like(1, _LIKE_AN_ITEM) or is_like(2, _LIKE_A_USER)) and not is_usual
    is_dated = is_like(1, _LIKE_A_DATE) or is_like(2, _LIKE_A_DATE)
    if (is_swapped or is_dated) and not (stated["user"] or stated["item"]):
        raise UserError(
            f"{sheet.file} has no header, and doesn't seem to start with a user and then an item: "
            f"it has {sheet.cell(0)!r} and {sheet.cell(1)!r}. Give their positions, as in "
            "'user: 2, item: 1'.",
            "path",
        )
    unstated = (
        place
        for place in (4, 3, 2, 1, *range(5, _UNNAMED_COLUMNS + 1))
        if place not in stated.values()
    )
    if time := next(
        (p for p in unstated if is_like(p, _LIKE_A_TIME if p > 2 else _LIKE_A_DATE)), None
    ):
        places = {role: place for role, place in places.items() if place != time} | {"time": time}
    taken = {sheet.find(place, role) + 1 for role, place in stated.items() if place is not None}
    free = {role: place for role, place in places.items() if place not in taken}
    return {role: free.get(role) if place is None else place for role, place in stated.items()}


def _complete(sheet: Sheet, columns: dict[str, int], drops: bool) -> Sheet:
    """Without the rows that lack a value. Raises unless the study says to leave them out."""
    rows = np.zeros(sheet.rows, bool)
    for role, column in columns.items():
        gaps = (
            sheet.is_missing(column, PLACEHOLDERS)
            if role in ("user", "item")
            else has_no_number(sheet, column)
        )
        if not drops:
            sheet.refuse(
                column,
                gaps,
                f"the {role} is missing ({{cell}}), on {count(gaps.sum(), 'row')} in all. "
                "Add 'missing: drop' to leave out such rows.",
            )
        rows |= gaps
    return sheet.without(rows, "for a missing value")


def _values(sheet: Sheet, column: int, decimal: str | None) -> Floats:
    if not (numbers := read_numbers(sheet, [column], decimal)):
        text = sheet.text(column)
        words = text.where(~text.values.str.fullmatch(r"[0-9]+(\.0*)?"))
        sheet.refuse(column, words, "{cell} is not a number, which a rating must be.")
    return numbers[column].values


def _by_pair(users: Ids, items: Ids) -> tuple[Integers, Booleans]:
    """The rows in the order of user and item, and which of them repeat the one before."""
    pairs = users.codes * np.int64(len(items.keys)) + items.codes
    rows = np.argsort(pairs)
    pairs = pairs[rows]
    return rows, np.append(False, pairs[1:] == pairs[:-1])


def _earliest(rows: Integers, is_repeat: Booleans, times: Floats | None) -> Integers:
    """One row of each pair: the earliest, and of those, the first in the file."""
    places = np.flatnonzero(is_repeat | np.roll(is_repeat, -1))
    shared, pair = rows[places], np.cumsum(~is_repeat[places])
    rows[places] = shared[np.lexsort((shared, shared if times is None else times[shared], pair))]
    return rows[~is_repeat]
