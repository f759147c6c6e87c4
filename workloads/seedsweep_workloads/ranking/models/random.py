"""The recommender that knows nothing."""

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Booleans, Integers, Singles
from seedsweep_workloads.ranking.feedback import Feedback
from seedsweep_workloads.ranking.model import Cost, Model, Recommender, Shape, Task


class Random(Recommender):
    """Any unrated items, in any order."""

    def cost(self, shape: Shape) -> Cost:
        return Cost(seconds=3e-9 * shape.scored * shape.items, memory=0)

    def without_history(self, training: Feedback) -> Booleans:
        return np.zeros(training.shape[0], bool)  # it has no use for one

    def start(self, task: Task) -> Model:
        return _Draws(task)


class _Draws(Model):
    def __init__(self, task: Task) -> None:
        self._rng, self._items = stream(task.seed, "policy"), task.training.shape[1]

    def scores(self, users: Integers) -> Singles:
        return self._rng.random((len(users), self._items), np.float32)
