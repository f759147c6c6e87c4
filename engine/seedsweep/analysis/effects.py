"""What each parameter of a grid does to the primary metric."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from seedsweep.analysis.intervals import intervals, samples
from seedsweep.analysis.study import Analysis
from seedsweep.storage.parquet import LABELS


class Effect(NamedTuple):
    family: str
    parameter: str
    values: list[Any]
    averaged: list[str]  # what else varies, and is averaged over within each seed
    rows: pl.DataFrame  # `line`, `x` (a place in `values`), `mean`, `low` and `high`


def effects(analysis: Analysis) -> Iterator[Effect]:
    """A policy's have a line for each feature set, and a world's a line for each policy."""
    for owner, grid in analysis.manifest.grids.items():
        for family in dict.fromkeys(point.family for point in grid.values()):
            points = {label: each.values for label, each in grid.items() if each.family == family}
            for parameter in dict.fromkeys(name for point in points.values() for name in point):
                own = {label: point for label, point in points.items() if parameter in point}
                if effect := _effect(analysis, owner, family, parameter, own):
                    yield effect


def _effect(
    analysis: Analysis, owner: str, family: str, parameter: str, points: dict[str, dict[str, Any]]
) -> Effect | None:
    """`points` has the grid's values for each of the owner's labels."""
    values = _distinct(point[parameter] for point in points.values())
    if len(values) < 2:
        return None
    metric, line = analysis.metric(), "features" if owner == "policy" else "policy"
    places = {label: values.index(point[parameter]) for label, point in points.items()}
    x, cells = (
        pl.col(owner).replace_strict(places, return_dtype=pl.Int64),
        pl.col(metric.name).list.len(),
    )
    per_seed = (
        analysis.replicas.filter(pl.col(owner).is_in(list(points)))
        .group_by("seed", line=line, x=x)
        .agg(metric.columns)
        .filter(cells == cells.max())  # or a missing cell would look like an effect
        .with_columns(pl.col(metric.columns).list.mean())
    )
    rows = intervals(
        samples(per_seed, ["line", "x"], [metric.name]), analysis.level, analysis.method
    )

    averaged = [name for name in next(iter(points.values())) if name != parameter]
    (other,) = set(LABELS) - {owner, line}
    if len(analysis.labels(other)) > 1:
        averaged.append({"world": "worlds", "features": "feature sets"}[other])
    return Effect(family, parameter, values, averaged, rows.sort("x"))


def _distinct(values: Iterator[Any]) -> list[Any]:
    found = list({repr(value): value for value in values}.values())
    return sorted(found) if all(type(value) in (int, float) for value in found) else found
