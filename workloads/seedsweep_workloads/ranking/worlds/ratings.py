"""A world made from a file of ratings, and perhaps a file of item texts."""

from functools import partial

from seedsweep.interface import About, read_and_hash
from seedsweep_workloads.ranking.workload import LoadedRatings, RankingWorld
from seedsweep_workloads.readers.options import RatingsFile


class RatingsWorld(RatingsFile, RankingWorld):
    """A ranking study on a file of ratings: Amazon reviews, MovieLens, or any table."""

    def load(self) -> LoadedRatings:
        from seedsweep_workloads.readers.ratings import read_ratings  # workers need no pandas

        read = partial(read_ratings, self, needs_times=self.split == "time")
        (ratings, notes), inputs = read_and_hash(read, self.path, self.items)
        return LoadedRatings(self.path.name, ratings, About(inputs, notes))
