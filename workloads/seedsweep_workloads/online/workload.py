"""The study keys of online simulation, and what a world must build for it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, NamedTuple

from pydantic import Field, field_validator

from seedsweep.interface import (
    About,
    Curve,
    Metric,
    Several,
    UserError,
    Whole,
    Workload,
    World,
    count,
    listing,
)
from seedsweep_workloads.online.environment import Environment
from seedsweep_workloads.online.experiment import OnlineExperiment
from seedsweep_workloads.online.features import Expansion, FeatureSet
from seedsweep_workloads.online.metrics.regret import (
    ACCURACY,
    ACCURACY_CURVE,
    FINAL_ACCURACY,
    REGRET,
    REGRET_CURVE,
)
from seedsweep_workloads.online.metrics.replay import (
    FINAL_MATCHED_REWARD,
    MATCHED,
    MATCHED_REWARD,
    MATCHED_REWARD_CURVE,
)
from seedsweep_workloads.online.metrics.returns import (
    EPISODE_LENGTH,
    FINAL_RETURN,
    RETURN,
    RETURN_CURVE,
)
from seedsweep_workloads.online.metrics.rewards import FINAL_REWARD, REWARD
from seedsweep_workloads.online.policy import OnlinePolicy
from seedsweep_workloads.online.reward_range import RewardRange


class Online(Workload):
    """Policies that learn round by round, in a one-step world that knows its best arms."""

    policy_group = OnlinePolicy.group

    rounds: Whole | None = Field(
        default=None,
        ge=1,
        le=10**12,
        description="The rounds of each replica. A table or a log has its own number by default.",
    )
    features: Several[FeatureSet] = Field(
        default=["raw"],
        min_length=1,
        description="The feature sets to compare: raw, interactions, polynomial.",
    )

    @field_validator("features")
    @classmethod
    def _once_each(cls, features: list[FeatureSet]) -> list[FeatureSet]:
        for index, name in enumerate(features):
            if name in features[:index]:
                raise UserError(f"{name!r} is listed twice.", index)
        return features

    @property
    def metrics(self) -> Sequence[Metric]:
        return [ACCURACY, REGRET, REWARD, FINAL_ACCURACY, FINAL_REWARD]

    @property
    def curves(self) -> Sequence[Curve]:
        return [ACCURACY_CURVE, REGRET_CURVE]

    def prepare(self, world: World) -> OnlineExperiment:
        assert isinstance(world, OnlineWorld)
        environments, rounds, about = world.build(self.features, self.rounds)
        for environment in environments.values():
            world.apply_settings(environment, about)
        expansions: dict[str, Expansion] = {
            name: Expansion(environments[name].variables, name) for name in self.features
        }

        first = environments[self.features[0]]
        widths = {name: expansion.width for name, expansion in expansions.items()}
        about.notes += [
            f"{count(rounds, 'round')}; {count(len(first.arms), 'arm')}: {listing(first.arms)}",
            "Feature columns: " + ", ".join(f"{width:,} {name}" for name, width in widths.items()),
            first.reward_range.note(first.has_episodes),
        ]
        about.details |= {
            "rounds": rounds,
            "arms": list(first.arms),
            "variables": [asdict(variable) for variable in first.variables],
            "feature_columns": widths,
            "reward_range": [first.reward_range.low, first.reward_range.high],
        }
        by_name: dict[str, Environment] = {name: environments[name] for name in self.features}
        return OnlineExperiment(by_name, expansions, rounds, self.metrics, about)


class Episodic(Online):
    """For a world with episodes, where the return counts for more than a round's reward."""

    @property
    def metrics(self) -> Sequence[Metric]:
        by_round = (replace(metric, headline=False) for metric in super().metrics)
        return [RETURN, FINAL_RETURN, EPISODE_LENGTH, *by_round]

    @property
    def curves(self) -> Sequence[Curve]:
        return [RETURN_CURVE, REGRET_CURVE]


class EpisodicWithoutRegret(Online):
    """For a world with episodes in which no one knows the best arm."""

    @property
    def metrics(self) -> Sequence[Metric]:
        return [RETURN, FINAL_RETURN, EPISODE_LENGTH, REWARD, FINAL_REWARD]

    @property
    def curves(self) -> Sequence[Curve]:
        return [RETURN_CURVE]


class Replay(Online):
    """For a log, in which only the events that a policy matches count."""

    @property
    def metrics(self) -> Sequence[Metric]:
        return [MATCHED_REWARD, FINAL_MATCHED_REWARD, MATCHED]

    @property
    def curves(self) -> Sequence[Curve]:
        return [MATCHED_REWARD_CURVE]


class Built(NamedTuple):
    """What a world makes of its settings, once for a study."""

    environments: Mapping[FeatureSet, Environment]
    rounds: int
    about: About


class OnlineWorld(World):
    """The settings of an online world, which build its `Environment`."""

    workload: ClassVar[type[Workload]] = Online

    reward_range: list[float] | None = Field(
        default=None,
        description="The rewards that built-in policies take for 0 and 1. Found by default.",
    )

    def model_post_init(self, _: Any) -> None:
        self.refuse_uncalled("build", "draw", "step", "reset")

    @field_validator("reward_range")
    @classmethod
    def _low_then_high(cls, ends: list[float] | None) -> list[float] | None:
        if ends is not None and not (len(ends) == 2 and ends[0] < ends[1]):
            raise UserError("reward_range is the lowest reward and then a higher one, as [0, 50].")
        return ends

    @abstractmethod
    def build(self, feature_sets: Sequence[FeatureSet], rounds: int | None) -> Built:
        """Does whatever is needed once for a study. `rounds` is None if the study has none."""

    def apply_settings(self, environment: Environment, about: About) -> None:
        """Gives a built environment the settings that many worlds share."""
        if self.reward_range:
            low, high = self.reward_range
            environment.reward_range = RewardRange(low, high, "as the study says")
        if not self.is_built_in:
            environment.runs_users_code = True


def require_rounds(rounds: int | None) -> int:
    """Returns the study's rounds, for a world that has no number of its own."""
    if rounds is None:
        raise UserError("this world has no end of its own. Add a line such as 'rounds: 10000'.")
    return rounds
