"""Generated ratings and item texts, both driven by hidden topics."""

import numpy as np
import pyarrow as pa
from pydantic import Field

from seedsweep.interface import PREPARATION, About, UserError, Whole, stream
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.ranking.workload import LoadedRatings, RankingWorld
from seedsweep_workloads.readers.rating_data import Ratings

MAX_PAIRS = 100_000_000

_TASTE_WEIGHT = 8.0  # how strongly a match of topics draws a user to an item
_WORDS_IN_A_TOPIC = 40
_WORDS_IN_A_TEXT = 12
_OFF_TOPIC_WORDS = 0.3  # as a share


class Catalogue(RankingWorld):
    """A ranking study on generated ratings and item texts, with latent tastes."""

    users: Whole = Field(default=1_000, ge=1, le=1_000_000, description="The number of users.")
    items: Whole = Field(default=800, ge=2, le=1_000_000, description="The number of items.")
    ratings: Whole = Field(
        default=30, ge=1, le=1_000, description="The mean number of ratings by a user."
    )
    topics: Whole = Field(
        default=12, ge=1, le=100, description="The number of hidden topics behind tastes and texts."
    )
    draw: Whole = Field(
        default=0, ge=0, description="Which catalogue is generated: another number gives another."
    )

    def load(self) -> LoadedRatings:
        if self.users * self.items > MAX_PAIRS:
            raise UserError(f"users × items is over the limit of {MAX_PAIRS:,}.", "users")
        rng = stream(PREPARATION, "catalogue", self.draw)
        tastes = rng.dirichlet(np.full(self.topics, 0.2), self.users)
        subjects = rng.dirichlet(np.full(self.topics, 0.1), self.items)
        popularity = rng.normal(size=self.items)
        quality = rng.normal(0, 0.5, self.items)
        counts = rng.geometric(1 / self.ratings, self.users).clip(max=self.items // 2)

        # Taking the largest of log-weights plus Gumbel noise samples without replacement.
        rated_items = []
        matches = []
        for taste, count in zip(tastes, counts, strict=True):
            log_weights = popularity + _TASTE_WEIGHT * (subjects @ taste)
            keys = log_weights + rng.gumbel(size=self.items)
            rated = np.sort(np.argpartition(-keys, count)[:count])
            rated_items.append(rated)
            matches.append(subjects[rated] @ taste)
        item = np.concatenate(rated_items)
        stars = 3 + 3 * np.concatenate(matches) + quality[item] + rng.normal(0, 0.7, len(item))

        ratings = Ratings(
            user_ids=pa.array([f"user {number + 1}" for number in range(self.users)]),
            item_ids=pa.array([f"item {number + 1}" for number in range(self.items)]),
            user=np.arange(self.users).repeat(counts),
            item=item,
            value=stars.round().clip(1, 5),
            time=rng.random(len(item)),
            texts=pa.array([_text(subject, rng) for subject in subjects]),
        )
        return LoadedRatings("the generated catalogue", ratings, About())


def _text(subject: Floats, rng: np.random.Generator) -> str:
    """Returns an item's text, drawn mostly from the words of its own topics."""
    chances = (1 - _OFF_TOPIC_WORDS) * subject + _OFF_TOPIC_WORDS / len(subject)
    topics = rng.choice(len(subject), _WORDS_IN_A_TEXT, p=chances)
    words = rng.integers(_WORDS_IN_A_TOPIC, size=_WORDS_IN_A_TEXT)
    return " ".join(f"topic{topic}word{word}" for topic, word in zip(topics, words, strict=True))
