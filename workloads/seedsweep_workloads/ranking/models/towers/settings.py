"""The settings of the two-tower models."""

from typing import ClassVar, Literal

from pydantic import Field

from seedsweep.interface import Settings, Whole

MAX_VALIDATION_USERS = 5_000

UPDATES_PER_CHECK = 250
"""A check that follows more updates than this uses up more patience, in proportion.

Patience is for crossing a plateau, whose length is a number of updates and not of epochs.
"""


class TowerSettings(Settings):
    """What the towers take as input, and how they are trained."""

    uses_ids: ClassVar[bool]
    uses_texts: ClassVar[bool]

    width: Whole = Field(default=64, ge=1, description="The length of user and item vectors.")
    objective: Literal["softmax", "observed"] = Field(
        default="softmax",
        description="Ranks relevant items above unrated ones, or fits the observed ratings alone.",
    )
    negatives: Whole = Field(
        default=1024,
        ge=1,
        description="How many sampled items a batch's ratings are ranked against, under softmax.",
    )
    learning_rate: float = Field(default=0.005, gt=0, description="Adam's step size.")
    batch_size: Whole = Field(default=512, ge=1, description="The ratings in one update.")
    dropout: float = Field(
        default=0.3, ge=0, lt=1, description="The dropout rate on the towers' vectors, in training."
    )
    epochs: Whole = Field(default=50, ge=1, description="The most passes over the ratings.")
    validation: float = Field(
        default=0.1,
        ge=0,
        lt=1,
        description="The share of the training ratings that is held out for early stopping.",
    )
    patience: Whole | None = Field(
        default=10,
        ge=1,
        description="Checks without a better validation NDCG before training stops, or null.",
    )
