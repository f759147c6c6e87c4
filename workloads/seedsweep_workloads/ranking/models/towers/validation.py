"""What one replica of a neural recommender learns from, and when it stops."""

import math

import numpy as np
import torch

from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.ranking.evaluation import Evaluation
from seedsweep_workloads.ranking.model import CurvePoint, Task
from seedsweep_workloads.ranking.models.towers.network import TwoTowers
from seedsweep_workloads.ranking.models.towers.settings import (
    MAX_VALIDATION_USERS,
    UPDATES_PER_CHECK,
    TowerSettings,
)


class TrainValidationSplit:
    """A task's training ratings, as a part to train on and a part to validate on."""

    def __init__(self, settings: TowerSettings, task: Task) -> None:
        self.settings = settings
        self.task = task
        self.train, held_out = task.training.split(settings.validation)
        if not self.train.is_relevant.any():  # too little data to hold any out
            self.train, held_out = task.training.split(0)
        self.validation = Evaluation(self.train, held_out, task.k, task.seed, MAX_VALIDATION_USERS)

        # The rows of `train` that an epoch goes through.
        self.examples: Integers
        if settings.objective == "observed":
            self.examples = np.arange(len(self.train.user))
        else:
            self.examples = np.flatnonzero(self.train.is_relevant)

    def initial_network(self, architecture: type[TwoTowers]) -> TwoTowers:
        """Returns an untrained network, with the seed's initial weights."""
        settings, task = self.settings, self.task
        terms = task.texts.shape[1] if settings.uses_texts and task.texts is not None else 0
        network = architecture(settings, self.train.shape, terms, task.seed)
        if settings.uses_ids:  # a user with no example is the average user, and not noise
            examples = np.bincount(self.train.user[self.examples], minlength=self.train.shape[0])
            network.user.embeddings.data[torch.as_tensor(examples == 0)] = 0
        return network


class EarlyStopping:
    """Follows the validation NDCG through one phase of training, and says when to stop.

    Without patience it never stops, and the latest weights always count as the best.
    """

    def __init__(self, patience: int | None, unit: str, max_steps: int) -> None:
        self._patience = patience
        self._unit = unit
        self._max_steps = max_steps
        self._best = -math.inf
        self._waited = 0.0  # checks since the best one
        self._last_step = 0

    def record(self, step: int, total_loss: float, updates: int, ndcg: float | None) -> CurvePoint:
        """Takes a check's NDCG and the updates since the last, and returns the curve's point."""
        if self._patience and ndcg is not None:
            if ndcg > self._best:
                self._best = ndcg
                self._waited = 0
            else:
                self._waited += max(1, updates / UPDATES_PER_CHECK)
        progress = (step - self._last_step) / self._max_steps
        self._last_step = step
        return CurvePoint(
            unit=self._unit,
            step=step,
            loss=total_loss / updates if updates else None,
            validation_ndcg=ndcg,
            kept=self._waited == 0,
            progress=progress,
        )

    @property
    def should_stop(self) -> bool:
        """Whether the patience has run out."""
        return self._patience is not None and self._waited >= self._patience
