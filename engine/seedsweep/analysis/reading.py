"""Reading a folder's tables: only the rows of the study as it now is, and each replica once.

A run that has just started may have left other files beside them.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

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

_MAX_PENDING_ROWS = 500_000


class _ReplicaRows(NamedTuple):
    """Consecutive rows of one replica."""

    replica: tuple[Any, ...]  # its labels and seed
    rows: pl.DataFrame


def cell_frame(keys: Sequence[Key]) -> pl.DataFrame:
    """Returns a frame with a row of labels for each cell."""
    return pl.DataFrame(keys, schema=dict.fromkeys(LABELS, pl.String()), orient="row")


def read_replicas(folder: Folder, manifest: Manifest) -> pl.DataFrame:
    """Returns the labels, seed and metrics of each finished replica, sorted by labels and seed."""
    schema = pl.Schema(
        dict.fromkeys(LABELS, pl.String())
        | {"seed": pl.Int64()}
        | {name: pl.Float64() for metric in manifest.metrics for name in metric.columns}
    )
    current = Current(manifest)
    replicas = pl.DataFrame(schema=schema)
    for shard, table in folder.store.replicas():
        if keys := current.cells(shard):
            replicas.extend(_keep_cells(table, keys, shard).select(schema.names()))
    seeds = manifest.seed_range
    wanted = replicas.filter(pl.col("seed").is_between(seeds.start, seeds.stop, closed="left"))
    return wanted.unique([*LABELS, "seed"]).sort(*LABELS, "seed")


def read_groups(folder: Folder, manifest: Manifest) -> pl.DataFrame | None:
    """Returns the scores of each group of users, averaged over seeds, or None if there are none.

    The group's number is in a column named `seed`, so that groups can be analysed as replicas are.
    """
    if not any(about.has_groups for about in manifest.worlds.values()):
        return None
    rows = read_table(folder, manifest, GROUPS, {})
    if rows.is_empty():
        return None
    scores = [metric.name for metric in manifest.metrics if metric.name in rows.columns]
    lists = rows.group_by(*LABELS, "group", maintain_order=True).agg(scores)
    return lists.select(*LABELS, pl.col(scores).list.mean(), seed="group")


def read_table(
    folder: Folder, manifest: Manifest, table: str, where: Mapping[str, Any]
) -> pl.DataFrame:
    """Returns a table's rows, sorted by replica, and within a replica as they were written.

    `where` gives columns the value, or the list of values, that a row must have to be kept.
    """
    wanted = {column: _as_list(values) for column, values in where.items()}
    for column in wanted.keys() & LABELS:
        labels = dict.fromkeys(getattr(cell, column) for cell in manifest.cells)
        for label in wanted[column]:
            if label not in labels:
                raise UserError(unknown(column, label, labels))

    pieces: list[_ReplicaRows] = []
    empty = pl.DataFrame()
    for rows in _batches(folder, manifest, table, manifest.seed_range):
        for column in wanted:
            if column not in rows.columns:
                raise UserError(unknown("column", column, rows.columns))
        if wanted:
            rows = rows.filter(pl.col(column).is_in(values) for column, values in wanted.items())
        pieces += _split_by_replica(rows)
        empty = rows.clear()
    if not pieces:
        return empty
    # Sorting whole replicas, and not their rows, needs no second copy of the table.
    pieces.sort(key=lambda piece: piece.replica)
    return pl.concat([piece.rows for piece in pieces], rechunk=False)


def read_curves(folder: Folder, manifest: Manifest) -> list[pl.DataFrame]:
    """Returns a frame for each curve, of the labels, `x`, `n`, `mean`, `std` and `skewness`."""
    sums = [_PowerSums() for _ in manifest.curves]
    for rows in _batches(folder, manifest, CURVES, manifest.seed_range[:CURVE_SEEDS]):
        for curve, total in zip(manifest.curves, sums, strict=True):
            total.add(_curve_points(rows, curve))
    return [total.moments() for total in sums]


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | range) else [values]


def _split_by_replica(rows: pl.DataFrame) -> Iterator[_ReplicaRows]:
    keys = rows.select(*LABELS, "seed")
    differs_from_previous = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    starts = keys.select(differs_from_previous).to_series().arg_true()
    bounds = itertools.pairwise([*starts, len(rows)])
    for replica, (start, stop) in zip(keys[starts].rows(), bounds, strict=True):
        yield _ReplicaRows(replica, rows[start:stop])


def _batches(
    folder: Folder, manifest: Manifest, table: str, seeds: range
) -> Iterator[pl.DataFrame]:
    """Yields a table's rows for the study's cells and those seeds, a row group at a time."""
    current = Current(manifest)

    def wanted_cells(shard: ShardMetadata) -> list[Key]:
        has_wanted_seeds = seed_set(seeds) & seed_set(shard.seeds)
        return current.cells(shard) if has_wanted_seeds else []

    contents = folder.store.contents(
        CURRENT, verify=lambda file, shard: file.table == table and bool(wanted_cells(shard))
    )
    for file in contents.damaged:
        if file.table in (table, REPLICAS):
            folder.store.report_damage(file)
    for part in contents.shards:
        keys = wanted_cells(part.metadata)
        if not keys or table not in part.tables:
            continue
        with suppress(FileNotFoundError):  # a run may have moved it since it was listed
            for batch in folder.store.batches(part.tables[table]):
                yield _keep_cells(batch, keys, part.metadata).filter(pl.col("seed") < seeds.stop)


def _keep_cells(rows: pa.Table, keys: list[Key], shard: ShardMetadata) -> pl.DataFrame:
    """Returns those of a shard's rows that belong to the cells."""
    frame = pl.DataFrame(rows)
    if len(keys) == len(shard.cells):
        return frame
    return frame.join(cell_frame(keys), on=LABELS, how="semi")


