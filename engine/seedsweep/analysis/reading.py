"""A folder's current replicas and curves, each once, whatever else a starting run has left."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl
import pyarrow as pa

from seedsweep.core.cells import Key
from seedsweep.core.errors import UserError, unknown
from seedsweep.core.metrics import Curve
from seedsweep.core.seed_sets import seed_set
from seedsweep.core.tables import CURVES, GROUPS, REPLICAS
from seedsweep.storage.folder import Folder
from seedsweep.storage.manifest import Current, Manifest
from seedsweep.storage.parquet import LABELS
from seedsweep.storage.shard_metadata import ShardMetadata
from seedsweep.storage.store import CURRENT

CURVE_SEEDS = 1_000
"""Curves are drawn from this many seeds at most. More would cost time, and change no picture."""

_ROWS_HELD = 500_000


def cell_frame(keys: Sequence[Key]) -> pl.DataFrame:
    return pl.DataFrame(keys, schema=dict.fromkeys(LABELS, pl.String()), orient="row")


def read_replicas(folder: Folder, manifest: Manifest) -> pl.DataFrame:
    schema = pl.Schema(
        dict.fromkeys(LABELS, pl.String())
        | {"seed": pl.Int64()}
        | {name: pl.Float64() for metric in manifest.metrics for name in metric.columns}
    )
    current, replicas = Current(manifest), pl.DataFrame(schema=schema)
    for receipt, table in folder.store.replicas():
        if keys := current.cells(receipt):
            replicas.extend(_only(keys, receipt, table).select(schema.names()))
    seeds = manifest.seed_range
    wanted = replicas.filter(pl.col("seed").is_between(seeds.start, seeds.stop, closed="left"))
    return wanted.unique([*LABELS, "seed"]).sort(*LABELS, "seed")


def read_groups(folder: Folder, manifest: Manifest) -> pl.DataFrame | None:
    """Each group's scores, averaged over the seeds. The group stands where a replica has `seed`."""
    if not any(about.has_groups for about in manifest.worlds.values()):
        return None
    if (rows := read_table(folder, manifest, GROUPS, {})).is_empty():
        return None
    scores = [metric.name for metric in manifest.metrics if metric.name in rows.columns]
    lists = rows.group_by(*LABELS, "group", maintain_order=True).agg(scores)
    return lists.select(*LABELS, pl.col(scores).list.mean(), seed="group")


def read_table(
    folder: Folder, manifest: Manifest, table: str, where: Mapping[str, Any]
) -> pl.DataFrame:
    """The rows with the values in `where`, or one of a list. A replica's are in their order."""
    wanted = {
        key: list(v) if isinstance(v, list | tuple | range) else [v] for key, v in where.items()
    }
    for key in wanted.keys() & LABELS:
        labels = dict.fromkeys(getattr(cell, key) for cell in manifest.cells)
        if stray := [label for label in wanted[key] if label not in labels]:
            raise UserError(unknown(key, stray[0], labels))
    # Sorting whole replicas, and not their rows, needs no second copy of the table.
    replicas: list[tuple[tuple[Any, ...], pl.DataFrame]] = []
    empty = pl.DataFrame()
    for rows in _row_groups(folder, manifest, table, manifest.seed_range):
        if stray := [key for key in wanted if key not in rows.columns]:
            raise UserError(unknown("column", stray[0], rows.columns))
        rows = rows.filter(True, *(pl.col(key).is_in(wanted[key]) for key in wanted))
        replicas += _runs(rows)
        empty = rows.clear()
    replicas.sort(key=lambda each: each[0])
    return pl.concat([rows for _, rows in replicas] or [empty], rechunk=False)


def _runs(rows: pl.DataFrame) -> Iterator[tuple[tuple[Any, ...], pl.DataFrame]]:
    """Each stretch of one replica's rows, with its labels and seed."""
    keys = rows.select(*LABELS, "seed")
    changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    starts = keys.select(changes).to_series().arg_true()
    edges = itertools.pairwise([*starts, len(rows)])
    for key, (start, stop) in zip(keys[starts].rows(), edges, strict=True):
        yield key, rows[start:stop]


