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
from seedsweep_workloads.online import matches, returns, scorecard
from seedsweep_workloads.online.environment import Environment
from seedsweep_workloads.online.experiment import OnlineExperiment
from seedsweep_workloads.online.features import Expansion, FeatureSet
from seedsweep_workloads.online.one_step import OneStepEnvironment, Production
from seedsweep_workloads.online.rewards import RewardRange

_NEVER = 10**18  # rounds. More would overflow


class Online(Workload):
    policy_group = "seedsweep.online_policies"

    rounds: Whole | None = Field(default=None, ge=1, le=10**12)
    features: Several[FeatureSet] = Field(default=["raw"], min_length=1)

    @field_validator("features")
    @classmethod
    def _once_each(cls, features: list[FeatureSet]) -> list[FeatureSet]:
        for index, name in enumerate(features):
            if name in features[:index]:
                raise UserError(f"{name!r} is listed twice.", index)
        return features

    @property
    def metrics(self) -> Sequence[Metric]:
        return scorecard.METRICS

    @property
    def curves(self) -> Sequence[Curve]:
        return scorecard.CURVES

    def prepare(self, world: World) -> OnlineExperiment:
        assert isinstance(world, OnlineWorld)
        environments, rounds, about = world.build(self.features, self.rounds)
        for environment in environments.values():
            if world.reward_range:
                low, high = world.reward_range
                environment.reward_range = RewardRange(low, high, "as the study says")
            if isinstance(world, LateWorld) and isinstance(environment, OneStepEnvironment):
                environment.production = world.production
                if world.production.is_gradual:
                    about.references.clear()  # they are of a world with one set of preferences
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
            "reward_range": list(first.reward_range[:2]),
        }
        by_name: dict[str, Environment] = {name: environments[name] for name in self.features}
        return OnlineExperiment(by_name, expansions, rounds, about)


class Episodic(Online):
    """For a world with episodes, where the return counts for more than a round's reward."""

    @property
    def metrics(self) -> Sequence[Metric]:
        return [*returns.METRICS, *(replace(metric, headline=False) for metric in super().metrics)]

    @property
    def curves(self) -> Sequence[Curve]:
        return [
            Curve("Return as it learns", "return", "round", "round", points=25),
            *super().curves[1:],
        ]


class Unjudged(Episodic):
    """The same, where no one knows what the best arm is."""

    @property
    def metrics(self) -> Sequence[Metric]:
        return [metric for metric in super().metrics if metric.name not in returns.NEED_TRUTH]

    @property
    def curves(self) -> Sequence[Curve]:
        return super().curves[:1]


class Replayed(Online):
    @property
    def metrics(self) -> Sequence[Metric]:
        return matches.METRICS

    @property
    def curves(self) -> Sequence[Curve]:
        return matches.CURVES


class Built(NamedTuple):
    environments: Mapping[FeatureSet, Environment]
    rounds: int
    about: About


class OnlineWorld(World):
    workload: ClassVar[type[Workload]] = Online

    reward_range: list[float] | None = None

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


class LateWorld(OnlineWorld):
    """A one-step world, whose feedback may come late and be learnt in batches."""

    delay: Whole = Field(default=0, ge=0, le=_NEVER)
    update_every: Whole = Field(default=1, ge=1, le=_NEVER)

    @property
    def production(self) -> Production:
        return Production(self.delay, self.update_every)


class OneStepWorld(LateWorld):
    """One that knows every arm's reward, and so can also move them among the arms."""

    switch_every: Whole | None = Field(default=None, ge=1, le=_NEVER)
    drift_over: Whole | None = Field(default=None, ge=1, le=_NEVER)

    @property
    def production(self) -> Production:
        if self.switch_every and self.drift_over:
            raise UserError(
                "preferences either switch or drift. Keep one of the two.", "drift_over"
            )
        period = self.switch_every or self.drift_over
        return super().production._replace(period=period, is_gradual=bool(self.drift_over))


def require_rounds(rounds: int | None) -> int:
    if rounds is None:
        raise UserError("this world has no end of its own. Add a line such as 'rounds: 10000'.")
    return rounds