def _curve_points(rows: pl.DataFrame, curve: Curve) -> pl.DataFrame:
    """Returns the labels, `x` and `y` of each replica's points on the curve."""
    if curve.only:
        rows = rows.filter(**curve.only)
    points = rows.select(*LABELS, "seed", x=pl.col(curve.x).cast(pl.Float64), y=curve.y)
    if curve.points:
        bins = (pl.col("x") * curve.points / pl.col("x").max()).ceil()
        points = points.group_by(*LABELS, "seed", bin=bins).agg(pl.max("x"), pl.mean("y"))
        # A bin with no value takes the replica's latest one.
        points = points.sort("x").with_columns(pl.col("y").forward_fill().over(*LABELS, "seed"))
    return points.filter(pl.col("y").is_finite()).select(*LABELS, "x", "y")


class _PowerSums:
    """Sums of 1, y, y² and y³ for each cell and x, so that memory doesn't grow with the seeds."""

    def __init__(self) -> None:
        self._frames: list[pl.DataFrame] = []
        self._pending_rows = 0  # added since the frames were last summed into one

    def add(self, points: pl.DataFrame) -> None:
        """Adds rows of the labels, `x` and `y`."""
        y = pl.col("y")
        self._frames.append(points.with_columns(n=pl.lit(1, pl.Int64), square=y**2, cube=y**3))
        self._pending_rows += len(points)
        if self._pending_rows > _MAX_PENDING_ROWS:
            self._frames = [self._total()]
            self._pending_rows = 0

    def moments(self) -> pl.DataFrame:
        """Returns `n`, `mean`, `std` and `skewness` for each cell and x, in order of x."""
        if not self._frames:
            return cell_frame([]).with_columns(x=0, n=0, mean=0.0, std=0.0, skewness=0.0)
        n = pl.col("n")
        mean = pl.col("y") / n
        mean_square = pl.col("square") / n
        mean_cube = pl.col("cube") / n
        second_moment = (mean_square - mean**2).clip(0)
        third_moment = mean_cube - 3 * mean * mean_square + 2 * mean**3
        moments = self._total().select(
            *LABELS,
            "x",
            n,
            mean=mean,
            std=(second_moment * n / (n - 1)).sqrt(),
            skewness=third_moment / second_moment**1.5,
        )
        return moments.sort("x")

    def _total(self) -> pl.DataFrame:
        return pl.concat(self._frames).group_by(*LABELS, "x").sum()
