"""A file of ratings as one rating for each pair of user and item, with an account of the rest."""

import numpy as np
import pyarrow as pa

from seedsweep.interface import count
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers
from seedsweep_workloads.readers.cells import PLACEHOLDERS
from seedsweep_workloads.readers.files import read_raw_table
from seedsweep_workloads.readers.ids import Ids, read_ids
from seedsweep_workloads.readers.items import read_texts
from seedsweep_workloads.readers.numbers import read_numbers
from seedsweep_workloads.readers.options import RatingsFile
from seedsweep_workloads.readers.rating_columns import (
    LAST_TIME_POSITION,
    ROLES,
    Stated,
    find_rating_columns,
)
from seedsweep_workloads.readers.rating_data import Ratings
from seedsweep_workloads.readers.raw_table import RawTable
from seedsweep_workloads.readers.roles import USUAL_NAMES
from seedsweep_workloads.readers.times import read_times


def read_ratings(options: RatingsFile, needs_times: bool) -> tuple[Ratings, list[str]]:
    """Returns the ratings with their items' texts, and notes on how they were read."""
    needed = ["user", "item"]
    if not options.implicit:
        needed.append("rating")
    if needs_times:
        needed.append("time")
    stated = {role: getattr(options, role) for role in ROLES}
    table = _read_candidate_columns(options, stated)
    columns = find_rating_columns(table, stated, needed)
    sources = ", ".join(f"{role} from {table.name(column)}" for role, column in columns.items())
    notes = [str(table), f"  {sources}"]

    all_rows = table.rows
    table = _without_gaps(table, {role: columns[role] for role in needed}, options)
    users = read_ids(table, columns["user"], options.case_sensitive, options.rounded_ids)
    items = read_ids(table, columns["item"], options.case_sensitive, options.rounded_ids)
    table.discard(columns["user"], columns["item"])
    values = None if options.implicit else _read_values(table, columns["rating"], options.decimal)
    rows, is_repeat = _sort_by_pair(users, items)
    times = None
    if "time" in columns and (needs_times or is_repeat.any()):
        times = read_times(table, columns["time"], options.time_format, options.decimal)
    table.discard(*table.cells)

    dropped = (
        f"  rows dropped: {all_rows - table.rows:,} for a missing value, and "
        f"{is_repeat.sum():,} that repeat a pair of user and item"
    )
    if is_repeat.any():
        rows = _earliest_of_each_pair(rows, is_repeat, times)
        dropped += ", keeping the first" if times is None else ", keeping the earliest"
    notes.append(dropped)
    ratings = Ratings(
        user_ids=pa.array(users.names, pa.large_string()),
        item_ids=pa.array(items.names, pa.large_string()),
        user=users.codes[rows].astype(np.int64),
        item=items.codes[rows].astype(np.int64),
        value=None if values is None else values[rows],
        time=times[rows] if needs_times and times is not None else None,
        texts=read_texts(options, items, table.names[columns["item"]], notes),
    )
    return ratings, notes


def _read_candidate_columns(options: RatingsFile, stated: Stated) -> RawTable:
    """Reads only the columns that could have a role, and so not the texts of reviews."""
    choices = {role: USUAL_NAMES[role] if name is None else [name] for role, name in stated.items()}
    wanted = [name for names in choices.values() for name in names]
    if options.header is False:
        wanted += range(1, LAST_TIME_POSITION + 1)
    user_names = [name for name in choices["user"] if isinstance(name, str)]
    return read_raw_table(options, user_names, wanted)


def _without_gaps(table: RawTable, columns: dict[str, int], options: RatingsFile) -> RawTable:
    """Leaves out the rows that lack a value. Raises instead, unless the study says to do that."""
    for role in "user", "item":
        table.text(columns[role])  # `read_ids` will need this, and it speeds up `is_missing`
    rows = np.zeros(table.rows, bool)
    for role, column in columns.items():
        gaps = table.is_missing(column, PLACEHOLDERS)
        if options.missing != "drop":
            table.refuse(
                column,
                gaps,
                f"the {role} is missing ({{cell}}), on {count(gaps.sum(), 'row')} in all. "
                "Add 'missing: drop' to leave out such rows.",
            )
        rows |= gaps
    return table.without(rows, "for a missing value")


def _read_values(table: RawTable, column: int, decimal: str | None) -> Floats:
    numbers = read_numbers(table, [column], decimal)
    if not numbers:
        text = table.text(column)
        words = text.rows_where(~text.values.str.fullmatch(r"[0-9]+(\.0*)?"))
        table.refuse(column, words, "{cell} is not a number, which a rating must be.")
    return numbers[column].values


def _sort_by_pair(users: Ids, items: Ids) -> tuple[Integers, Booleans]:
    """Returns the rows in the order of user and item, and which repeat the pair before them."""
    pairs = users.codes * np.int64(len(items.keys)) + items.codes
    rows = np.argsort(pairs)
    pairs = pairs[rows]
    return rows, np.append(False, pairs[1:] == pairs[:-1])


def _earliest_of_each_pair(rows: Integers, is_repeat: Booleans, times: Floats | None) -> Integers:
    """Returns one row for each pair: the earliest, and of those, the first in the file."""
    # Only the rows of repeated pairs are sorted again, since they are usually few.
    positions = np.flatnonzero(is_repeat | np.roll(is_repeat, -1))
    repeated = rows[positions]
    pair = np.cumsum(~is_repeat[positions])
    when = repeated if times is None else times[repeated]
    rows[positions] = repeated[np.lexsort((repeated, when, pair))]
    return rows[~is_repeat]
