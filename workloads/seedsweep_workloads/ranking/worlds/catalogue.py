"""Generated ratings and item texts, both driven by hidden topics."""

import numpy as np
import pyarrow as pa
from pydantic import Field

from seedsweep.interface import PREPARATION, About, UserError, Whole, stream
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.ranking.workload import Loaded, RankingWorld
from seedsweep_workloads.readers.rating_data import Ratings

MAX_PAIRS = 100_000_000

_TASTE_WEIGHT = 8.0  # how strongly a match of topics draws a user to an item
_WORDS_IN_A_TOPIC = 40
_WORDS_IN_A_TEXT = 12
_OFF_TOPIC_WORDS = 0.3


class Catalogue(RankingWorld):
    """A ranking study on generated ratings and item texts, with latent tastes."""

    users: Whole = Field(default=1_000, ge=1, le=1_000_000)
    items: Whole = Field(default=800, ge=2, le=1_000_000)
    ratings: Whole = Field(default=30, ge=1, le=1_000)
    topics: Whole = Field(default=12, ge=1, le=100)
    draw: Whole = Field(default=0, ge=0)

    def load(self) -> Loaded:
        if self.users * self.items > MAX_PAIRS:
            raise UserError(f"users × items is over the limit of {MAX_PAIRS:,}.", "users")
        rng = stream(PREPARATION, "catalogue", self.draw)
        tastes = rng.dirichlet(np.full(self.topics, 0.2), self.users)
        subjects = rng.dirichlet(np.full(self.topics, 0.1), self.items)
        fame, quality = rng.normal(size=self.items), rng.normal(0, 0.5, self.items)
        counts = rng.geometric(1 / self.ratings, self.users).clip(max=self.items // 2)

        # Taking the largest of log-weights plus Gumbel noise samples without replacement.
        chosen = []
        for taste, count in zip(tastes, counts, strict=True):
            pull = fame + _TASTE_WEIGHT * (subjects @ taste) + rng.gumbel(size=self.items)
            chosen.append(np.sort(np.argpartition(-pull, count)[:count]))
        user, item = np.arange(self.users).repeat(counts), np.concatenate(chosen)
        match = np.concatenate([subjects[row] @ t for row, t in zip(chosen, tastes, strict=True)])
        stars = 3 + 3 * match + quality[item] + rng.normal(0, 0.7, len(item))

        ratings = Ratings(
            pa.array([f"user {number + 1}" for number in range(self.users)]),
            pa.array([f"item {number + 1}" for number in range(self.items)]),
            user,
            item,
            value=stars.round().clip(1, 5),
            time=rng.random(len(item)),
            texts=pa.array([_text(subject, rng) for subject in subjects]),
        )
        return Loaded("the generated catalogue", ratings, About())


def _text(subject: Floats, rng: np.random.Generator) -> str:
    chances = (1 - _OFF_TOPIC_WORDS) * subject + _OFF_TOPIC_WORDS / len(subject)
    topics = rng.choice(len(subject), _WORDS_IN_A_TEXT, p=chances)
    words = rng.integers(_WORDS_IN_A_TOPIC, size=_WORDS_IN_A_TEXT)
    return " ".join(f"topic{topic}word{word}" for topic, word in zip(topics, words, strict=True))
