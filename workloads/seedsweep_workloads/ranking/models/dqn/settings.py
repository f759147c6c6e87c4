"""The settings of the recommending DQN."""

from pydantic import Field

from seedsweep.interface import Flag, Whole
from seedsweep_workloads.ranking.models.towers.settings import TowerSettings


class DQNSettings(TowerSettings):
    """The towers' settings, which govern pretraining, and those of the episodes that follow."""

    episodes: Whole = Field(
        default=1_000, ge=0, description="How many simulated episodes follow pretraining."
    )
    steps: Whole = Field(default=10, ge=1, description="The most items offered in one episode.")
    candidates: Whole = Field(
        default=100, ge=2, description="How many items an episode has to choose among."
    )
    hide: float = Field(
        default=0.2,
        gt=0,
        le=1,
        description="The share of a user's relevant items that an episode hides, to be found.",
    )
    epsilon: float = Field(
        default=0.1, ge=0, le=1, description="The chance of offering a random item, in training."
    )
    gamma: float = Field(default=0.5, ge=0, le=1, description="The discount factor.")
    double: Flag = Field(
        default=True,
        description="Whether the trained network, not the target one, selects the next item.",
    )
    target_every: Whole = Field(
        default=1_000, ge=1, description="The steps between copies to the target network."
    )
    train_every: Whole = Field(default=4, ge=1, description="The steps between updates.")
    buffer_size: Whole = Field(
        default=10_000,
        ge=1,
        le=10**18,
        description="How many of the latest steps the replay buffer keeps.",
    )
    episode_batch_size: Whole = Field(
        default=64, ge=1, description="The replayed steps in one update."
    )
    episode_learning_rate: float = Field(
        default=1e-4, gt=0, description="Adam's step size during the episodes."
    )
