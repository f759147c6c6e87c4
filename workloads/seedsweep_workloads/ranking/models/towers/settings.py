"""The parameters of the two-tower models. They learn in `neural/`, which needs PyTorch."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from seedsweep.interface import UserError, Whole
from seedsweep_workloads.numerics.arrays import Booleans
from seedsweep_workloads.numerics.sparse import row_sizes
from seedsweep_workloads.ranking.feedback import Feedback
from seedsweep_workloads.ranking.model import Cost, Model, Recommender, Shape, Task

VALIDATION_USERS = 5_000

LONG_STAGE = 250
"""Patience is for crossing a plateau, so a stage of more updates than this uses up more of it."""

_USUAL_EPOCHS = 30


class Towers(Recommender):
    uses_ids: ClassVar[bool]
    uses_texts: ClassVar[bool]

    width: Whole = Field(default=64, ge=1)
    objective: Literal["softmax", "observed"] = "softmax"
    negatives: Whole = Field(default=1024, ge=1)
    learning_rate: float = Field(default=0.005, gt=0)
    batch_size: Whole = Field(default=512, ge=1)
    dropout: float = Field(default=0.3, ge=0, lt=1)
    epochs: Whole = Field(default=50, ge=1)
    validation: float = Field(default=0.1, ge=0, lt=1)
    patience: Whole | None = Field(default=10, ge=1)

    def cost(self, shape: Shape) -> Cost:
        if self.uses_texts and not shape.terms:
            raise UserError(
                "this model needs item texts, and the world has none. Add a file of them to the "
                "world, such as 'items: movies.csv'.",
                "kind",
            )
        negatives = min(self.negatives, shape.items) * (self.objective == "softmax")
        pair = 1e-9 * self.width / 16
        step = 2e-3 + self.batch_size * (1e-7 * self.width + 4 * pair * negatives)
        step += self.uses_texts * 2e-8 * self.width * shape.terms
        updates = 0.5 * shape.ratings / self.batch_size
        epoch = step * updates + pair * min(shape.scored, VALIDATION_USERS) * shape.items
        usual = 1 + _USUAL_EPOCHS / max(1, updates / LONG_STAGE)
        epochs = min(self.epochs, usual) if self.patience else self.epochs
        seconds = epochs * epoch + pair * shape.scored * shape.items

        # The weights, Adam's two moments and the best weights so far; then the users' profiles.
        rows = self.uses_ids * (shape.users + shape.items) + self.uses_texts * 2 * shape.terms
        floats = self.width * (4 * rows + 4 * shape.items + 12 * self.width)
        floats += self.batch_size * (6 * negatives + 20 * self.width)
        profiles = self.uses_texts * min(shape.ratings * shape.words, shape.users * shape.terms)
        return Cost(seconds, 4 * floats + 24 * profiles)

    def without_history(self, training: Feedback) -> Booleans:
        if self.uses_texts or self.objective == "observed":  # then low ratings count too
            return np.logical_not(row_sizes(training.rated))
        return super().without_history(training)

    def start(self, task: Task) -> Model:
        from seedsweep_workloads.ranking.models.towers.training import TowerModel

        return TowerModel(self, task)


class Content(Towers):
    """Two towers on text: an item's TF-IDF, and the mean of those of a user's items."""

    uses_ids, uses_texts = False, True


class Collaborative(Towers):
    """Two towers that are embeddings of the user's and the item's id."""

    uses_ids, uses_texts = True, False


class Hybrid(Towers):
    """Two towers, each on an embedding of the id and on text."""

    uses_ids, uses_texts = True, True
