"""The study keys of a ranking study, and what a world must load for it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from seedsweep.interface import (
    PREPARATION,
    About,
    Curve,
    Metric,
    Reference,
    UserError,
    Whole,
    Workload,
    World,
    count,
    stream,
)
from seedsweep_workloads.numerics.arrays import Booleans, Integers
from seedsweep_workloads.numerics.sparse import Sparse, row_sizes
from seedsweep_workloads.ranking.evaluation import metrics, perfect
from seedsweep_workloads.ranking.experiment import RankingExperiment
from seedsweep_workloads.ranking.feedback import Feedback
from seedsweep_workloads.ranking.model import Recommender, Shape
from seedsweep_workloads.ranking.texts import tf_idf
from seedsweep_workloads.readers.rating_data import Ratings


class Ranking(Workload):
    policy_group = Recommender.group

    k: Whole = Field(default=10, ge=1, le=1_000)

    @property
    def metrics(self) -> Sequence[Metric]:
        return metrics(self.k)

    @property
    def curves(self) -> Sequence[Curve]:
        return [
            Curve(f"Validation NDCG, by {unit}", "validation_ndcg", "step", unit, {"unit": unit})
            for unit in ("epoch", "episode")
        ]

    def prepare(self, world: World) -> RankingExperiment:
        assert isinstance(world, RankingWorld)
        source, everything, about = world.load()
        ratings = everything.core(world.core)
        if not len(ratings.user):
            problem = f"nothing is left of {source}, with {everything}, in its {world.core}-core."
            raise UserError(f"{problem} Lower 'core'.", "core")
        if dropped := len(everything.user) - len(ratings.user):
            about.notes.append(f"{count(dropped, 'rating')} left out by the {world.core}-core")

        is_relevant = _relevance(ratings, world.relevant, source, about)
        texts = _vectors(ratings, world.terms, about)
        size, rows = (len(ratings.user_ids), len(ratings.item_ids)), len(ratings.user)
        times = np.zeros(rows) if ratings.time is None else ratings.time
        relevant_counts = np.bincount(ratings.user[is_relevant])
        shape = Shape(
            *size,
            ratings=rows,
            terms=0 if texts is None else texts.shape[1],
            words=0 if texts is None else float(row_sizes(texts)[ratings.item].mean()),
            scored=int((1 - (1 - world.test) ** relevant_counts).sum()) + 1,
        )
        experiment = RankingExperiment(
            source,
            Feedback(size, ratings.user, ratings.item, is_relevant, times),
            texts,
            ratings.user_ids,
            ratings.item_ids,
            shape,
            shuffled=world.split == "random",
            test_share=world.test,
            k=self.k,
            about=about,
        )
        _describe(experiment, relevant_counts)
        return experiment


class Loaded(NamedTuple):
    source: str
    ratings: Ratings  # with times, if the split needs them
    about: About


class RankingWorld(World):
    workload: ClassVar[type[Workload]] = Ranking

    relevant: float = 4.0
    core: Whole = Field(default=1, ge=1)
    split: Literal["random", "time"] = "random"
    test: float = Field(default=0.2, gt=0, lt=1)
    terms: Whole = Field(default=5_000, ge=1)

    @abstractmethod
    def load(self) -> Loaded: ...


def _relevance(ratings: Ratings, threshold: float, source: str, about: About) -> Booleans:
    if ratings.value is None:
        about.notes.append(f"{ratings}, all relevant")
        return np.ones(len(ratings.user), bool)
    is_relevant, scale = (
        ratings.value >= threshold,
        f"{ratings.value.min():g} to {ratings.value.max():g}",
    )
    if not is_relevant.any():
        raise UserError(
            f"the ratings of {source} run from {scale}, so none is {threshold:g} or more, which "
            "leaves no user to score. Set 'relevant' to the lowest rating that counts.",
            "relevant",
        )
    about.notes.append(f"{ratings}; {is_relevant.sum():,} are {threshold:g} or more, of {scale}")
    return is_relevant


def _vectors(ratings: Ratings, terms: int, about: About) -> Sparse | None:
    if ratings.texts is None:
        return None
    vectors = tf_idf(ratings.texts, terms)
    unknown = ratings.texts.null_count
    wordless = len(ratings.texts) - (0 if vectors is None else np.count_nonzero(row_sizes(vectors)))
    about.notes.append(
        f"Item texts: {count(0 if vectors is None else vectors.shape[1], 'term')}; "
        f"{count(unknown, 'item')} with no metadata, and {wordless - unknown:,} more with no term"
    )
    return vectors


def _describe(experiment: RankingExperiment, relevant_counts: Integers) -> None:
    about, share = experiment.about, f"{100 * experiment.test_share:g}%"
    part = f"a random {share}" if experiment.shuffled else f"the latest {share}"
    about.notes.append(f"Lists of {experiment.k}, tested on {part} of the ratings")
    about.has_groups = not experiment.shuffled
    if experiment.shuffled:
        covered = (
            "seeds vary the split and the initial weights, so the intervals say nothing of "
            "other data"
        )
    else:
        covered = (
            "every seed has the same split, so the intervals include the chance of which "
            "users were tested, which more seeds don't reduce"
        )
    about.caveats.append(f"On this data set ({experiment.source}): {covered}.")
    about.details |= {
        name: getattr(experiment.shape, name) for name in ("users", "items", "ratings", "terms")
    }
    if experiment.shuffled:  # only each user's count matters, which is far quicker to draw
        tested = stream(PREPARATION, "split").binomial(relevant_counts, experiment.test_share)
    else:
        tested = row_sizes(experiment.split(PREPARATION)[1].relevant)
    if tested.any():
        meaning = "every relevant test item first" + ", on a split of its own" * experiment.shuffled
        values = {"raw": perfect(tested[tested > 0], experiment.k)}
        about.references.append(Reference("perfect", f"{meaning}.", values))
