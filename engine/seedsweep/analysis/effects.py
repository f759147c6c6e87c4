"""What each parameter of a grid does to the primary metric."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from seedsweep.analysis.study import Analysis
from seedsweep.storage.manifest import GridPoint
from seedsweep.storage.parquet import LABELS
from seedsweep.studies.entries import spell_point

_MOST_OF_A_PARAMETER = 4

_Points = dict[str, dict[str, Any]]  # by label, a grid's values


class Effect(NamedTuple):
    family: str
    parameter: str
    values: list[Any]
    world: str  # the values at which a world's other parameters are held, if it has any
    averaged: list[str]  # what else varies, and is averaged over within each seed
    rows: pl.DataFrame  # `line`, `x` (a place in `values`), `mean`, `low` and `high`


def effects(analysis: Analysis) -> Iterator[Effect]:
    """A world's have a line for each policy, and a policy's for each world and feature set.

    None is averaged over worlds, whose figures needn't even be in the same units.
    """
    grids = analysis.manifest.grids
    varying = [name for name in ("world", "features") if len(analysis.labels(name)) > 1]
    for family, parameter, points in _axes(grids["world"]):
        by_others: dict[str, _Points] = defaultdict(dict)
        for label, point in points.items():
            others = {name: value for name, value in point.items() if name != parameter}
            by_others[spell_point(others)][label] = point
        for spelt, alike in list(by_others.items())[:_MOST_OF_A_PARAMETER]:
            values, rows = _means(analysis, "world", parameter, alike, pl.col("policy"))
            averaged = ["feature sets"] if "features" in varying else []
            if len(values) > 1:
                where = f"{family}({spelt})" if spelt else ""
                yield Effect(family, parameter, values, where, averaged, rows)
    for family, parameter, points in _axes(grids["policy"]):
        averaged = [name for name in next(iter(points.values())) if name != parameter]
        line = pl.concat_str(varying or ["features"], separator=", ")
        values, rows = _means(analysis, "policy", parameter, points, line)
        if len(values) > 1:
            yield Effect(family, parameter, values, "", averaged, rows)


def _axes(grid: Mapping[str, GridPoint]) -> Iterator[tuple[str, str, _Points]]:
    """Each family's each parameter, with the points that have it."""
    for family in dict.fromkeys(point.family for point in grid.values()):
        points = {label: each.values for label, each in grid.items() if each.family == family}
        for parameter in dict.fromkeys(name for point in points.values() for name in point):
            own = {label: point for label, point in points.items() if parameter in point}
            yield family, parameter, own


def _means(
    analysis: Analysis, owner: str, parameter: str, points: _Points, line: pl.Expr
) -> tuple[list[Any], pl.DataFrame]:
    """The parameter's values, and the rows of its `Effect`."""
    values = _distinct(point[parameter] for point in points.values())
    metric = analysis.metric()
    places = {label: values.index(point[parameter]) for label, point in points.items()}
    x = pl.col(owner).replace_strict(places, return_dtype=pl.Int64)
    cells = pl.col(metric.name).list.len()

    def per_seed(rows: pl.DataFrame) -> pl.DataFrame:
        return (
            rows.filter(pl.col(owner).is_in(list(points)))
            .filter(pl.col(metric.name).is_not_null().all().over(LABELS))
            .group_by("seed", line=line, x=x)
            .agg(metric.columns)
            .filter(cells == cells.max())  # or a missing cell would look like an effect
            .with_columns(pl.col(metric.columns).list.mean())
        )

    return values, analysis.means(["line", "x"], [metric.name], per_seed).sort(
        "x", maintain_order=True
    )


def are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _distinct(values: Iterator[Any]) -> list[Any]:
    found = list({repr(value): value for value in values}.values())
    return sorted(found) if are_numbers(found) else found
