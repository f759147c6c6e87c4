"""A data set of ratings, wherever it came from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from seedsweep.interface import count
from seedsweep_workloads.numerics.arrays import Floats, Integers


@dataclass(frozen=True)
class Ratings:
    """Each pair of user and item once, sorted, so that the order of a file changes nothing."""

    user_ids: pa.Array
    item_ids: pa.Array
    user: Integers  # each rating's index into the ids
    item: Integers
    value: Floats | None  # None when every row is a positive
    time: Floats | None
    texts: pa.Array | None  # of each item; null for one that has no metadata

    def __str__(self) -> str:
        return (
            f"{count(len(self.user), 'rating')} by {count(len(self.user_ids), 'user')} "
            f"of {count(len(self.item_ids), 'item')}"
        )

    def core(self, least: int) -> Self:
        """The largest part in which every user and every item has `least` ratings or more."""
        counts = np.bincount(self.user), np.bincount(self.item)
        sizes = [len(self.user_ids), len(self.item_ids)]
        if sizes == [int(np.sum(each >= least)) for each in counts]:
            return self
        rows = np.arange(len(self.user))
        while True:
            user, item = self.user[rows], self.item[rows]
            stays = (np.bincount(user)[user] >= least) & (np.bincount(item)[item] >= least)
            if stays.all():
                break
            rows = rows[stays]
        (users, user), (items, item) = _renumbered(user), _renumbered(item)
        return type(self)(
            self.user_ids.take(users),
            self.item_ids.take(items),
            user,
            item,
            None if self.value is None else self.value[rows],
            None if self.time is None else self.time[rows],
            None if self.texts is None else self.texts.take(items),
        )


def _renumbered(codes: Integers) -> tuple[Integers, Integers]:
    """As `np.unique` with the inverse, but with no sort."""
    is_used = np.bincount(codes) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[codes]
