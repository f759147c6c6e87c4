"""Each user's K best items, out of all those in the catalogue that they haven't rated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers, Singles, frozen
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.numerics.counters import STEP, mixed
from seedsweep_workloads.numerics.sparse import Sparse

TieSeeds = NDArray[np.uint64]
"""A random number for each user, which decides the order of their items of equal score."""

FLAT_TOLERANCE = 1e-6  # scores this close, relatively, differ by float32 rounding at most


class TopK(NamedTuple):
    """The recommendation lists of some users."""

    items: Integers  # [users, k], best first; −1 past the end of a short catalogue
    scores: Floats  # [users, k]
    is_flat: Booleans  # [users]: whether most of the user's items share the best score


Ranker = Callable[[Integers, Sparse, int, TieSeeds], TopK]
"""Makes the lists of some users, given their rated items, K and their tie seeds."""


def ranker_from(scores: Callable[[Integers], Singles]) -> Ranker:
    """Returns a ranker that orders the items by a model's scores."""

    def rank(users: Integers, rated: Sparse, k: int, tie_seeds: TieSeeds) -> TopK:
        return top_k(scores(users.copy()), rated, k, tie_seeds)

    return rank


def top_k(scores: Singles, rated: Sparse, k: int, tie_seeds: TieSeeds) -> TopK:
    """Returns each user's best unrated items. It may overwrite `scores`, [users, items]."""
    scores = np.require(scores, np.float32, ["C", "W"])
    if not np.isfinite([scores.min(), scores.max()]).all():
        raise FloatingPointError("an item's score is not finite")
    scores[rated.nonzero()] = -np.inf
    users = len(scores)
    top = TopK(
        items=np.full((users, k), -1),
        scores=np.full((users, k), -np.inf),
        is_flat=np.empty(users, bool),
    )
    _select(scores, frozen(tie_seeds), top)
    return top


@compiled
def _select(scores: Singles, tie_seeds: TieSeeds, top: TopK) -> None:
    """Fills `top` by insertion sort, on the score and then on a hash of the seed and the item."""
    last = top.items.shape[1] - 1
    for user in range(len(scores)):
        row = scores[user]
        items, best = top.items[user], top.scores[user]
        tie_breakers = np.zeros(last + 1, np.uint64)
        threshold = np.finfo(np.float32).min  # above the rated items' −∞
        for item in range(len(row)):
            score = row[item]
            if score < threshold:
                continue
            tie_breaker = mixed(tie_seeds[user] + np.uint64(item) * np.uint64(STEP))
            rank = last + 1
            while rank and (score, tie_breaker) > (best[rank - 1], tie_breakers[rank - 1]):
                rank -= 1
                if rank < last:
                    items[rank + 1] = items[rank]
                    best[rank + 1] = best[rank]
                    tie_breakers[rank + 1] = tie_breakers[rank]
            if rank <= last:
                items[rank] = item
                best[rank] = score
                tie_breakers[rank] = tie_breaker
                threshold = max(threshold, np.float32(best[last]))

        nearly_best = np.float32(best[0] - FLAT_TOLERANCE * abs(best[0]))
        tied = unrated = 0
        for item in range(len(row)):
            tied += row[item] >= nearly_best
            unrated += row[item] > -np.inf
        top.is_flat[user] = unrated > 1 and 2 * tied > unrated
