"""A data set of ratings, wherever it came from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from seedsweep.interface import count
from seedsweep_workloads.numerics.arrays import Floats, Integers


@dataclass(frozen=True)
class Ratings:
    """Ratings as parallel arrays, with each pair of user and item once.

    They are sorted by user and item, so that the order of a file changes nothing.
    """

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

    def core(self, k: int) -> Self:
        """Returns the k-core: the largest part in which every user and item has k ratings."""
        user_counts = np.bincount(self.user, minlength=len(self.user_ids))
        item_counts = np.bincount(self.item, minlength=len(self.item_ids))
        if (user_counts >= k).all() and (item_counts >= k).all():
            return self
        rows = np.arange(len(self.user))
        while True:
            user, item = self.user[rows], self.item[rows]
            stays = (np.bincount(user)[user] >= k) & (np.bincount(item)[item] >= k)
            if stays.all():
                break
            rows = rows[stays]
        kept_users, user = _renumbered(user)
        kept_items, item = _renumbered(item)
        return type(self)(
            user_ids=self.user_ids.take(kept_users),
            item_ids=self.item_ids.take(kept_items),
            user=user,
            item=item,
            value=None if self.value is None else self.value[rows],
            time=None if self.time is None else self.time[rows],
            texts=None if self.texts is None else self.texts.take(kept_items),
        )


def _renumbered(codes: Integers) -> tuple[Integers, Integers]:
    """Returns what `np.unique(codes, return_inverse=True)` does, without its sort."""
    is_used = np.bincount(codes) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[codes]
