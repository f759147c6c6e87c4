"""A file of logged decisions: who each was for, when, and what else the file knows of it."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedsweep.interface import UserError, count
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.scaling import outlier_limits
from seedsweep_workloads.numerics.variables import Values
from seedsweep_workloads.readers.ids import refuse_rounded
from seedsweep_workloads.readers.labelled import (
    MAX_LEVELS,
    Labelled,
    find_columns,
    read_labelled,
)
from seedsweep_workloads.readers.moments import TIME_NAMES, read_moments
from seedsweep_workloads.readers.numbers import read_numbers
from seedsweep_workloads.readers.options import LogFile
from seedsweep_workloads.readers.sheet import PLACEHOLDERS, Sheet, bare

_PEOPLE = "user customer visitor client member account person patient subscriber player student"
_USER_NAMES = [
    *(f"{who}_id" for who in _PEOPLE.split()),
    "uid",
    "username",
    "user_name",
    "reviewerID",
]
_VAGUE_NAMES = ["user", "customer", "visitor"]  # with few values, such a column is a kind of user
_FEW_KINDS = 20
_LIKE_A_USER = re.compile(f"({'|'.join(_PEOPLE.split())}|device|cookie).*id")


class Log(NamedTuple):
    data: Labelled
    users: Integers | None  # each event's; an event with no id has one of its own
    is_anonymous: NDArray[np.bool_]
    times: dict[str, Floats]  # by the names of the dropped columns that hold them
    is_dated: bool  # one of those is surely the time of the event, and not of signing up, say
    dropped: dict[str, Values]  # those of the dropped columns that can be grouped


def read_log(world: LogFile, has_reward_range: bool) -> Log:
    apart = {"reward": world.reward}
    if world.propensity is not None:
        apart["propensity"] = world.propensity
    user = None

    def reserve(sheet: Sheet) -> dict[int, str]:
        nonlocal user
        user = _user_column(sheet, world, {"action": world.action, **apart})
        if user is None or user in find_columns(sheet, world.categorical, "categorical"):
            return {}
        return {user: f"user, {count(len(sheet.text(user).values), 'id')}"}

    data = read_labelled(world, "action", world.action, apart, reserve=reserve)
    sheet = data.sheet
    if not has_reward_range:
        _refuse_a_code_for_missing(sheet, sheet.find(world.reward), data.apart["reward"])

    dropped = find_columns(sheet, world.drop, "drop") - {user}
    groupable = {
        sheet.name(column): _groupable(sheet, column, world.decimal) for column in sorted(dropped)
    }
    times = read_moments(sheet, sorted(dropped), world.decimal)
    if user is not None and not world.rounded_ids:
        refuse_rounded(sheet, user)
    is_anonymous = (
        np.ones(sheet.rows, bool) if user is None else sheet.is_missing(user, PLACEHOLDERS)
    )
    return Log(
        data,
        None if user is None else _users(sheet.text(user).codes, is_anonymous),
        is_anonymous,
        {sheet.name(column): values for column, values in times.items()},
        not times.keys().isdisjoint(sheet.named(TIME_NAMES)),
        {name: values for name, values in groupable.items() if values},
    )


def _user_column(sheet: Sheet, world: LogFile, others: dict[str, str | int]) -> int | None:
    """One with a usual name counts even if it is dropped, since its events are no less alike."""
    if world.user is False:
        return None
    roles = {sheet.find(name, key): key for key, name in others.items()}
    if world.user is not None:
        if (column := sheet.find(world.user, "user")) in roles:
            raise UserError(
                f"{sheet.name(column)} can't be both the {roles[column]} and the user.", "user"
            )
        return column
    for column in sheet.named(_USER_NAMES + _VAGUE_NAMES):
        fewest = _FEW_KINDS if bare(sheet.names[column]) in _VAGUE_NAMES else 1
        if column not in roles and len(sheet.text(column).values) > fewest:
            return column
    for column in sorted(find_columns(sheet, world.drop, "drop") - roles.keys()):
        is_named = _LIKE_A_USER.fullmatch(bare(sheet.names[column]))
        if is_named and len(sheet.text(column).values) > _FEW_KINDS:
            return column
    return None


def _users(ids: NDArray[np.int32], is_anonymous: NDArray[np.bool_]) -> Integers:
    """Numbered as they first appear, so that the ids' spelling changes no result."""
    codes = np.where(is_anonymous, -1 - np.arange(len(ids)), ids)
    return pd.factorize(codes)[0].astype(np.int64)


def _groupable(sheet: Sheet, column: int, decimal: str | None) -> Values | None:
    with suppress(UserError):
        if numbers := read_numbers(sheet, [column], decimal):
            return Values(numbers[column].values)
    texts, codes = sheet.text(column)
    if (
        np.isfinite(values := pd.to_numeric(texts, errors="coerce").to_numpy(np.float64)).mean()
        > 0.5
    ):
        return Values(values[codes])  # numbers with some text among them
    return Values(codes.astype(np.int64), list(texts)) if len(texts) <= MAX_LEVELS else None


def _refuse_a_code_for_missing(sheet: Sheet, column: int, rewards: Floats) -> None:
    """A far reward may be real. One that is all nines is likelier to stand for an unknown one."""
    if not (limits := outlier_limits(*np.unique(rewards, return_counts=True))):
        return
    for value in np.unique(rewards[rewards.clip(*limits) != rewards]):
        if re.fullmatch(r"-?9{3,}", f"{value:.15g}"):
            sheet.refuse(
                column,
                rewards == value,
                f"the reward, {value:.15g}, is far from all others, and looks like a code for a "
                "missing one. Empty such cells and add 'missing: drop', or if it is real, state "
                "'reward_range'.",
            )
