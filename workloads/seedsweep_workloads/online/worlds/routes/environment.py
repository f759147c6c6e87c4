"""The rounds that a policy meets in the `routes` world, under either truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.numerics.counters import Clicks, keys
from seedsweep_workloads.numerics.variables import Category, Number, Variable
from seedsweep_workloads.online.environment import BLOCK
from seedsweep_workloads.online.features import Expansion, FeatureSet
from seedsweep_workloads.online.worlds.one_step import Draws
from seedsweep_workloads.online.worlds.routes import fitted
from seedsweep_workloads.online.worlds.routes.population import (
    CALIBRATION_ROWS,
    PREPARING,
    Population,
    Sample,
)
from seedsweep_workloads.online.worlds.synthetic import SyntheticEnvironment

CEILING_ROUNDS = 64 * BLOCK
# The preparation's rows set the population's scales, then fit the truth, then give the ceiling.
_FIRST_FITTED, _FIRST_OF_CEILING = CALIBRATION_ROWS, CALIBRATION_ROWS + fitted.ROWS


@dataclass(frozen=True, eq=False)
class _Model:
    expansion: Expansion
    fit: fitted.Fit
    noise: float


@dataclass(eq=False)
class RoutesEnvironment(SyntheticEnvironment):
    """Draws users and conditions, and pays each arm by the user's preference for it."""

    population: Population
    variables: Sequence[Variable]
    pays_clicks: bool  # or else the preference itself
    model: _Model | None = None

    def __post_init__(self) -> None:
        self.arms = self.population.description.arms
        self.seconds = 1.3e-7 if self.model is None else 4e-7
        self.step_bytes = 5 if self.pays_clicks else 12

    def with_fitted_truth(self, feature_set: FeatureSet, noise: float) -> Self:
        """Returns a copy whose preferences are a linear model of these, plus noise."""
        expansion = Expansion(self.variables, feature_set)
        raw, sample = self._draw(PREPARING, _FIRST_FITTED, fitted.ROWS)
        fit = fitted.fit(expansion(raw), sample.preferences)
        return replace(self, model=_Model(expansion, fit, noise))

    def draw(self, seeds: range, index: int, size: int) -> Draws:
        return self._paid(seeds, index, *self._draw(seeds, index * BLOCK, size))

    def draw_with_columns(self, seed: int, index: int, size: int) -> tuple[Draws, dict[str, Any]]:
        seeds = range(seed, seed + 1)
        raw, sample = self._draw(seeds, index * BLOCK, size)
        values: dict[str, Any] = self.population.values(sample)
        for name, levels in self.population.description.attributes.items():
            values[name] = pa.DictionaryArray.from_arrays(values[name], list(levels))
        return self._paid(seeds, index, raw, sample), values

    def ceiling(self, rounds: int) -> dict[str, float]:
        """Estimates the metrics of always choosing the best arm that can be predicted."""
        chosen, best = [], []
        for row in range(0, CEILING_ROUNDS, BLOCK):
            _, sample = self._draw(PREPARING, _FIRST_OF_CEILING + row, BLOCK)
            chosen.append(sample.preferences[np.arange(BLOCK), sample.predictable.argmax(axis=1)])
            best.append(sample.preferences.max(axis=1))
        reward, accuracy = float(np.mean(chosen)), float(np.equal(chosen, best).mean())
        return {
            "accuracy": accuracy,
            "regret": rounds * (float(np.mean(best)) - reward),
            "reward": reward,
            "final_accuracy": accuracy,
            "final_reward": reward,
        }

    @cached_property
    def _encoding(self) -> tuple[Integers, Integers, Floats]:
        """The first three arguments of `_encode`."""
        description = self.population.description
        kinds = np.arange(math.prod(map(len, description.attributes.values())))
        levels = self.population.levels(kinds)
        ones, first = [np.zeros_like(kinds)], 1  # the intercept, and the next free column
        for each in (each for each in self.variables if isinstance(each, Category)):
            level = levels[each.name]  # a level with no column of its own marks the intercept again
            ones.append(first + level if each.width > 1 else first * level)
            first += each.width
        numbers = [each for each in self.variables if isinstance(each, Number)]
        sources = np.array(
            [list(description.conditions).index(each.name) for each in numbers], np.int64
        )
        return (
            np.column_stack(ones),
            sources,
            np.reshape([(n.mean, n.deviation) for n in numbers], (-1, 2)),
        )

    def _draw(self, seeds: range, first_row: int, rows: int) -> tuple[Floats, Sample]:
        """Returns raw features, and a sample whose preferences are this world's truth."""
        sample = self.population.sample(seeds, first_row, rows)
        raw = np.zeros((len(sample.kinds), 1 + sum(variable.width for variable in self.variables)))
        _encode(*self._encoding, sample.kinds, sample.conditions, raw)
        if self.model is None:
            return raw, sample
        # One product for each seed, since BLAS may add in another order for another size.
        contexts = self.model.expansion(raw).reshape(len(seeds), rows, -1)
        predicted = (contexts @ self.model.fit.weights).reshape(len(raw), -1)
        noise = self.population.normals(seeds, "noise", first_row, rows)
        truth = np.clip(predicted + self.model.noise * noise, 0, 1)
        return raw, sample._replace(preferences=truth, predictable=predicted)

    def _paid(self, seeds: range, index: int, raw: Floats, sample: Sample) -> Draws:
        truth = sample.preferences
        if not self.pays_clicks:
            return Draws(raw, truth, truth)
        return Draws(raw, Clicks(keys(seeds, "clicks"), index * BLOCK, truth), truth)


@compiled
def _encode(
    columns: Integers,
    sources: Integers,
    scales: Floats,
    kinds: Integers,
    conditions: Floats,
    raw: Floats,
) -> None:
    """Does what `variables.encode` does, from the `columns` that are 1 for each kind of user."""
    first = raw.shape[1] - len(sources)
    for row, kind in enumerate(kinds):
        for place in range(columns.shape[1]):
            raw[row, columns[kind, place]] = 1.0
        for place, source in enumerate(sources):
            mean, deviation = scales[place, 0], scales[place, 1]
            raw[row, first + place] = (conditions[row, source] - mean) / deviation
