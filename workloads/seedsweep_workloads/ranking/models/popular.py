"""The baseline that many published models fail to beat."""

import numpy as np

from seedsweep_workloads.numerics.arrays import Integers, Singles
from seedsweep_workloads.ranking.model import Cost, Model, Recommender, Shape, Task


class Popular(Recommender):
    """The items with the most relevant training ratings, for everyone."""

    def cost(self, shape: Shape) -> Cost:
        return Cost(seconds=5e-10 * shape.scored * shape.items, memory=0)

    def start(self, task: Task) -> Model:
        return _Counts(task)


class _Counts(Model):
    def __init__(self, task: Task) -> None:
        self._counts = task.training.popularity

    def scores(self, users: Integers) -> Singles:
        return np.tile(self._counts, (len(users), 1))
