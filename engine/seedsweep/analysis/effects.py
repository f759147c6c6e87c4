"""What each parameter of a grid does to the primary metric."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from seedsweep.analysis.study import Analysis
from seedsweep.storage.manifest import GridPoint
from seedsweep.storage.parquet import LABELS
from seedsweep.studies.entries import spell_point

_MAX_EFFECTS_OF_A_WORLD_PARAMETER = 4


class Effect(NamedTuple):
    """The primary metric's mean at each value of one parameter, as one or more lines."""

    family: str  # the name of the study's entry that has the grid
    parameter: str
    values: list[Any]
    world: str  # the values at which a world's other parameters are held, if it has any
    averaged: list[str]  # what else varies, and is averaged over within each seed
    rows: pl.DataFrame  # `line`, `x` (an index into `values`), `mean`, `low` and `high`


class _Parameter(NamedTuple):
    """One parameter of a grid, with the grid's points that set it."""

    family: str
    name: str
    points: dict[str, dict[str, Any]]  # each point's values, by its world's or policy's label

    def values(self) -> list[Any]:
        """Returns its distinct values, in order of size if they are numbers."""
        # By their repr, since a value may be a list, which has no hash.
        by_repr = {repr(point[self.name]): point[self.name] for point in self.points.values()}
        values = list(by_repr.values())
        return sorted(values) if are_numbers(values) else values

    def split_by_others(self) -> dict[str, "_Parameter"]:
        """Returns its points in sets that agree on every other parameter, by those values."""
        sets: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
        for label, point in self.points.items():
            others = {name: value for name, value in point.items() if name != self.name}
            sets[spell_point(others)][label] = point
        return {others: self._replace(points=points) for others, points in sets.items()}


def effects(analysis: Analysis) -> Iterator[Effect]:
    """Yields the effect of each parameter of the worlds' grids, then of the policies'.

    None is averaged over worlds, whose figures needn't even be in the same units.
    """
    grids = analysis.manifest.grids
    for parameter in _parameters(grids["world"]):
        yield from _world_effects(analysis, parameter)
    for parameter in _parameters(grids["policy"]):
        if len(parameter.values()) > 1:
            yield _policy_effect(analysis, parameter)


def are_numbers(values: list[Any]) -> bool:
    """Returns whether all the values are numbers. True and False don't count."""
    return all(type(value) in (int, float) for value in values)


def _parameters(grid: Mapping[str, GridPoint]) -> Iterator[_Parameter]:
    for family in dict.fromkeys(point.family for point in grid.values()):
        points = {label: point.values for label, point in grid.items() if point.family == family}
        for name in dict.fromkeys(name for point in points.values() for name in point):
            having_it = {label: point for label, point in points.items() if name in point}
            yield _Parameter(family, name, having_it)


def _world_effects(analysis: Analysis, parameter: _Parameter) -> Iterator[Effect]:
    """Yields an effect for each value of the world's other parameters, with a line a policy."""
    averaged = ["feature sets"] if analysis.varies("features") else []
    parts = list(parameter.split_by_others().items())
    for others, part in parts[:_MAX_EFFECTS_OF_A_WORLD_PARAMETER]:
        values = part.values()
        if len(values) > 1:
            world = f"{part.family}({others})" if others else ""
            rows = _means(analysis, part, "world", line=pl.col("policy"))
            yield Effect(part.family, part.name, values, world, averaged, rows)


def _policy_effect(analysis: Analysis, parameter: _Parameter) -> Effect:
    """Returns the effect, with a line for each world and feature set."""
    first_point = next(iter(parameter.points.values()))
    averaged = [name for name in first_point if name != parameter.name]
    varying = [column for column in ("world", "features") if analysis.varies(column)]
    line = pl.concat_str(varying or ["features"], separator=", ")
    rows = _means(analysis, parameter, "policy", line)
    return Effect(parameter.family, parameter.name, parameter.values(), "", averaged, rows)


def _means(analysis: Analysis, parameter: _Parameter, column: str, line: pl.Expr) -> pl.DataFrame:
    """Returns an effect's rows. `column` is the one that holds the labels of the grid's points."""
    metric = analysis.metric()
    values = parameter.values()
    indices = {
        label: values.index(point[parameter.name]) for label, point in parameter.points.items()
    }
    x = pl.col(column).replace_strict(indices, return_dtype=pl.Int64)
    cell_count = pl.col(metric.name).list.len()

    def average_within_seeds(rows: pl.DataFrame) -> pl.DataFrame:
        return (
            rows.filter(pl.col(column).is_in(list(indices)))
            .filter(pl.col(metric.name).is_not_null().all().over(LABELS))
            .group_by("seed", line=line, x=x)
            .agg(metric.columns)
            .filter(cell_count == cell_count.max())  # or a missing cell would look like an effect
            .with_columns(pl.col(metric.columns).list.mean())
        )

    means = analysis.means(["line", "x"], [metric.name], average_within_seeds)
    return means.sort("x", "line")
