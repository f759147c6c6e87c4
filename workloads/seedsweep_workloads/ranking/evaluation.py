"""Precision, recall and NDCG of a model's lists, against ratings that it hasn't seen."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedsweep.interface import PREPARATION, Metric, stream
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers
from seedsweep_workloads.numerics.sparse import row_sizes
from seedsweep_workloads.ranking.feedback import Feedback
from seedsweep_workloads.ranking.top import Ranker, Top

SCORES_AT_ONCE = 8_000_000
MOST_GROUPS = 200


def metrics(k: int) -> Sequence[Metric]:
    score = partial(Metric, headline=True, is_share=True)
    flat = "most users with a history got one score for most items, so their lists are random."
    return (
        score(f"ndcg@{k}", "higher", "discounted hits, over the best possible"),
        score(f"precision@{k}", "higher", f"hits, over {k}"),
        score(f"recall@{k}", "higher", "hits, over the relevant test items"),
        Metric("users_scored", None, "those with a relevant test item", headline=True),
        Metric("users_cold", None, "those of them with no training rating", headline=True),
        Metric("users_left_out", None, "those with no relevant test item"),
        Metric("collapsed", "lower", flat, alarm=True),
    )


def perfect(relevant: Integers, k: int) -> dict[str, float]:
    """The scores of lists with every relevant test item first. Each user has that many."""
    hits = np.minimum(relevant, k)
    return {
        f"ndcg@{k}": 1.0,
        f"precision@{k}": float(hits.mean() / k),
        f"recall@{k}": float((hits / relevant).mean()),
    }


class Lists(NamedTuple):
    users: Integers
    top: Top
    hits: Booleans  # [users, k]


class Evaluation:
    """Scores each user with a relevant held-out item, or a sample of `most` of them."""

    def __init__(
        self, seen: Feedback, held_out: Feedback, k: int, seed: int, most: int | None = None
    ) -> None:
        self._seen, self._relevant, self._k = seen, held_out.relevant, k
        self.users = np.flatnonzero(row_sizes(self._relevant))
        if most and len(self.users) > most:
            self.users = np.sort(stream(seed, "sample").choice(self.users, most, replace=False))
        self._salts = stream(seed, "ties").integers(2**64, size=seen.shape[0], dtype=np.uint64)

    def lists(self, rank: Ranker) -> Iterator[Lists]:
        step = max(1, SCORES_AT_ONCE // max(self._seen.shape[1], self._k))
        for users in np.split(self.users, range(step, len(self.users), step)):
            found = rank(users, self._seen.rated[users], self._k, self._salts[users])
            hits = self._relevant[users.repeat(self._k), found.items.ravel()] > 0
            yield Lists(users, found, hits.reshape(-1, self._k) & (found.items >= 0))

    def quality(self, hits: Booleans) -> dict[str, float]:
        """Means over the users, from [users, k] hits."""
        return {name: float(values.mean()) for name, values in self._by_user(hits).items()}

    def by_group(self, hits: Booleans) -> dict[str, NDArray[Any]]:
        """The columns of `GROUPS`. Users are dealt into groups alike under every seed.

        A group's value is the mean, plus its users' total distance from that over a group's mean
        size. With one user a group, that is the user's own score.
        """
        groups = min(len(hits), MOST_GROUPS)
        group = stream(PREPARATION, "groups").permutation(len(hits)) % groups
        columns: dict[str, NDArray[Any]] = {"group": np.arange(groups)}
        for name, values in self._by_user(hits).items():
            distances = np.bincount(group, values - values.mean())
            columns[name] = values.mean() + distances * groups / len(hits)
        return columns

    def _by_user(self, hits: Booleans) -> dict[str, Floats]:
        """Relevance is binary."""
        relevant = row_sizes(self._relevant)[self.users]
        discounts = 1 / np.log2(np.arange(self._k) + 2)
        ideal = discounts.cumsum()[np.minimum(relevant, self._k) - 1]
        return {
            f"ndcg@{self._k}": (hits * discounts).cumsum(axis=1)[:, -1] / ideal,
            f"precision@{self._k}": hits.mean(axis=1),
            f"recall@{self._k}": hits.sum(axis=1) / relevant,
        }

    def ndcg(self, rank: Ranker) -> float | None:
        if not len(self.users):
            return None
        hits = np.concatenate([lists.hits for lists in self.lists(rank)])
        return float(self.quality(hits)[f"ndcg@{self._k}"])

    def report(self, hits: Booleans, is_flat: Booleans) -> dict[str, float]:
        """Every metric. A user with no history can't be told apart, so shows no collapse."""
        has_history = row_sizes(self._seen.relevant)[self.users] > 0
        return self.quality(hits) | {
            "users_scored": len(self.users),
            "users_cold": np.count_nonzero(row_sizes(self._seen.rated)[self.users] == 0),
            "users_left_out": self._seen.shape[0] - len(self.users),
            "collapsed": 2 * is_flat[has_history].sum() > has_history.sum(),
        }
