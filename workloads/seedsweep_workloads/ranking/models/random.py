"""Ranking at random: the score that a model gets by chance."""

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Booleans, Integers, Singles
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.model import Cost, DataSize, Model, Recommender, Task


class Random(Recommender):
    """Any unrated items, in any order."""

    def cost(self, size: DataSize) -> Cost:
        return Cost(seconds=3e-9 * size.scored_users * size.items, memory=0)

    def without_history(self, training: Interactions) -> Booleans:
        return np.zeros(training.shape[0], bool)  # its lists are random for every user

    def start(self, task: Task) -> Model:
        return _RandomModel(task)


class _RandomModel(Model):
    def __init__(self, task: Task) -> None:
        self._rng = stream(task.seed, "policy")
        self._items = task.training.shape[1]

    def scores(self, users: Integers) -> Singles:
        return self._rng.random((len(users), self._items), np.float32)
