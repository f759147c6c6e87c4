"""The YAML file that describes a population, its conditions and its rules."""

import math
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from seedsweep.interface import Name, Settings, Several, UserError, unknown
from seedsweep_workloads.numerics.arrays import Booleans, Floats
from seedsweep_workloads.numerics.variables import MAX_ARMS

MAX_COMBINATIONS = 1_000_000

_SPREADS = {"deviation", "sd", "std", "stdev", "stddev", "sigma", "variance", "var"}
_DISTRIBUTIONS = [
    ({"mean", "average", "avg", "mu"}, _SPREADS),
    ({"min", "minimum"}, {"max", "maximum"}),
]
_MOST_CLIPPED = 0.51  # half of a normal distribution may be meant

Share = Annotated[float, Field(ge=0, le=1)]
Weights = Annotated[dict[Name, Annotated[float, Field(gt=0)]], Field(min_length=1)]
"""Each level, and its frequency relative to the others."""
When = dict[Name, Annotated[Several[Name], Field(min_length=1)]]
"""Holds when each named variable has one of the listed levels or sets."""


class Condition(Settings):
    """A number that is drawn each round, such as the rainfall, with its fuzzy sets.

    `mean`, `deviation` and `chance` are one number, or one for each level that it follows.
    """

    follows: Name | None = Field(
        default=None,
        description="The calendar entry whose level picks the mean, deviation and chance.",
    )
    distribution: Literal["normal", "gamma"] = Field(
        default="normal", description="The distribution of a draw."
    )
    mean: Several[float] = Field(description="The mean of a draw.")
    deviation: Several[Annotated[float, Field(gt=0)]] = Field(
        description="The standard deviation of a draw."
    )
    chance: Several[Share] = Field(
        default=[1.0], description="The chance of a draw at all. Otherwise the value is zero."
    )
    range: Annotated[list[float], Field(min_length=2, max_length=2)] = Field(
        description="The lowest and highest value. A draw is clipped to them."
    )
    sets: dict[Name, Annotated[list[float], Field(min_length=4, max_length=4)]] = Field(
        min_length=1, description="Each fuzzy set's trapezoid, by its four corners."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        low, high = self.range
        if low >= high:
            raise UserError("range goes from the lowest value to the highest.", "range")
        if self.distribution == "gamma" and min(self.mean, default=1) <= 0:
            raise UserError("a gamma distribution needs a mean above zero.", "mean")
        for name, (a, b, c, d) in self.sets.items():
            if not a <= b <= c <= d:
                raise UserError(f"the corners of {name!r} must not decrease.", "sets", name)
            if (a == b and a > low) or (c == d and d < high):
                problem = (
                    f"{name!r} has a vertical side, which is allowed only at the range's ends."
                )
                raise UserError(problem, "sets", name)
        for value in self.corners():
            if not any(a < value < d or b <= value <= c for a, b, c, d in self.sets.values()):
                raise UserError(f"the value {value:g} belongs to none of the sets.", "sets")
        return self

    def clipped(self) -> Floats:
        """Returns, for each level that it follows, the share of draws outside its range."""
        from scipy.special import gammainc, ndtr  # slow to import, and a worker has no need

        mean, deviation, ends = np.array(self.mean), np.array(self.deviation), np.c_[self.range]
        if self.distribution == "gamma":
            below = gammainc((mean / deviation) ** 2, ends.clip(0) * mean / deviation**2)
        else:
            below = ndtr((ends - mean) / deviation)
        return np.asarray(1 - (below[1] - below[0]))

    def corners(self) -> list[float]:
        """Returns the sets' corners in order. Between two, every membership is a straight line."""
        low, high = self.range
        inside = {x for corners in self.sets.values() for x in corners if low < x < high}
        return sorted({low, high, *inside})


class Segment(Settings):
    """Some users, and their mean preference for each arm."""

    name: Name = Field(description="What the report calls it.")
    when: When = Field(
        default_factory=dict, description="The attributes' levels that a member has."
    )
    means: dict[Name, Share] = Field(description="The members' mean preference for each arm.")


class Statement(Settings):
    """A rule: under some conditions, users favour some arms and avoid others."""

    when: When = Field(description="The conditions' fuzzy sets in which it holds.")
    favour: Several[Name] = Field(default_factory=list, description="The arms that it favours.")
    disfavour: Several[Name] = Field(
        default_factory=list, description="The arms that it disfavours."
    )


class Description(Settings):
    """The whole file."""

    arms: list[Name] = Field(
        min_length=2, max_length=MAX_ARMS, description="The names of the arms."
    )
    attributes: dict[Name, Weights] = Field(
        min_length=1, description="Each attribute of a user, with the frequency of each level."
    )
    calendar: dict[Name, Weights] = Field(
        default_factory=dict,
        description="Each entry, such as the month, with the frequency of each level.",
    )
    conditions: dict[Name, Condition] = Field(
        min_length=1, description="The numbers that are drawn each round."
    )
    segments: list[Segment] = Field(
        min_length=1, description="Groups of users. A user belongs to the first that matches."
    )
    spread: float = Field(
        ge=0, description="The standard deviation of a user's preferences around the segment's."
    )
    rules: list[Statement] = Field(description="How the conditions move the preferences.")
    sensitivity: dict[Name, dict[Name, Share]] = Field(
        default_factory=dict,
        description="How strongly the rules act on users with each level of an attribute.",
    )

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if len(set(self.arms)) < len(self.arms):
            raise UserError("an arm is listed twice.", "arms")
        users = math.prod(map(len, self.attributes.values()))
        rules = math.prod(len(each.sets) for each in self.conditions.values()) * len(self.arms)
        days = math.prod(map(len, self.calendar.values()))
        for key, size in (("attributes", users), ("calendar", days), ("conditions", rules)):
            if size > MAX_COMBINATIONS:
                problem = (
                    f"the {key} make {size:,} combinations; the limit is {MAX_COMBINATIONS:,}."
                )
                raise UserError(problem, key)
        return self

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        for name, condition in self.conditions.items():
            if name in self.attributes:
                raise UserError(f"{name!r} is already an attribute.", "conditions", name)
            lengths = {1}
            if condition.follows is not None:
                at = "conditions", name, "follows"
                _require_known("calendar entry", [condition.follows], self.calendar, *at)
                lengths.add(len(self.calendar[condition.follows]))
            for key in ("mean", "deviation", "chance"):
                if len(getattr(condition, key)) not in lengths:
                    expected = " or ".join(map(str, sorted(lengths)))
                    problem = f"{key} has {len(getattr(condition, key))} numbers, not {expected}."
                    raise UserError(problem, "conditions", name, key)
            if (share := condition.clipped().max()) > _MOST_CLIPPED:
                raise UserError(
                    f"up to {share:.0%} of the draws of {name} lie outside its range, "
                    f"{condition.range}, and would be moved to its ends. Are its mean, deviation "
                    "and range in the same units?",
                    "conditions",
                    name,
                    "mean",
                )
        return self

    @model_validator(mode="before")
    @classmethod
    def _check_levels(cls, values: Any) -> Any:
        for key in "attributes", "calendar":
            entries = values.get(key) if isinstance(values, dict) else None
            if not isinstance(entries, dict):
                continue
            for name, levels in entries.items():
                if _looks_like_a_distribution(levels):
                    raise UserError(
                        f"{name} is written as a distribution, but the {key} take levels and their "
                        "frequencies, such as {short: 30, tall: 70}. A number that is drawn "
                        "belongs under 'conditions'.",
                        key,
                        name,
                    )
        return values

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for index, segment in enumerate(self.segments):
            _check_when("attribute", segment.when, self.attributes, "segments", index, "when")
            _require_all("arm", segment.means, self.arms, "segments", index, "means")
        sets = {name: condition.sets for name, condition in self.conditions.items()}
        for index, statement in enumerate(self.rules):
            _check_when("condition", statement.when, sets, "rules", index, "when")
            _require_known("arm", statement.favour, self.arms, "rules", index, "favour")
            _require_known("arm", statement.disfavour, self.arms, "rules", index, "disfavour")
        _require_known("attribute", self.sensitivity, self.attributes, "sensitivity")
        for name, shares in self.sensitivity.items():
            _require_all(name, shares, self.attributes[name], "sensitivity", name)
        return self


def _looks_like_a_distribution(levels: object) -> bool:
    if not isinstance(levels, dict):
        return False
    words = {str(level).lower() for level in levels}
    return any(words & first and words & second for first, second in _DISTRIBUTIONS)


def _require_known(
    what: str, names: Collection[str], valid: Collection[str], *at: str | int
) -> None:
    for index, name in enumerate(names):
        if name not in valid:
            raise UserError(
                unknown(what, name, valid), *at, name if isinstance(names, dict) else index
            )


def _require_all(what: str, names: Collection[str], valid: Collection[str], *at: str | int) -> None:
    _require_known(what, names, valid, *at)
    for name in valid:
        if name not in names:
            raise UserError(f"there is no number for the {what} {name!r}.", *at)


def _check_when(
    what: str, when: When, valid: Mapping[str, Collection[str]], *at: str | int
) -> None:
    _require_known(what, when, valid, *at)
    for name, levels in when.items():
        _require_known(name, levels, valid[name], *at, name)


def matches(when: When, levels: Mapping[str, Collection[str]]) -> Booleans:
    """Returns where `when` holds, over every combination of levels: one axis a variable."""
    holds = np.zeros([len(names) for names in levels.values()], bool)
    allowed = [[name in when.get(key, names) for name in names] for key, names in levels.items()]
    holds[np.ix_(*allowed)] = True
    return holds
