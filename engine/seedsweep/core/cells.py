"""What runs under each seed: a cell, or for `seedsweep generate`, a slice of a world's rows."""

from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import BaseModel

from seedsweep.core.kinds import Policy

CPU = "cpu"

Key = tuple[str, str, str]
"""Tells a study's cells apart: the world, the feature set, and the policy or a slice's rows."""


def in_words(key: Key) -> str:
    """Returns the phrase by which messages name a cell or a slice."""
    world, features, subject = key
    return f"{subject} on {world} with {features} features"


class CellLabels:
    """The three labels that name a cell. A base of `Cell`, and of stored records about one."""

    world: str
    features: str
    policy: str

    @property
    def labels(self) -> dict[str, str]:
        """The labels, by the names of the columns that they fill."""
        return {"world": self.world, "features": self.features, "policy": self.policy}

    @property
    def key(self) -> Key:
        """The labels as a tuple, which is the same for a cell and for any record about it."""
        return self.world, self.features, self.policy

    def __str__(self) -> str:
        return in_words(self.key)


@dataclass(frozen=True)
class Cell(CellLabels):
    """One world × feature set × policy, identified by their three labels."""

    world: str
    features: str
    policy: str
    parameters: Policy = field(compare=False)
    fingerprint: str = field(default="", compare=False)  # of all that decides its results
    device: str = field(default=CPU, compare=False)
    logs_steps: bool = field(default=False, compare=False)


class RowSlice(BaseModel, frozen=True):
    """Consecutive rows that a world generates for a seed, with no policy.

    It is sharded, stored and resumed as a cell is, so that one seed's rows can be made in parallel.
    """

    world: str
    features: str
    start: int  # counted from 0
    stop: int
    fingerprint: str

    device: ClassVar[str] = CPU

    @property
    def rows(self) -> range:
        """The indices of its rows."""
        return range(self.start, self.stop)

    @property
    def labels(self) -> dict[str, str]:
        """The labels, by the names of the columns that they fill."""
        return {"world": self.world, "features": self.features}

    @property
    def key(self) -> Key:
        """The labels and the range of rows, the same for a slice and for any record about it."""
        return self.world, self.features, f"rows {self.start + 1:,} to {self.stop:,}"

    def __str__(self) -> str:
        return in_words(self.key)


AnyCell = Cell | RowSlice
"""What the code that shards, runs and stores calls a cell. It treats both alike."""
