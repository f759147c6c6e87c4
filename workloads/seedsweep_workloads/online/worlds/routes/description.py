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
    """`mean`, `deviation` and `chance` are one number, or one for each level that it follows."""

    follows: Name | None = None
    distribution: Literal["normal", "gamma"] = "normal"
    mean: Several[float]
    deviation: Several[Annotated[float, Field(gt=0)]]
    chance: Several[Share] = Field(default=[1.0])  # of a draw at all; otherwise the value is zero
    range: Annotated[list[float], Field(min_length=2, max_length=2)]
    sets: dict[Name, Annotated[list[float], Field(min_length=4, max_length=4)]] = Field(
        min_length=1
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
        """For each level that it follows, the share of its draws that lie outside its range."""
        from scipy.special import gammainc, ndtr  # slow to import, and a worker has no need

        mean, deviation, ends = np.array(self.mean), np.array(self.deviation), np.c_[self.range]
        if self.distribution == "gamma":
            below = gammainc((mean / deviation) ** 2, ends.clip(0) * mean / deviation**2)
        else:
            below = ndtr((ends - mean) / deviation)
        return np.asarray(1 - (below[1] - below[0]))

    def corners(self) -> list[float]:
        """In order. Between two neighbours, every membership is a straight line."""
        low, high = self.range
        inside = {x for corners in self.sets.values() for x in corners if low < x < high}
        return sorted({low, high, *inside})


class Segment(Settings):
    name: Name
    when: When = Field(default_factory=dict)
    means: dict[Name, Share]


class Statement(Settings):
    when: When
    favour: Several[Name] = Field(default_factory=list)
    disfavour: Several[Name] = Field(default_factory=list)


class Description(Settings):
    arms: list[Name] = Field(min_length=2, max_length=MAX_ARMS)
    attributes: dict[Name, Weights] = Field(min_length=1)
    calendar: dict[Name, Weights] = Field(default_factory=dict)
    conditions: dict[Name, Condition] = Field(min_length=1)
    segments: list[Segment] = Field(min_length=1)
    spread: float = Field(ge=0)
    rules: list[Statement]
    sensitivity: dict[Name, dict[Name, Share]] = Field(default_factory=dict)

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
        for key in ("attributes", "calendar") if isinstance(values, dict) else ():
            for name, levels in values[key].items() if isinstance(values.get(key), dict) else ():
                words = (
                    {str(level).lower() for level in levels} if isinstance(levels, dict) else set()
                )
                if any(words & first and words & second for first, second in _DISTRIBUTIONS):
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
    """Where `when` holds, over every combination of levels: one axis for each variable."""
    holds = np.zeros([len(names) for names in levels.values()], bool)
    allowed = [[name in when.get(key, names) for name in names] for key, names in levels.items()]
    holds[np.ix_(*allowed)] = True
    return holds
