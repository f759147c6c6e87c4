"""A file of logged decisions: who each was for, when, and what else the file knows of it."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from seedsweep.interface import UserError, count
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers
from seedsweep_workloads.numerics.scaling import outlier_limits
from seedsweep_workloads.numerics.variables import Values
from seedsweep_workloads.readers.categories import MAX_LEVELS
from seedsweep_workloads.readers.cells import PLACEHOLDERS
from seedsweep_workloads.readers.column_names import name_key
from seedsweep_workloads.readers.event_times import TIME_NAMES, read_event_times
from seedsweep_workloads.readers.ids import refuse_rounded
from seedsweep_workloads.readers.labelled import LabelledTable, read_labelled
from seedsweep_workloads.readers.numbers import read_numbers
from seedsweep_workloads.readers.options import LogFile
from seedsweep_workloads.readers.raw_table import RawTable
from seedsweep_workloads.readers.roles import assign_role

_PEOPLE = "user customer visitor client member account person patient subscriber player student"
_ID_NAMES = [f"{who}_id" for who in _PEOPLE.split()]
_USER_NAMES = [*_ID_NAMES, "uid", "username", "user_name", "reviewerID"]
_LIKE_A_USER = re.compile(f"({'|'.join(_PEOPLE.split())}|device|cookie).*id")
# A column with one of these names and few values holds types of user, and not ids.
_VAGUE_NAMES = ["user", "customer", "visitor"]
_FEW_VALUES = 20


class Log(NamedTuple):
    """A log's events, with all that is needed to check that they can be replayed fairly."""

    data: LabelledTable
    users: Integers | None  # each event's; an event with no id has one of its own
    is_anonymous: Booleans
    times: dict[str, Floats]  # by the names of the dropped columns that hold them
    is_dated: bool  # one of those is surely the time of the event, and not of signing up, say
    dropped: dict[str, Values]  # those of the dropped columns that can be grouped


def read_log(options: LogFile, has_reward_range: bool) -> Log:
    """Reads a log. Without a stated range of rewards, one such as 9999 may be refused."""
    outcomes = {"reward": options.reward}
    if options.propensity is not None:
        outcomes["propensity"] = options.propensity
    user = None

    def reserve_user(table: RawTable) -> dict[int, str]:
        """Finds the users' column, and keeps it out of the context unless it is categorical."""
        nonlocal user
        user = _user_column(table, options, {"action": options.action, **outcomes})
        if user is None or user in table.find_all(options.categorical, "categorical"):
            return {}
        return {user: f"user, {count(len(table.text(user).values), 'id')}"}

    data = read_labelled(options, "action", options.action, outcomes, reserve=reserve_user)
    table = data.table
    if not has_reward_range:
        _refuse_a_code_for_missing(table, table.find(options.reward), data.outcomes["reward"])

    dropped = sorted(table.find_all(options.drop, "drop") - {user})
    groupable = {table.name(c): _groupable(table, c, options.decimal) for c in dropped}
    times = read_event_times(table, dropped, options.decimal)
    if user is None:
        users, is_anonymous = None, np.ones(table.rows, bool)
    else:
        users, is_anonymous = _read_users(table, user, options.rounded_ids)
    return Log(
        data=data,
        users=users,
        is_anonymous=is_anonymous,
        times={table.name(column): values for column, values in times.items()},
        is_dated=any(column in times for column in table.named(TIME_NAMES)),
        dropped={name: values for name, values in groupable.items() if values},
    )


def _user_column(table: RawTable, options: LogFile, others: dict[str, str | int]) -> int | None:
    """Returns the column that the study states, or else one whose name suggests users' ids.

    It may be a dropped one, since dropping it doesn't make a user's events independent.
    """
    if options.user is False:
        return None
    roles = {table.find(name, role): role for role, name in others.items()}
    if options.user is not None:
        column = table.find(options.user, "user")
        assign_role(roles, table, column, "user")
        return column
    for column in table.named(_USER_NAMES + _VAGUE_NAMES):
        too_few = _FEW_VALUES if name_key(table.names[column]) in _VAGUE_NAMES else 1
        if column not in roles and len(table.text(column).values) > too_few:
            return column
    for column in sorted(table.find_all(options.drop, "drop") - roles.keys()):
        is_like_a_user = _LIKE_A_USER.fullmatch(name_key(table.names[column]))
        if is_like_a_user and len(table.text(column).values) > _FEW_VALUES:
            return column
    return None


def _read_users(table: RawTable, column: int, may_be_rounded: bool) -> tuple[Integers, Booleans]:
    """Returns each event's user, and which events have no id.

    Users are numbered as they first appear, so that the spelling of the ids changes no result.
    """
    if not may_be_rounded:
        refuse_rounded(table, column)
    ids = table.text(column).codes
    is_anonymous = table.is_missing(column, PLACEHOLDERS)
    own_ids = -1 - np.arange(len(ids))
    users, _ = pd.factorize(np.where(is_anonymous, own_ids, ids))
    return users.astype(np.int64), is_anonymous


def _groupable(table: RawTable, column: int, decimal: str | None) -> Values | None:
    """Returns the column as numbers or as levels, or None if it is text of too many values."""
    with suppress(UserError):
        if numbers := read_numbers(table, [column], decimal):
            return Values(numbers[column].values)
    texts, codes = table.text(column)
    values = pd.to_numeric(texts, errors="coerce").to_numpy(np.float64)
    if np.isfinite(values).mean() > 0.5:  # numbers, with some text among them
        return Values(values[codes])
    if len(texts) > MAX_LEVELS:
        return None
    return Values(codes.astype(np.int64), list(texts))


def _refuse_a_code_for_missing(table: RawTable, column: int, rewards: Floats) -> None:
    """Raises if an outlier among the rewards is all nines, which often stands for unknown."""
    distinct, counts = np.unique(rewards, return_counts=True)
    limits = outlier_limits(distinct, counts)
    if not limits:
        return
    for value in distinct[distinct.clip(*limits) != distinct]:
        if re.fullmatch(r"-?9{3,}", f"{value:.15g}"):
            table.refuse(
                column,
                rewards == value,
                f"the reward, {value:.15g}, is far from all others, and looks like a code for a "
                "missing one. Empty such cells and add 'missing: drop', or if it is real, state "
                "'reward_range'.",
            )
