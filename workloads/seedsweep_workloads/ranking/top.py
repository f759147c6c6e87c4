"""Each user's K best items, out of the whole catalogue but for those that they have rated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers, Singles, frozen
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.numerics.counters import STEP, mixed
from seedsweep_workloads.numerics.sparse import Sparse

Salts = NDArray[np.uint64]

FLAT = 1e-6  # scores this close, relatively, differ by float32 rounding at most


class Top(NamedTuple):
    items: Integers  # [users, k], best first; −1 past the end of a short catalogue
    scores: Floats
    is_flat: Booleans  # whether most of the user's items share the best score


Ranker = Callable[[Integers, Sparse, int, Salts], Top]
"""From some users, their rated items, K and their salts."""


def by_scores(scores: Callable[[Integers], Singles]) -> Ranker:
    return lambda users, rated, k, salts: top(scores(users.copy()), rated, k, salts)


def top(scores: Singles, rated: Sparse, k: int, salts: Salts) -> Top:
    """Spoils `scores`. Each user's salt puts tied items in a random order of its own."""
    scores = np.require(scores, np.float32, ["C", "W"])
    if not np.isfinite([scores.min(), scores.max()]).all():
        raise FloatingPointError("an item's score is not finite")
    scores[rated.nonzero()] = -np.inf
    shape = len(scores), k
    found = Top(np.full(shape, -1), np.full(shape, -np.inf), np.empty(len(scores), bool))
    _select(scores, frozen(salts), found)
    return found


@compiled
def _select(scores: Singles, salts: Salts, found: Top) -> None:
    last = found.items.shape[1] - 1
    for user in range(len(scores)):
        row, items, best = scores[user], found.items[user], found.scores[user]
        lots = np.zeros(last + 1, np.uint64)
        least = np.finfo(np.float32).min  # above the rated items' −∞
        for item in range(len(row)):
            if row[item] < least:
                continue
            lot = mixed(salts[user] + np.uint64(item) * np.uint64(STEP))
            score, place = row[item], last + 1
            while place and (score, lot) > (best[place - 1], lots[place - 1]):
                place -= 1
                if place < last:
                    items[place + 1], best[place + 1] = items[place], best[place]
                    lots[place + 1] = lots[place]
            if place <= last:
                items[place], best[place], lots[place] = item, score, lot
                least = max(least, np.float32(best[last]))

        near, tied, unrated = np.float32(best[0] - FLAT * abs(best[0])), 0, 0
        for item in range(len(row)):
            tied += row[item] >= near
            unrated += row[item] > -np.inf
        found.is_flat[user] = unrated > 1 and 2 * tied > unrated
