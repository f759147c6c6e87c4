"""A world made from a file of ratings, and perhaps a file of item texts."""

from typing import Literal

from pydantic import Field

from seedsweep.interface import About, Flag, InputTable, Name, Several
from seedsweep_workloads.ranking.workload import Loaded, RankingWorld
from seedsweep_workloads.readers.hashes import read_and_hash
from seedsweep_workloads.readers.options import Column, TableFile


class RatingsFile(TableFile, RankingWorld):
    """A ranking study on a file of ratings: Amazon reviews, MovieLens, or any table."""

    items: InputTable | None = None
    user: Column | None = None
    item: Column | None = None
    rating: Column | None = None
    time: Column | None = None
    item_key: Column | None = None
    item_sheet: Name | None = None
    text: Several[Column] = Field(default=[])
    implicit: Flag = False
    missing: Literal["error", "drop"] = "error"
    time_format: str | None = None
    case_sensitive: Flag | None = None
    rounded_ids: Flag = False

    def load(self) -> Loaded:
        from seedsweep_workloads.readers.ratings import read_ratings  # workers need no pandas

        (ratings, notes), inputs = read_and_hash(lambda: read_ratings(self), self.path, self.items)
        return Loaded(self.path.name, ratings, About(inputs, notes))
