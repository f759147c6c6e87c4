"""The three labels that name a cell, in the records that are stored."""

from pydantic import BaseModel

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
