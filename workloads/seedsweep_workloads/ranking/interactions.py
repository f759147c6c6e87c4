"""Who rated what and whether it was relevant, and how that is split into two parts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers, Singles
from seedsweep_workloads.numerics.sparse import Sparse


@dataclass(frozen=True)
class Interactions:
    """Ratings as parallel arrays, sorted by user and then by item.

    No pair is there twice, so none can be on both sides of a split.
    """

    shape: tuple[int, int]  # the users and items of the whole data set
    user: Integers
    item: Integers
    is_relevant: Booleans
    order: Floats  # the time, or a position in a shuffle

    def split(self, share: float) -> tuple[Self, Self]:
        """Returns the earlier ratings, and the last `share`. Ties at the cut count as earlier."""
        earlier = len(self.order) - round(share * len(self.order))
        cut = np.partition(self.order, earlier - 1)[earlier - 1] if earlier else -np.inf
        return self._subset(self.order <= cut), self._subset(self.order > cut)

    @cached_property
    def rated(self) -> Sparse:
        """A [users, items] matrix with a 1 for each rating."""
        ones = np.ones(len(self.user), np.float32)
        return csr_array((ones, (self.user, self.item)), shape=self.shape)

    @cached_property
    def relevant(self) -> Sparse:
        """A [users, items] matrix with a 1 for each relevant rating."""
        return self._subset(self.is_relevant).rated

    @cached_property
    def popularity(self) -> Singles:
        """For each item, how many users found it relevant."""
        return self.relevant.sum(axis=0)

    def _subset(self, is_kept: Booleans) -> Self:
        rows = np.flatnonzero(is_kept)
        return type(self)(
            self.shape, self.user[rows], self.item[rows], self.is_relevant[rows], self.order[rows]
        )
