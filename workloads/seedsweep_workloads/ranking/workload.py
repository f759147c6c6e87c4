"""The study keys of a ranking study, and how a world's ratings become an experiment."""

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
from seedsweep_workloads.ranking.evaluation import metrics, perfect_scores
from seedsweep_workloads.ranking.experiment import RankingExperiment
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.model import DataSize, Recommender
from seedsweep_workloads.ranking.texts import tf_idf
from seedsweep_workloads.readers.rating_data import Ratings


class Ranking(Workload):
    """Top-K recommendation: models train on some ratings, and are scored on the rest."""

    policy_group = Recommender.group

    k: Whole = Field(default=10, ge=1, le=1_000, description="The length of each user's list.")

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
        source, all_ratings, about = world.load()
        ratings = _k_core(all_ratings, world.core, source, about)
        is_relevant = _relevance(ratings, world.relevant, source, about)
        texts = _text_vectors(ratings, world.terms, about)
        relevant_counts = np.bincount(ratings.user[is_relevant])
        size = _data_size(ratings, texts, relevant_counts, world.test)
        interactions = Interactions(
            shape=(size.users, size.items),
            user=ratings.user,
            item=ratings.item,
            is_relevant=is_relevant,
            order=np.zeros(size.ratings) if ratings.time is None else ratings.time,
        )
        experiment = RankingExperiment(
            source=source,
            interactions=interactions,
            texts=texts,
            user_ids=ratings.user_ids,
            item_ids=ratings.item_ids,
            size=size,
            is_split_at_random=world.split == "random",
            test_share=world.test,
            k=self.k,
            about=about,
        )
        _describe(experiment)
        _add_perfect_reference(experiment, relevant_counts)
        return experiment


class LoadedRatings(NamedTuple):
    """A world's ratings, and what to tell the user about them."""

    source: str  # what messages call the data
    ratings: Ratings  # with times, if the split needs them
    about: About


class RankingWorld(World):
    """A source of ratings, with the settings that say how to split them."""

    workload: ClassVar[type[Workload]] = Ranking

    relevant: float = Field(default=4.0, description="The lowest rating that counts as a hit.")
    core: Whole = Field(
        default=1,
        ge=1,
        description="Keeps the largest part in which every user and item has this many ratings.",
    )
    split: Literal["random", "time"] = Field(
        default="random",
        description="Whether the test ratings are drawn at random, or are the latest of all.",
    )
    test: float = Field(
        default=0.2, gt=0, lt=1, description="The share of the ratings that is held out to test on."
    )
    terms: Whole = Field(
        default=5_000,
        ge=1,
        description="How many of the commonest terms an item's TF-IDF vector has.",
    )

    @abstractmethod
    def load(self) -> LoadedRatings:
        """Reads or generates the ratings. It is called once for a study."""


def _k_core(ratings: Ratings, k: int, source: str, about: About) -> Ratings:
    """Returns the k-core of the ratings, and notes how many it leaves out."""
    core = ratings.core(k)
    if not len(core.user):
        problem = f"nothing is left of {source}, with {ratings}, in its {k}-core."
        raise UserError(f"{problem} Lower 'core'.", "core")
    if dropped := len(ratings.user) - len(core.user):
        about.notes.append(f"{count(dropped, 'rating')} left out by the {k}-core")
    return core


def _relevance(ratings: Ratings, threshold: float, source: str, about: About) -> Booleans:
    """Returns which ratings are relevant, and notes how many."""
    if ratings.value is None:
        about.notes.append(f"{ratings}, all relevant")
        return np.ones(len(ratings.user), bool)
    is_relevant = ratings.value >= threshold
    scale = f"{ratings.value.min():g} to {ratings.value.max():g}"
    if not is_relevant.any():
        raise UserError(
            f"the ratings of {source} run from {scale}, so none is {threshold:g} or more, which "
            "leaves no user to score. Set 'relevant' to the lowest rating that counts.",
            "relevant",
        )
    about.notes.append(f"{ratings}; {is_relevant.sum():,} are {threshold:g} or more, of {scale}")
    return is_relevant


def _text_vectors(ratings: Ratings, max_terms: int, about: About) -> Sparse | None:
    """Returns the items' TF-IDF vectors, and notes how many items have none."""
    if ratings.texts is None:
        return None
    vectors = tf_idf(ratings.texts, max_terms)
    terms = 0 if vectors is None else vectors.shape[1]
    with_terms = 0 if vectors is None else np.count_nonzero(row_sizes(vectors))
    without_metadata = ratings.texts.null_count
    without_terms = len(ratings.texts) - with_terms - without_metadata
    about.notes.append(
        f"Item texts: {count(terms, 'term')}; {count(without_metadata, 'item')} with no metadata, "
        f"and {without_terms:,} more with no term"
    )
    return vectors


def _data_size(
    ratings: Ratings, texts: Sparse | None, relevant_counts: Integers, test_share: float
) -> DataSize:
    chances_of_being_scored = 1 - (1 - test_share) ** relevant_counts
    return DataSize(
        users=len(ratings.user_ids),
        items=len(ratings.item_ids),
        ratings=len(ratings.user),
        terms=0 if texts is None else texts.shape[1],
        terms_per_text=0 if texts is None else float(row_sizes(texts)[ratings.item].mean()),
        scored_users=int(chances_of_being_scored.sum()) + 1,
    )


def _describe(experiment: RankingExperiment) -> None:
    """Tells the user how the ratings are split, and what the intervals then cover."""
    share = f"{100 * experiment.test_share:g}%"
    if experiment.is_split_at_random:
        part = f"a random {share}"
        covered = (
            "seeds vary the split and the initial weights, so the intervals say nothing of "
            "other data"
        )
    else:
        part = f"the latest {share}"
        covered = (
            "every seed has the same split, so the intervals include the chance of which "
            "users were tested, which more seeds don't reduce"
        )
    about = experiment.about
    about.notes.append(f"Lists of {experiment.k}, tested on {part} of the ratings")
    about.caveats.append(f"On this data set ({experiment.source}): {covered}.")
    about.has_groups = not experiment.is_split_at_random
    for name in "users", "items", "ratings", "terms":
        about.details[name] = getattr(experiment.size, name)


def _add_perfect_reference(experiment: RankingExperiment, relevant_counts: Integers) -> None:
    """Adds the `[perfect]` row, which has the best scores that any lists could get."""
    meaning = "every relevant test item first"
    if experiment.is_split_at_random:
        # Only each user's count matters, which is far quicker to draw than a split.
        test_counts = stream(PREPARATION, "split").binomial(relevant_counts, experiment.test_share)
        meaning += ", on a split of its own"
    else:
        _, test = experiment.split(PREPARATION)
        test_counts = row_sizes(test.relevant)
    if test_counts.any():
        values = {"raw": perfect_scores(test_counts[test_counts > 0], experiment.k)}
        experiment.about.references.append(Reference("perfect", f"{meaning}.", values))
