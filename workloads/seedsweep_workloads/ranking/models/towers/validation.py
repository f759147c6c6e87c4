"""What one replica of a neural recommender learns from, and when it stops. Both devices use it."""

import math

import numpy as np
import torch

from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.ranking.evaluation import Evaluation
from seedsweep_workloads.ranking.model import Check, Task
from seedsweep_workloads.ranking.models.towers.network import TwoTowers
from seedsweep_workloads.ranking.models.towers.settings import LONG_STAGE, VALIDATION_USERS, Towers


class TrainValidationSplit:
    """The training ratings: a part that is fitted, and a part that is held out to check on."""

    def __init__(self, settings: Towers, task: Task) -> None:
        self.settings, self.task = settings, task
        self.fitted, held_out = task.training.split(settings.validation)
        if not self.fitted.is_relevant.any():
            self.fitted, held_out = task.training.split(0)
        self.validation = Evaluation(self.fitted, held_out, task.k, task.seed, VALIDATION_USERS)
        self.examples: Integers = np.flatnonzero(
            self.fitted.is_relevant | (settings.objective == "observed")
        )

    def untrained(self, architecture: type[TwoTowers]) -> TwoTowers:
        settings, (training, texts, _, seed) = self.settings, self.task
        terms = texts.shape[1] if settings.uses_texts and texts is not None else 0
        network = architecture(settings, training.shape, terms, seed)
        if settings.uses_ids:  # a user whom training never meets is the average user, not noise
            met = np.bincount(self.fitted.user[self.examples], minlength=training.shape[0])
            network.user.embeddings.data[torch.as_tensor(met == 0)] = 0
        return network


class Stopping:
    """Judges the stages of one phase of training. Without patience, each is the best so far."""

    def __init__(self, patience: int | None, unit: str, most: int) -> None:
        self._patience, self._unit, self._most = patience, unit, most
        self._best, self._waited, self._step = -math.inf, 0.0, 0

    def check(self, step: int, total: float, updates: int, ndcg: float | None) -> Check:
        """`total` is the sum of the losses of the stage's updates."""
        if self._patience and ndcg is not None:
            spent = max(1, updates / LONG_STAGE)
            self._waited = 0 if ndcg > self._best else self._waited + spent
            self._best = max(self._best, ndcg)
        loss, share = total / updates if updates else None, (step - self._step) / self._most
        self._step = step
        return Check(self._unit, step, loss, ndcg, not self._waited, share)

    @property
    def is_over(self) -> bool:
        return self._waited >= (self._patience or math.inf)
