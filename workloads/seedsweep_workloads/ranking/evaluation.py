"""Precision, recall and NDCG of a model's lists, against ratings that it hasn't seen."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedsweep.interface import PREPARATION, Metric, stream
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers
from seedsweep_workloads.numerics.sparse import row_sizes
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.top_k import Ranker, TopK

SCORES_AT_ONCE = 8_000_000
MAX_GROUPS = 200


def metrics(k: int) -> Sequence[Metric]:
    """Returns the metrics of a ranking study whose lists have `k` items."""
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


def perfect_scores(relevant_counts: Integers, k: int) -> dict[str, float]:
    """Returns the scores of lists that put each user's relevant test items first."""
    hits = np.minimum(relevant_counts, k)
    return {
        f"ndcg@{k}": 1.0,
        f"precision@{k}": float(hits.mean() / k),
        f"recall@{k}": float((hits / relevant_counts).mean()),
    }


class RankedBatch(NamedTuple):
    """The lists of a batch of users, and which of their items are relevant."""

    users: Integers
    top: TopK
    hits: Booleans  # [users, k]


class Evaluation:
    """Scores each user with a relevant held-out item, or a sample of `max_users` of them."""

    def __init__(
        self,
        seen: Interactions,
        held_out: Interactions,
        k: int,
        seed: int,
        max_users: int | None = None,
    ) -> None:
        self._seen = seen
        self._relevant = held_out.relevant
        self._k = k
        self.users = np.flatnonzero(row_sizes(self._relevant))
        if max_users and len(self.users) > max_users:
            sample = stream(seed, "sample").choice(self.users, max_users, replace=False)
            self.users = np.sort(sample)
        self._tie_seeds = stream(seed, "ties").integers(2**64, size=seen.shape[0], dtype=np.uint64)

    def batches(self, rank: Ranker) -> Iterator[RankedBatch]:
        """Yields the users' lists, in batches small enough for their scores to fit in memory."""
        size = max(1, SCORES_AT_ONCE // max(self._seen.shape[1], self._k))
        for users in np.split(self.users, range(size, len(self.users), size)):
            top = rank(users, self._seen.rated[users], self._k, self._tie_seeds[users])
            hits = self._relevant[users.repeat(self._k), top.items.ravel()] > 0
            yield RankedBatch(users, top, hits.reshape(-1, self._k) & (top.items >= 0))

    def ndcg(self, rank: Ranker) -> float | None:
        """Returns the ranker's mean NDCG, or None if there is no user to score."""
        if not len(self.users):
            return None
        hits = np.concatenate([batch.hits for batch in self.batches(rank)])
        return float(self._by_user(hits)[f"ndcg@{self._k}"].mean())

    def report(self, hits: Booleans, is_flat: Booleans) -> dict[str, float]:
        """Returns every metric, from all the batches' `hits` and `is_flat`."""
        means = {name: float(values.mean()) for name, values in self._by_user(hits).items()}
        # Flat scores are no sign of a collapse where there was nothing to learn from.
        has_history = row_sizes(self._seen.relevant)[self.users] > 0
        return means | {
            "users_scored": len(self.users),
            "users_cold": np.count_nonzero(row_sizes(self._seen.rated)[self.users] == 0),
            "users_left_out": self._seen.shape[0] - len(self.users),
            "collapsed": 2 * is_flat[has_history].sum() > has_history.sum(),
        }

    def by_group(self, hits: Booleans) -> dict[str, NDArray[Any]]:
        """Returns the columns of the `groups` table: the scores of random groups of users.

        The groups are the same under every seed. A group's value is the overall mean, plus the sum
        of its users' residuals divided by the mean size of a group. With one user in a group, that
        is the user's own score.
        """
        groups = min(len(hits), MAX_GROUPS)
        group = stream(PREPARATION, "groups").permutation(len(hits)) % groups
        columns: dict[str, NDArray[Any]] = {"group": np.arange(groups)}
        for name, values in self._by_user(hits).items():
            residuals = np.bincount(group, values - values.mean())
            columns[name] = values.mean() + residuals * groups / len(hits)
        return columns

    def _by_user(self, hits: Booleans) -> dict[str, Floats]:
        """Returns each user's NDCG, precision and recall, with binary relevance."""
        relevant_counts = row_sizes(self._relevant)[self.users]
        discounts = 1 / np.log2(np.arange(self._k) + 2)
        ideal = discounts.cumsum()[np.minimum(relevant_counts, self._k) - 1]
        return {
            f"ndcg@{self._k}": (hits * discounts).cumsum(axis=1)[:, -1] / ideal,
            f"precision@{self._k}": hits.mean(axis=1),
            f"recall@{self._k}": hits.sum(axis=1) / relevant_counts,
        }
