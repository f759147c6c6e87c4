"""Making a store hold a plan's finished replicas, each once, with nothing else and nothing lost."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from seedsweep.core.cells import AnyCell
from seedsweep.core.seed_sets import SeedSet, seed_set, spans
from seedsweep.core.tables import REPLICAS, Chunk
from seedsweep.planning.plan import Plan
from seedsweep.storage.parquet import ParquetStream
from seedsweep.storage.shard_metadata import ShardMetadata, StoredId, stored_id
from seedsweep.storage.store import (
    CURRENT,
    DAMAGED,
    SUPERSEDED,
    Attempt,
    File,
    Store,
    StoredShard,
    replicas_last,
)


class _Copy(NamedTuple):
    """Some replicas of a superseded shard that are still wanted, perhaps under other labels."""

    shard: StoredShard
    sources: dict[AnyCell, StoredId]  # for each cell of the plan, the stored one to copy
    seeds: range


class ResumePlan:
    """Works out which stored shards to keep, move and copy, and which replicas are `missing`.

    Nothing is written until `apply`.
    """

    def __init__(
        self, store: Store, plan: Plan, keep: range | None = None, verify: bool = True
    ) -> None:
        """`keep` has the plan's seeds, and others that it may soon want.

        Without `verify`, files that this run has already checked or written are trusted.
        """
        self._store = store
        self._logs_steps = plan.study.logs_steps
        self._estimates = plan.estimates
        self._by_id = {stored_id(cell): cell for cell in plan.estimates}
        self._by_fingerprint: dict[str, list[AnyCell]] = defaultdict(list)
        for cell in plan.estimates:
            self._by_fingerprint[cell.fingerprint].append(cell)
        self.missing: dict[AnyCell, SeedSet] = dict.fromkeys(
            plan.estimates, seed_set(keep or plan.seeds)
        )

        contents = store.contents(
            CURRENT, SUPERSEDED, verify=lambda *stored: verify and self._may_be_used(*stored)
        )
        self.damaged = contents.damaged + contents.unfinished
        self._kept: list[StoredShard] = []
        self._superseded: list[StoredShard] = []
        # Current shards get the first chance, so that as few files move as can be.
        for shard in sorted(
            contents.shards, key=lambda each: each.tables[REPLICAS].area != CURRENT
        ):
            if self._take_whole(shard):
                self._kept.append(shard)
            else:
                self._superseded.append(shard)
        self._copies = [copy for shard in self._superseded for copy in self._take_some(shard)]
        self.missing = {cell: seeds & seed_set(plan.seeds) for cell, seeds in self.missing.items()}

    @property
    def replicas_left(self) -> int:
        """How many replicas must still be run."""
        return sum(seeds.bit_count() for seeds in self.missing.values())

    @property
    def disk_left(self) -> float:
        """The estimated bytes that the missing replicas will take."""
        return sum(
            self._estimates[cell].disk * seeds.bit_count() for cell, seeds in self.missing.items()
        )

    @property
    def supersedes(self) -> bool:
        """Whether any file that is current now will move to `superseded/`."""
        return any(file.area == CURRENT for shard in self._superseded for file in shard.files)

    def apply(self, new_attempt: Callable[[], Attempt]) -> None:
        """Moves and copies the files. A run that is killed at any step can still be resumed."""
        for file in self.damaged:
            self._store.move(file, DAMAGED)
        for shard in self._superseded:
            shard.files = [self._store.move(file, SUPERSEDED) for file in shard.files]
        for shard in self._kept:
            for file in reversed(shard.files):  # `replicas` last
                self._store.move(file, CURRENT)
        for copy in self._copies:
            attempt = new_attempt()
            for chunk in self._chunks(copy):
                attempt.append(chunk)
            attempt.commit()

    def _may_be_used(self, file: File, metadata: ShardMetadata) -> bool:
        if file.area == CURRENT:
            return True
        return any(self._by_fingerprint[stored.fingerprint] for stored in metadata.cells)

    def _take_whole(self, shard: StoredShard) -> bool:
        """Counts the shard as done if the plan wants all of it as it is, and returns whether so."""
        if shard.tables.keys() != shard.needed_tables(self._logs_steps):
            return False
        if any(stored not in self._by_id for stored in shard.metadata.cells):
            return False
        cells = [self._by_id[stored] for stored in shard.metadata.cells]
        seeds = seed_set(shard.metadata.seeds)
        if any(self.missing[cell] & seeds != seeds for cell in cells):
            return False
        for cell in cells:
            self.missing[cell] &= ~seeds
        return True

    def _take_some(self, shard: StoredShard) -> list[_Copy]:
        """Counts the shard's wanted replicas as done, and returns the copies to make of them."""
        if not shard.is_complete(self._logs_steps):
            return []
        by_span: dict[range, dict[AnyCell, StoredId]] = defaultdict(dict)
        for stored in shard.metadata.cells:
            for cell in self._by_fingerprint[stored.fingerprint]:
                wanted = self.missing[cell] & seed_set(shard.metadata.seeds)
                self.missing[cell] &= ~wanted
                for span in spans(wanted):
                    by_span[span][cell] = stored
        return [_Copy(shard, sources, span) for span, sources in by_span.items()]

    def _chunks(self, copy: _Copy) -> Iterator[Chunk]:
        """Yields the files of a copy, as a worker would."""
        written: dict[str, ParquetStream] = {}
        for table in replicas_last(copy.shard.needed_tables(self._logs_steps)):
            stream = ParquetStream()
            for batch in self._store.batches(copy.shard.tables[table]):
                for cell, stored in copy.sources.items():
                    yield Chunk(table, stream.write(_relabelled(batch, stored, cell, copy.seeds)))
            metadata = None
            if table == REPLICAS:
                metadata = ShardMetadata.of(list(copy.sources), copy.seeds, written)
            yield Chunk(table, stream.close(metadata))
            written[table] = stream


def _relabelled(batch: pa.Table, old: StoredId, new: AnyCell, seeds: range) -> pa.Table:
    """Returns the old cell's rows under those seeds, with the new cell's labels."""
    wanted = (pc.field("seed") >= seeds.start) & (pc.field("seed") < seeds.stop)
    for name, label in old.labels.items():
        wanted &= pc.field(name) == label
    rows = batch.filter(wanted)
    for index, (name, label) in enumerate(new.labels.items()):
        rows = rows.set_column(index, name, pa.repeat(label, len(rows)))
    return rows
