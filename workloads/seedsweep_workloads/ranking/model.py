"""What a recommender provides. It is given the training ratings, and nothing of the others."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from seedsweep.interface import Policy
from seedsweep_workloads.numerics.arrays import Booleans, Integers, Singles
from seedsweep_workloads.numerics.sparse import Sparse, row_sizes
from seedsweep_workloads.ranking.feedback import Feedback
from seedsweep_workloads.ranking.top import Ranker, by_scores


class Shape(NamedTuple):
    """The size of the whole data set."""

    users: int
    items: int
    ratings: int
    terms: int  # 0 without item texts
    words: float  # distinct terms in the text of the average rating's item
    scored: int  # about how many users are ranked for


class Cost(NamedTuple):
    """Rough figures for one replica: training, and computing the scored users' scores."""

    seconds: float
    memory: float  # bytes


class Task(NamedTuple):
    training: Feedback
    texts: Sparse | None  # [items, terms]: TF-IDF
    k: int
    seed: int


class Check(NamedTuple):
    """A point of a learning curve."""

    unit: str  # what `step` counts
    step: int
    loss: float | None
    validation_ndcg: float | None
    kept: bool  # whether these weights replaced those kept so far
    share: float  # of all the training that the settings allow, since the last check


class Model(ABC):
    def train(self) -> Iterator[Check]:
        """For a model that learns in stages. Any other has done so when it is made."""
        yield from ()

    @abstractmethod
    def scores(self, users: Integers) -> Singles:
        """[users, items], higher for better. Rated items and ties are the caller's concern."""


class Stack(Protocol):
    """Replicas that train together. A GPU's is made from a recommender, tasks and a size."""

    def train(self) -> Iterator[tuple[int, Check]]:
        """Each check comes with the number of its task."""

    def rankers(self) -> Iterable[Ranker]: ...


class Alone(NamedTuple):
    """One model, as a stack."""

    model: Model

    def train(self) -> Iterator[tuple[int, Check]]:
        return ((0, check) for check in self.model.train())

    def rankers(self) -> Iterable[Ranker]:
        return [by_scores(self.model.scores)]


class Recommender(Policy):
    group = "seedsweep.recommenders"
    # If so, a user's flat scores give way to popularity.
    ties_mean_no_evidence: ClassVar[bool] = False

    def model_post_init(self, _: Any) -> None:
        self.refuse_uncalled("start", "fit", "scores")

    def without_history(self, training: Feedback) -> Booleans:
        """[users]: those of whom it learns nothing. They are given the popular list."""
        return np.logical_not(row_sizes(training.relevant))

    @abstractmethod
    def cost(self, shape: Shape) -> Cost:
        """Raises a UserError if the data set lacks what the model needs."""

    @abstractmethod
    def start(self, task: Task) -> Model: ...
