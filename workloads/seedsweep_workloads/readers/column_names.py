"""Matching the names of columns, however they are spelt."""

import re
from collections.abc import Collection, Sequence

from seedsweep_workloads.readers.cells import normalised

RECBOLE_TYPE = re.compile(":(token|float)(_seq)?$")

Wanted = Collection[str | int]
"""Columns to read: names, or positions from 1, or from −1 at the end."""


def name_key(name: str) -> str:
    """Returns a key that is equal for `user_id`, `userId`, `User ID` and `user_id:token`."""
    return re.sub("[ _-]", "", RECBOLE_TYPE.sub("", normalised(name).casefold()))


def wanted_columns(names: Sequence[str], wanted: Wanted | None) -> list[int]:
    """Returns the indices of the wanted columns, or of all if `wanted` is None."""
    if wanted is None:
        return list(range(len(names)))
    keys = {name_key(each) if isinstance(each, str) else each for each in wanted}
    return [i for i, name in enumerate(names) if keys & {name_key(name), i + 1, i - len(names)}]
