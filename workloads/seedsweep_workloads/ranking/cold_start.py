"""Users of whom a model knows nothing get the popular list, as they would in production."""

import numpy as np

from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.numerics.sparse import Sparse
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.model import Recommender
from seedsweep_workloads.ranking.top_k import Ranker, TieSeeds, TopK, top_k


def with_popular_fallback(rank: Ranker, recommender: Recommender, training: Interactions) -> Ranker:
    """Returns a ranker like `rank`, but which gives cold users the most popular items."""
    is_cold = recommender.without_history(training)
    popularity = training.popularity

    def rank_or_fall_back(users: Integers, rated: Sparse, k: int, tie_seeds: TieSeeds) -> TopK:
        top = rank(users, rated, k, tie_seeds)
        falls_back = is_cold[users]
        if recommender.ties_mean_no_evidence:
            falls_back = falls_back | top.is_flat
        rows = np.flatnonzero(falls_back)
        if len(rows):
            popular = top_k(np.tile(popularity, (len(rows), 1)), rated[rows], k, tie_seeds[rows])
            top.items[rows] = popular.items
            top.scores[rows] = popular.scores
            top.is_flat[rows] = popular.is_flat
        return top

    return rank_or_fall_back
