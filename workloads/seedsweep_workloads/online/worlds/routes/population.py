"""Drawing users, their conditions and their preferences."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedsweep.interface import PREPARATION, UserError
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable, compiled
from seedsweep_workloads.numerics.counters import keys, uniforms
from seedsweep_workloads.numerics.quantiles import make_normal, quantile, tables
from seedsweep_workloads.numerics.variables import Category, Number, Variable
from seedsweep_workloads.online.worlds.routes.description import Description, matches
from seedsweep_workloads.online.worlds.routes.rules import Rules

CALIBRATION_ROWS = 1 << 16
PREPARING = range(PREPARATION, PREPARATION + 1)


class Sample(NamedTuple):
    """Some rounds' users, conditions and preferences."""

    kinds: Integers  # each user's combination of attributes
    days: Integers  # each round's combination of the calendar's levels
    conditions: Floats  # [rows, conditions]
    preferences: Floats  # [rows, arms]
    predictable: Floats  # [rows, arms]: the same without the user's private draw, and unclipped


class Categorical(NamedTuple):
    """A distribution over combinations of independent levels, drawn with one uniform number."""

    totals: Floats  # the cumulative probabilities
    guide: Integers  # the first combination that each of some equal stretches of [0, 1) can give


class ConditionModel(NamedTuple):
    """How conditions are drawn: a shift, plus a scale times a standard normal or gamma draw."""

    tables: Floats  # of the distributions' quantiles
    distributions: Integers  # [days, conditions]
    numbers: Floats  # [days, conditions, 3]: the chance of a draw at all, the shift and the scale
    ranges: Floats  # [conditions, 2]


class Population:
    """Draws the rounds of a description. `gpu/online/worlds/routes.py` draws the same ones."""

    def __init__(self, description: Description) -> None:
        self.description = description
        self.rules = Rules(description)
        self.means = _segment_means(description)  # [kinds of user, arms]
        self.reach = np.zeros(len(self.means))  # how far the rules can move each kind
        self.categoricals = _categorical(description.attributes), _categorical(description.calendar)
        self.condition_model = _condition_model(description)

        unmoved = self.sample(PREPARING, 0, CALIBRATION_ROWS)
        self.largest_adjustment = float(unmoved.preferences.std())
        self.reach = self.largest_adjustment * _sensitivity(description)
        self.variables: list[Variable] = [
            Category(name, tuple(levels)) for name, levels in description.attributes.items()
        ]
        for name, values in zip(description.conditions, unmoved.conditions.T, strict=True):
            if values.min() < values.max():
                self.variables.append(Number(name, float(values.mean()), float(values.std())))

    def sample(self, seeds: range, first_row: int, rows: int) -> Sample:
        """Draws the same rounds of each seed in turn."""
        kinds, days = np.empty((2, len(seeds) * rows), np.int64)
        conditions = np.empty((len(kinds), len(self.description.conditions)))
        draws = uniforms(keys(seeds, "population"), first_row, rows, 2 + 2 * conditions.shape[1])
        _draw(*self.categoricals, self.condition_model, draws, kinds, days, conditions)
        private = self.normals(seeds, "tastes", first_row, rows)
        favour = self.rules(conditions)
        _prefer(self.means, self.reach, self.description.spread, kinds, private, favour)
        return Sample(kinds, days, conditions, private, favour)

    def normals(self, seeds: range, purpose: str, first_row: int, rows: int) -> Floats:
        """Returns [rows, arms] standard normal draws for each seed in turn."""
        draws = uniforms(keys(seeds, purpose), first_row, rows, self.means.shape[1])
        make_normal(self.condition_model.tables, draws)
        return draws

    def levels(self, kinds: Integers) -> dict[str, NDArray[Any]]:
        """Returns each attribute of those kinds of user, as the indices of its levels."""
        attributes = self.description.attributes
        found = np.unravel_index(kinds, [len(levels) for levels in attributes.values()])
        return dict(zip(attributes, found, strict=True))

    def values(self, sample: Sample) -> dict[str, NDArray[Any]]:
        """Returns a sample's attributes and conditions by name."""
        conditions = zip(self.description.conditions, sample.conditions.T, strict=True)
        return self.levels(sample.kinds) | dict(conditions)


