"""Making a store hold a plan's finished replicas, each once, with nothing else and nothing lost."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from seedsweep.core.cells import Cell
from seedsweep.core.seed_sets import SeedSet, seed_set, spans
from seedsweep.core.tables import REPLICAS, Chunk
from seedsweep.planning.plan import Plan
from seedsweep.storage.parquet import LABELS, ParquetStream
from seedsweep.storage.shard_metadata import CellId, ShardMetadata
from seedsweep.storage.store import CURRENT, DAMAGED, SUPERSEDED, Attempt, File, Part, Store


class _Copy(NamedTuple):
    """Some replicas of a superseded part that are still wanted, perhaps under other labels."""

    part: Part
    sources: dict[Cell, CellId]
    seeds: range


class ResumePlan:
    """Works out what to move and copy. Nothing is written until `apply`."""

    def __init__(self, store: Store, plan: Plan, keep: range | None = None) -> None:
        """`keep` has the plan's seeds, and others that it may soon want."""
        self._store, self._steps = store, plan.study.workload.log == "steps"
        self._estimates = plan.estimates
        self._cells = {CellId.of(cell): cell for cell in plan.estimates}
        self._alike: dict[str, list[Cell]] = defaultdict(list)  # by fingerprint
        for cell in plan.estimates:
            self._alike[cell.fingerprint].append(cell)
        self.missing: dict[Cell, SeedSet] = dict.fromkeys(
            plan.estimates, seed_set(keep or plan.seeds)
        )

        def is_wanted(file: File, receipt: ShardMetadata) -> bool:
            return file.area == CURRENT or any(self._alike[c.fingerprint] for c in receipt.cells)

        parts, damaged, unfinished = store.contents(CURRENT, SUPERSEDED, verify=is_wanted)
        self.damaged = damaged + unfinished
        self._kept: list[Part] = []
        self._others: list[Part] = []
        for part in sorted(parts, key=lambda part: part.tables[REPLICAS].area != CURRENT):
            (self._kept if self._take_whole(part) else self._others).append(part)
        self._copies = [copy for part in self._others for copy in self._take_some(part)]
        self.missing = {cell: seeds & seed_set(plan.seeds) for cell, seeds in self.missing.items()}

    @property
    def replicas_left(self) -> int:
        return sum(seeds.bit_count() for seeds in self.missing.values())

    @property
    def disk_left(self) -> float:
        return sum(self._estimates[c].disk * seeds.bit_count() for c, seeds in self.missing.items())

    @property
    def supersedes(self) -> bool:
        return any(file.area == CURRENT for part in self._others for file in part.files)

    def apply(self, attempt: Callable[[], Attempt]) -> None:
        """Every step leaves a store that a later arrangement can take up."""
        for file in self.damaged:
            self._store.move(file, DAMAGED)
        for part in self._others:
            part.files = [self._store.move(file, SUPERSEDED) for file in part.files]
        for part in self._kept:
            for file in reversed(part.files):
                self._store.move(file, CURRENT)
        for copy in self._copies:
            files = attempt()
            for chunk in self._chunks(copy):
                files.append(chunk)
            files.commit()

    def _take_whole(self, part: Part) -> bool:
        cells, seeds = (
            [self._cells.get(s) for s in part.receipt.cells],
            seed_set(part.receipt.seeds),
        )
        if part.tables.keys() != part.needed(self._steps) or not all(
            cell and self.missing[cell] & seeds == seeds for cell in cells
        ):
            return False
        for cell in filter(None, cells):
            self.missing[cell] &= ~seeds
        return True

    def _take_some(self, part: Part) -> Iterator[_Copy]:
        if not part.needed(self._steps) <= part.tables.keys():
            return
        by_span: dict[range, dict[Cell, CellId]] = defaultdict(dict)
        for stamp in part.receipt.cells:
            for cell in self._alike[stamp.fingerprint]:
                wanted = self.missing[cell] & seed_set(part.receipt.seeds)
                self.missing[cell] &= ~wanted
                for span in spans(wanted):
                    by_span[span][cell] = stamp
        yield from (_Copy(part, sources, span) for span, sources in by_span.items())

    def _chunks(self, copy: _Copy) -> Iterator[Chunk]:
        written: dict[str, ParquetStream] = {}
        for table in sorted(copy.part.needed(self._steps), key=lambda table: table == REPLICAS):
            stream = ParquetStream()
            for batch in self._store.batches(copy.part.tables[table]):
                for cell, stamp in copy.sources.items():
                    yield Chunk(table, stream.write(_relabelled(batch, stamp, cell, copy.seeds)))
            receipt = ShardMetadata.of(list(copy.sources), copy.seeds, written)
            yield Chunk(table, stream.close(receipt if table == REPLICAS else None))
            written[table] = stream


def _relabelled(batch: pa.Table, old: CellId, new: Cell, seeds: range) -> pa.Table:
    labels = [name for name in LABELS if name in batch.schema.names]
    wanted = (pc.field("seed") >= seeds.start) & (pc.field("seed") < seeds.stop)
    for name in labels:
        wanted &= pc.field(name) == getattr(old, name)
    rows = batch.filter(wanted)
    for index, name in enumerate(labels):
        rows = rows.set_column(index, name, pa.repeat(new.labels[name], len(rows)))
    return rows
