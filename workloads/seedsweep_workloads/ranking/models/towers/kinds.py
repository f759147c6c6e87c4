"""The two-tower recommenders that a study can name, and what they cost."""

import numpy as np

from seedsweep.interface import UserError
from seedsweep_workloads.numerics.arrays import Booleans
from seedsweep_workloads.numerics.sparse import row_sizes
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.model import Cost, DataSize, Model, Recommender, Task
from seedsweep_workloads.ranking.models.towers.settings import (
    MAX_VALIDATION_USERS,
    UPDATES_PER_CHECK,
    TowerSettings,
)

_USUAL_EPOCHS = 30  # before early stopping, when epochs are short


class Towers(TowerSettings, Recommender):
    """A recommender whose score comes from a user's vector and an item's."""

    def cost(self, size: DataSize) -> Cost:
        if self.uses_texts and not size.terms:
            raise UserError(
                "this model needs item texts, and the world has none. Add a file of them to the "
                "world, such as 'items: movies.csv'.",
                "kind",
            )
        negatives = min(self.negatives, size.items) if self.objective == "softmax" else 0
        return Cost(self._seconds(size, negatives), self._bytes(size, negatives))

    def without_history(self, training: Interactions) -> Booleans:
        if self.uses_texts or self.objective == "observed":  # then low ratings count too
            return np.logical_not(row_sizes(training.rated))
        return super().without_history(training)

    def start(self, task: Task) -> Model:
        from seedsweep_workloads.ranking.models.towers.training import TowerModel

        return TowerModel(self, task)

    def _seconds(self, size: DataSize, negatives: int) -> float:
        per_score = 1e-9 * self.width / 16
        per_update = 2e-3 + self.batch_size * (1e-7 * self.width + 4 * per_score * negatives)
        if self.uses_texts:
            per_update += 2e-8 * self.width * size.terms
        updates = 0.5 * size.ratings / self.batch_size
        validation_users = min(size.scored_users, MAX_VALIDATION_USERS)
        per_epoch = per_update * updates + per_score * validation_users * size.items
        epochs: float = self.epochs
        if self.patience:
            epochs = min(epochs, 1 + _USUAL_EPOCHS / max(1, updates / UPDATES_PER_CHECK))
        return epochs * per_epoch + per_score * size.scored_users * size.items

    def _bytes(self, size: DataSize, negatives: int) -> float:
        weight_rows = size.users + size.items if self.uses_ids else 0
        profile_entries = 0.0
        if self.uses_texts:
            weight_rows += 2 * size.terms
            profile_entries = min(size.ratings * size.terms_per_text, size.users * size.terms)
        # Four copies of the weights: themselves, Adam's two moments, and the best so far.
        floats = self.width * (4 * weight_rows + 4 * size.items + 12 * self.width)
        floats += self.batch_size * (6 * negatives + 20 * self.width)
        return 4 * floats + 24 * profile_entries


class Content(Towers):
    """Two towers on text: an item's TF-IDF, and the mean of those of a user's items."""

    uses_ids = False
    uses_texts = True


class Collaborative(Towers):
    """Two towers that are embeddings of the user's and the item's id."""

    uses_ids = True
    uses_texts = False


class Hybrid(Towers):
    """Two towers, each on an embedding of the id and on text."""

    uses_ids = True
    uses_texts = True
