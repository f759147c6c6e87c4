"""Episodes made from training ratings: find the relevant items that are hidden from a profile."""

import math
from typing import NamedTuple, Self

import numpy as np

from seedsweep_workloads.numerics.arrays import Booleans, Integers
from seedsweep_workloads.numerics.sparse import Sparse, row_sizes
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.models.dqn.settings import DQNSettings


class State(NamedTuple):
    """Where an episode stands. An action is an index into `candidates`.

    The user's profile is their rated items, less the candidates that are still hidden.
    """

    user: int
    candidates: Integers  # items
    is_hidden: Booleans  # relevant, and not yet found
    is_available: Booleans  # not yet offered

    def step(self, action: int) -> tuple[float, Self]:
        """Returns the reward for offering this candidate, and the next state."""
        others = np.arange(len(self.candidates)) != action
        next_state = self._replace(
            is_hidden=self.is_hidden & others, is_available=self.is_available & others
        )
        return float(self.is_hidden[action]), next_state

    @property
    def is_terminal(self) -> bool:
        """Whether every hidden item has been found."""
        return not self.is_hidden.any()


class Simulator:
    """Starts episodes, each for a random user who has a relevant rating."""

    def __init__(self, settings: DQNSettings, interactions: Interactions) -> None:
        self._settings = settings
        self._rated = interactions.rated
        self._relevant = interactions.relevant
        self._users = np.flatnonzero(row_sizes(self._relevant))

    def start(self, rng: np.random.Generator) -> State:
        """Returns a first state. Its candidates are the hidden items and random unrated ones."""
        settings = self._settings
        user = int(rng.choice(self._users))
        rated = _items_of(self._rated, user)
        relevant = _items_of(self._relevant, user)
        catalogue = self._rated.shape[1]
        size = min(settings.candidates, catalogue)
        hidden = min(math.ceil(settings.hide * len(relevant)), settings.steps, math.ceil(size / 2))

        drawn = rng.choice(catalogue, min(catalogue, size + len(rated)), replace=False)
        unrated = drawn[~np.isin(drawn, rated)]
        items = np.concatenate([rng.choice(relevant, hidden, replace=False), unrated])
        # Too few items are padded with repeats, which are never available.
        order = rng.permutation(size)
        return State(
            user=user,
            candidates=np.resize(items, size)[order],
            is_hidden=order < hidden,
            is_available=order < len(items),
        )


def _items_of(matrix: Sparse, user: int) -> Integers:
    return np.asarray(matrix.indices[matrix.indptr[user] : matrix.indptr[user + 1]], np.int64)
