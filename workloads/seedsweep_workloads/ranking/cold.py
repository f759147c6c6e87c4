"""Users of whom a model knows nothing get the popular list, as they would in production."""

import numpy as np

from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.numerics.sparse import Sparse
from seedsweep_workloads.ranking.feedback import Feedback
from seedsweep_workloads.ranking.model import Recommender
from seedsweep_workloads.ranking.top import Ranker, Salts, Top, top


def with_popular_fallback(rank: Ranker, settings: Recommender, training: Feedback) -> Ranker:
    is_cold, counts = settings.without_history(training), training.popularity

    def ranked(users: Integers, rated: Sparse, k: int, salts: Salts) -> Top:
        found = rank(users, rated, k, salts)
        rows = np.flatnonzero(is_cold[users] | (found.is_flat & settings.ties_mean_no_evidence))
        if len(rows):
            popular = top(np.tile(counts, (len(rows), 1)), rated[rows], k, salts[rows])
            for part, replacement in zip(found, popular, strict=True):
                part[rows] = replacement
        return found

    return ranked
