"""Who rated what and whether it was relevant, and how that is cut into two parts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers, Singles
from seedsweep_workloads.numerics.sparse import Sparse


@dataclass(frozen=True)
class Feedback:
    """Sorted by user, then item. No pair is there twice, so none can be on both sides of a cut."""

    shape: tuple[int, int]  # the users and items of the whole data set
    user: Integers
    item: Integers
    is_relevant: Booleans
    order: Floats  # the time, or a place in a shuffle

    def split(self, share: float) -> tuple[Self, Self]:
        """The rest, and the last `share`. Ratings that tie at the cut go with the rest."""
        earlier = len(self.order) - round(share * len(self.order))
        cut = np.partition(self.order, earlier - 1)[earlier - 1] if earlier else -np.inf
        return self._part(self.order <= cut), self._part(self.order > cut)

    @cached_property
    def rated(self) -> Sparse:
        """[users, items]: 1 for each rating."""
        ones = np.ones(len(self.user), np.float32)
        return csr_array((ones, (self.user, self.item)), shape=self.shape)

    @cached_property
    def relevant(self) -> Sparse:
        return self._part(self.is_relevant).rated

    @cached_property
    def popularity(self) -> Singles:
        """[items]: how many found each relevant."""
        return self.relevant.sum(axis=0)

    def _part(self, is_kept: Booleans) -> Self:
        rows = np.flatnonzero(is_kept)
        user, item, is_relevant, order = self.user, self.item, self.is_relevant, self.order
        return type(self)(self.shape, user[rows], item[rows], is_relevant[rows], order[rows])
