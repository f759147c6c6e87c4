"""What a recommender provides. It is given the training ratings, and nothing of the others."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from seedsweep.interface import Policy
from seedsweep_workloads.numerics.arrays import Booleans, Integers, Singles
from seedsweep_workloads.numerics.sparse import Sparse, row_sizes
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.top_k import Ranker, ranker_from


class DataSize(NamedTuple):
    """The size of the whole data set, from which costs are estimated."""

    users: int
    items: int
    ratings: int
    terms: int  # 0 without item texts
    terms_per_text: float  # distinct ones, in the text of the average rating's item
    scored_users: int  # about how many will have a relevant test item


class Cost(NamedTuple):
    """Rough figures for one replica: training, and computing the scored users' scores."""

    seconds: float
    memory: float  # bytes


class Task(NamedTuple):
    """All that one replica's model is given."""

    training: Interactions
    texts: Sparse | None  # [items, terms]: TF-IDF
    k: int
    seed: int


class CurvePoint(NamedTuple):
    """A point of a learning curve, taken when a model is checked on its validation ratings."""

    unit: str  # what `step` counts
    step: int
    loss: float | None
    validation_ndcg: float | None
    kept: bool  # whether these weights replaced those kept so far
    progress: float  # since the last point, as a share of all the training that is allowed


class Model(ABC):
    """One replica of a recommender: it learns from a task, and then scores items."""

    def train(self) -> Iterator[CurvePoint]:
        """Trains the model, and yields its learning curve.

        A model that is fitted in one step does that when it is made, and needn't override this.
        """
        yield from ()

    @abstractmethod
    def scores(self, users: Integers) -> Singles:
        """Returns [users, items] scores, higher for better.

        The caller leaves out rated items and breaks ties.
        """


class ModelStack(Protocol):
    """Replicas of one recommender that train together, one for each of some tasks."""

    def train(self) -> Iterator[tuple[int, CurvePoint]]:
        """Trains them all, and yields each point of a learning curve with its task's index."""

    def rankers(self) -> Iterable[Ranker]:
        """Returns the trained replicas' rankers, in the order of the tasks."""


class SingleModel(NamedTuple):
    """A `ModelStack` of one model."""

    model: Model

    def train(self) -> Iterator[tuple[int, CurvePoint]]:
        """Trains the model, whose task has the index 0."""
        return ((0, point) for point in self.model.train())

    def rankers(self) -> Iterable[Ranker]:
        """Returns the one ranker."""
        return [ranker_from(self.model.scores)]


class Recommender(Policy):
    """A policy of a ranking study: its settings, and how to make a model from them."""

    group = "seedsweep.recommenders"
    # If true, a user whose items nearly all tie gets the popular list.
    ties_mean_no_evidence: ClassVar[bool] = False

    def model_post_init(self, _: Any) -> None:
        self.refuse_uncalled("start", "fit", "scores")

    def without_history(self, training: Interactions) -> Booleans:
        """Returns which users the model can learn nothing about. They get the popular list."""
        return np.logical_not(row_sizes(training.relevant))

    @abstractmethod
    def cost(self, size: DataSize) -> Cost:
        """Returns a replica's rough cost, or raises a UserError if the data won't do."""

    @abstractmethod
    def start(self, task: Task) -> Model:
        """Returns a new model for the task, on which `train` is then called."""
