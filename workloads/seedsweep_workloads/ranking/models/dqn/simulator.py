"""Episodes made from training ratings: find the relevant items that are hidden from a profile."""

import math
from typing import NamedTuple, Self

import numpy as np

from seedsweep_workloads.numerics.arrays import Booleans, Integers
from seedsweep_workloads.numerics.sparse import row_sizes
from seedsweep_workloads.ranking.feedback import Feedback
from seedsweep_workloads.ranking.models.dqn.settings import DQN


class State(NamedTuple):
    """The user's profile is their rated items, less the candidates that are still hidden."""

    user: int
    candidates: Integers
    is_hidden: Booleans
    is_open: Booleans  # not yet offered

    def after(self, choice: int) -> tuple[float, Self]:
        """The reward for offering this candidate, and the state that follows."""
        others = np.arange(len(self.candidates)) != choice
        following = self._replace(is_hidden=self.is_hidden & others, is_open=self.is_open & others)
        return float(self.is_hidden[choice]), following

    @property
    def is_terminal(self) -> bool:
        return not self.is_hidden.any()


class Simulator:
    def __init__(self, settings: DQN, feedback: Feedback) -> None:
        self._settings, self._rated, self._liked = settings, feedback.rated, feedback.relevant
        self._users = np.flatnonzero(row_sizes(self._liked))

    def start(self, rng: np.random.Generator) -> State:
        """The candidates are the hidden items and random unrated ones, shuffled."""
        user, items = int(rng.choice(self._users)), self._rated.shape[1]
        rated, liked = (
            m.indices[m.indptr[user] : m.indptr[user + 1]] for m in (self._rated, self._liked)
        )
        size = min(self._settings.candidates, items)
        hidden = min(
            math.ceil(self._settings.hide * len(liked)), self._settings.steps, math.ceil(size / 2)
        )
        drawn = rng.choice(items, min(items, size + len(rated)), replace=False)
        chosen = np.concatenate(
            [rng.choice(liked, hidden, replace=False), drawn[~np.isin(drawn, rated)]]
        )
        places = rng.permutation(size)  # those past a short list's end are never open
        return State(user, np.resize(chosen, size)[places], places < hidden, places < len(chosen))