def read_curves(folder: Folder, manifest: Manifest) -> list[pl.DataFrame]:
    """For each curve: the labels, `x`, `n`, `mean`, `deviation` and `skewness`."""
    sums = [_Sums() for _ in manifest.curves]
    for rows in _row_groups(folder, manifest, CURVES, manifest.seed_range[:CURVE_SEEDS]):
        for curve, total in zip(manifest.curves, sums, strict=True):
            total.add(_points(rows, curve))
    return [total.moments() for total in sums]


def _row_groups(
    folder: Folder, manifest: Manifest, table: str, seeds: range
) -> Iterator[pl.DataFrame]:
    def cells(receipt: ShardMetadata) -> list[Key]:
        return current.cells(receipt) if seed_set(seeds) & seed_set(receipt.seeds) else []

    current = Current(manifest)
    contents = folder.store.contents(
        CURRENT, verify=lambda file, receipt: file.table == table and bool(cells(receipt))
    )
    for file in contents.damaged:
        if file.table in (table, REPLICAS):
            folder.store.report_damage(file)
    for part in contents.parts:
        if (keys := cells(part.receipt)) and table in part.tables:
            with suppress(FileNotFoundError):
                for batch in folder.store.batches(part.tables[table]):
                    yield _only(keys, part.receipt, batch).filter(pl.col("seed") < seeds.stop)


def _points(rows: pl.DataFrame, curve: Curve) -> pl.DataFrame:
    chosen = rows.filter(True, **curve.only)
    chosen = chosen.select(*LABELS, "seed", x=pl.col(curve.x).cast(pl.Float64), y=curve.y)
    if curve.points:
        stretch = (pl.col("x") * curve.points / pl.col("x").max()).ceil()
        chosen = chosen.group_by(*LABELS, "seed", stretch=stretch).agg(pl.max("x"), pl.mean("y"))
        # Through a stretch with no value, as within a long episode, the latest one stands.
        chosen = chosen.sort("x").with_columns(pl.col("y").forward_fill().over(*LABELS, "seed"))
    return chosen.filter(pl.col("y").is_finite()).select(*LABELS, "x", "y")


def _only(keys: list[Key], receipt: ShardMetadata, rows: pa.Table) -> pl.DataFrame:
    frame = pl.DataFrame(rows)
    if len(keys) == len(receipt.cells):
        return frame
    return frame.join(cell_frame(keys), on=LABELS, how="semi")


class _Sums:
    """Of 1, y, y² and y³ at each cell's each x, so that memory doesn't grow with the seeds."""

    def __init__(self) -> None:
        self._held: list[pl.DataFrame] = []
        self._rows = 0

    def add(self, rows: pl.DataFrame) -> None:
        y = pl.col("y")
        self._held.append(rows.with_columns(n=pl.lit(1, pl.Int64), square=y**2, cube=y**3))
        self._rows += len(rows)
        if self._rows > _ROWS_HELD:
            self._held, self._rows = [self._total()], 0

    def moments(self) -> pl.DataFrame:
        if not self._held:
            return cell_frame([]).with_columns(x=0, n=0, mean=0.0, deviation=0.0, skewness=0.0)
        n = pl.col("n")
        mean, square, cube = (pl.col(name) / n for name in ("y", "square", "cube"))
        second, third = (square - mean**2).clip(0), cube - 3 * mean * square + 2 * mean**3
        deviation = (second * n / (n - 1)).sqrt()
        return (
            self._total()
            .select(*LABELS, "x", n, mean=mean, deviation=deviation, skewness=third / second**1.5)
            .sort("x")
        )

    def _total(self) -> pl.DataFrame:
        return pl.concat(self._held).group_by(*LABELS, "x").sum()
