"""A world made from a file of ratings, and perhaps a file of item texts."""

from typing import Literal

from pydantic import Field

from seedsweep.interface import About, Flag, InputFile, Several
from seedsweep_workloads.ranking.ratings import Ratings
from seedsweep_workloads.ranking.workload import Loaded, RankingWorld
from seedsweep_workloads.readers.hashes import read_and_hash
from seedsweep_workloads.readers.options import Column, Decimal, Separator


class RatingsFile(RankingWorld):
    """A ranking study on a file of ratings: Amazon reviews, MovieLens, or any table."""

    path: InputFile
    items: InputFile | None = None
    user: Column | None = None
    item: Column | None = None
    rating: Column | None = None
    time: Column | None = None
    item_key: Column | None = None
    text: Several[Column] = Field(default=[])
    implicit: Flag = False
    missing: Literal["error", "drop"] = "error"
    header: Flag = True
    separator: Separator | None = None
    decimal: Decimal | None = None
    time_format: str | None = None
    encoding: str = "utf-8-sig"
    case_sensitive: Flag | None = None

    def load(self) -> Loaded:
        from seedsweep_workloads.readers.ratings import read_ratings  # workers need no pandas

        def read() -> tuple[Ratings, list[str]]:
            notes: list[str] = []
            return read_ratings(self, notes), notes

        (ratings, notes), inputs = read_and_hash(read, [*filter(None, (self.path, self.items))])
        return Loaded(self.path.name, ratings, About(inputs, notes))
