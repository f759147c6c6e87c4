"""Cells, and the three labels that name one."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from seedsweep.core.kinds import Policy

CPU = "cpu"

Key = tuple[str, str, str]


def in_words(key: Key) -> str:
    world, features, policy = key
    return f"{policy} on {world} with {features} features"


class Labelled(BaseModel, frozen=True):
    world: str
    features: str
    policy: str

    @property
    def key(self) -> Key:
        return self.world, self.features, self.policy


@dataclass(frozen=True)
class Cell:
    """One world × feature set × policy, identified by their three labels."""

    world: str
    features: str
    policy: str
    parameters: Policy = field(compare=False)
    fingerprint: str = field(default="", compare=False)  # of all that decides its results
    device: str = field(default=CPU, compare=False)
    logs_steps: bool = field(default=False, compare=False)

    @property
    def labels(self) -> dict[str, str]:
        return {"world": self.world, "features": self.features, "policy": self.policy}

    @property
    def key(self) -> Key:
        return self.world, self.features, self.policy

    def __str__(self) -> str:
        return in_words(self.key)
