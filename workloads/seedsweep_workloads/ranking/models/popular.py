"""Ranking by popularity: the baseline that many published models fail to beat."""

import numpy as np

from seedsweep_workloads.numerics.arrays import Integers, Singles
from seedsweep_workloads.ranking.model import Cost, DataSize, Model, Recommender, Task


class Popular(Recommender):
    """The items with the most relevant training ratings, for everyone."""

    def cost(self, size: DataSize) -> Cost:
        return Cost(seconds=5e-10 * size.scored_users * size.items, memory=0)

    def start(self, task: Task) -> Model:
        return _PopularModel(task)


class _PopularModel(Model):
    def __init__(self, task: Task) -> None:
        self._counts = task.training.popularity

    def scores(self, users: Integers) -> Singles:
        return np.tile(self._counts, (len(users), 1))