@compiled
def _draw(
    users: Categorical,
    calendar: Categorical,
    condition_model: ConditionModel,
    draws: Floats,
    kinds: Integers,
    days: Integers,
    conditions: Floats,
) -> None:
    """Fills the last three. A row's draws are the user's, the day's, and two for each condition."""
    tables, distributions, numbers, ranges = condition_model
    for row in range(len(kinds)):
        kinds[row] = _pick(users, draws[row, 0])
        day = days[row] = _pick(calendar, draws[row, 1])
        for c in range(conditions.shape[1]):
            standard = quantile(tables, distributions[day, c], draws[row, 3 + 2 * c])
            value = numbers[day, c, 1] + numbers[day, c, 2] * standard
            if draws[row, 2 + 2 * c] >= numbers[day, c, 0]:
                value = 0.0
            conditions[row, c] = min(max(value + 0.0, ranges[c, 0]), ranges[c, 1])  # never −0


@compilable
def _pick(categorical: Categorical, uniform: float) -> int:
    index: int = categorical.guide[int(uniform * len(categorical.guide))]
    while categorical.totals[index] <= uniform:
        index += 1
    return index


@compiled
def _prefer(
    means: Floats, reach: Floats, spread: float, kinds: Integers, private: Floats, favour: Floats
) -> None:
    """Turns `private` draws into preferences, and `favour` into their predictable part."""
    for row, kind in enumerate(kinds):
        for arm in range(means.shape[1]):
            standing = min(max(means[kind, arm] + spread * private[row, arm], 0.0), 1.0)
            adjustment = reach[kind] * favour[row, arm]
            private[row, arm] = min(max(standing + adjustment, 0.0), 1.0)
            favour[row, arm] = means[kind, arm] + adjustment


def _categorical(variables: dict[str, dict[str, float]]) -> Categorical:
    weights = [np.array(list(levels.values())) for levels in variables.values()]
    totals = reduce(np.multiply.outer, [each / each.sum() for each in weights], np.ones(1)).cumsum()
    totals[-1] = np.inf
    stretches = 1 << min(20, 3 + len(totals).bit_length())
    return Categorical(totals, np.searchsorted(totals, np.arange(stretches) / stretches, "right"))


def _condition_model(description: Description) -> ConditionModel:
    sizes = [len(levels) for levels in description.calendar.values()]
    days = int(np.prod(sizes))
    levels = dict(zip(description.calendar, np.indices(sizes).reshape(-1, days), strict=True))
    conditions, numbers, shapes = description.conditions.values(), [], []
    for each in conditions:
        level = levels[each.follows] if each.follows else np.zeros(days, np.int64)
        # A single number serves every level.
        chance, mean, std = (
            np.take(given, level, mode="clip") for given in (each.chance, each.mean, each.deviation)
        )
        if each.distribution == "gamma":
            shapes.append((mean / std) ** 2)
            numbers.append([chance, np.zeros(days), std**2 / mean])
        else:
            shapes.append(np.zeros(days))
            numbers.append([chance, mean, std])
    distinct = np.union1d(shapes, [0])  # 0 stands for the normal distribution
    return ConditionModel(
        tables(distinct[1:].tolist()),
        np.searchsorted(distinct, np.transpose(shapes)).copy(),
        np.transpose(numbers, (2, 0, 1)).copy(),
        np.array([each.range for each in conditions]),
    )


def _segment_means(description: Description) -> Floats:
    """Returns [kinds of user, arms]. A user belongs to the first segment that matches."""
    attributes = description.attributes
    means = np.full([*map(len, attributes.values()), len(description.arms)], np.nan)
    for index, segment in enumerate(description.segments):
        members = matches(segment.when, attributes) & np.isnan(means[..., 0])
        if not members.any():
            problem = f"earlier segments take every user of {segment.name!r}. Move it up."
            raise UserError(problem, "segments", index)
        means[members] = [segment.means[arm] for arm in description.arms]
    if len(left_out := np.argwhere(np.isnan(means[..., 0]))):
        user = zip(attributes.items(), left_out[0], strict=True)
        example = ", ".join(f"{name}: {list(levels)[index]}" for (name, levels), index in user)
        problem = f"no segment has the user {{{example}}}. Add a last one with no 'when'."
        raise UserError(problem, "segments")
    return means.reshape(-1, len(description.arms))


def _sensitivity(description: Description) -> Floats:
    factors = [
        np.array([description.sensitivity.get(name, {}).get(level, 1.0) for level in levels])
        for name, levels in description.attributes.items()
    ]
    return reduce(np.multiply.outer, factors).ravel()
