"""Stored shards. A shard has a file in each of its tables' folders, and they share one name.

Its `replicas` file is published last and lists the others, so whenever a run is killed, a shard is
either whole or known not to be. That file has the others' checksums, and the name ends in its own.

A user may keep folders and files of their own here. So the store looks only in folders that it
knows to be tables, and takes a file for its own only if it has a shard's name or metadata.
"""

import itertools
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from seedsweep.core.errors import UserError
from seedsweep.core.tables import CURVES, GROUPS, REPLICAS, ROWS, STEPS, Chunk, is_table_name
from seedsweep.storage.drafts import Drafts
from seedsweep.storage.location import Location
from seedsweep.storage.shard_metadata import METADATA_KEY, ShardMetadata

T = TypeVar("T")

# The areas of an output folder. Each has a folder for every table.
CURRENT = ""
SUPERSEDED = "superseded/"
DAMAGED = "damaged/"

# Any other table is announced by an empty file, named with this prefix, before its first shard is
# published. So its files are found even if no sound `replicas` file lists them.
_USUAL_TABLES = (REPLICAS, CURVES, STEPS, ROWS, GROUPS)
_TABLE_MARKER = ".table."

_SHARD_NAME = re.compile(r"[0-9a-f]{16}(-[0-9a-f]{8})?\.parquet")
_NAMED_CHECKSUM = re.compile(r"-([0-9a-f]{8})\.parquet$")  # since format 3
_READERS = 8  # S3 takes long to answer, but answers many at once
_PIECE = 8 << 20  # bytes to read at a time
_PARQUET_ERRORS = (OSError, ValueError, KeyError, pa.ArrowException)


class File(NamedTuple):
    """One stored Parquet file."""

    area: str
    table: str
    name: str
    size: int

    @property
    def path(self) -> str:
        """Its path within the output folder."""
        return f"{self.area}{self.table}/{self.name}"

    @property
    def has_shard_name(self) -> bool:
        """Whether it is named as a run names its files."""
        return bool(_SHARD_NAME.fullmatch(self.name))


@dataclass
class StoredShard:
    """A shard's metadata, and those of its files that are sound."""

    metadata: ShardMetadata
    files: list[File]

    @property
    def tables(self) -> dict[str, File]:
        """Its files, by table."""
        return {file.table: file for file in self.files}

    def needed_tables(self, logs_steps: bool) -> set[str]:
        """Returns the tables that it must have for a study that does, or doesn't, log its steps."""
        tables = {REPLICAS, *self.metadata.sizes}
        return tables | {STEPS} if logs_steps else tables - {STEPS}

    def is_complete(self, logs_steps: bool) -> bool:
        """Returns whether it has a sound file for each of the needed tables."""
        return self.needed_tables(logs_steps) <= self.tables.keys()


class StoreListing(NamedTuple):
    """What a store holds."""

    shards: list[StoredShard]
    damaged: list[File]
    unfinished: list[File]  # they have no sound `replicas` file


class Store:
    """Lists, checks, reads and moves the shards of one output folder."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.passed_over: list[UserError] | None = None  # if a list, readers note damage and go on

    def contents(
        self, *areas: str, verify: Callable[[File, ShardMetadata], bool] = lambda *_: False
    ) -> StoreListing:
        """Returns the shards in the areas, and the files that are damaged or belong to none.

        It checks every byte of `replicas` files and of those to `verify`, and the others' sizes.
        """
        # `replicas` is listed first, so that during a run a shard's other files are seen too.
        shards: dict[str, StoredShard] = {}
        damaged: list[File] = []
        for file, parsed in self._each(self._parse, self._files([REPLICAS], areas)):
            if parsed:
                metadata, _ = parsed
                shards.setdefault(file.name, StoredShard(metadata, [])).files.append(file)
            elif file.has_shard_name:
                damaged.append(file)

        def is_sound(file: File) -> bool:
            metadata = shards[file.name].metadata
            if metadata.sizes.get(file.table) != file.size:
                return False
            return not verify(file, metadata) or self._matches_checksum(file, metadata)

        others = self._files(self._other_tables(shards.values()), areas)
        for file, sound in self._each(is_sound, [file for file in others if file.name in shards]):
            if sound:
                shards[file.name].files.append(file)
            else:
                damaged.append(file)
        unfinished = [file for file in others if file.name not in shards and file.has_shard_name]
        return StoreListing(list(shards.values()), damaged, unfinished)

    def has_replicas(self) -> bool:
        """Returns whether there is any sound, current `replicas` file."""
        files = self._files([REPLICAS], [CURRENT])
        return any(parsed for _, parsed in self._each(self._parse, files))

    def replicas(self) -> Iterator[tuple[ShardMetadata, pa.Table]]:
        """Yields the metadata and the rows of each current `replicas` file."""
        for file, parsed in self._each(self._parse, self._files([REPLICAS], [CURRENT])):
            if parsed:
                yield parsed
            elif file.has_shard_name:
                self.report_damage(file)

    def batches(self, file: File) -> Iterator[pa.Table]:
        """Yields a file's row groups, or one empty table. No replica's curve is cut between two."""
        with (self.root / file.path).open() as source:
            try:
                parquet = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
                yield from map(parquet.read_row_group, range(parquet.num_row_groups))
                if not parquet.num_row_groups:
                    yield parquet.schema_arrow.empty_table()
            except _PARQUET_ERRORS as error:  # an older format's file has no checksum of its own
                raise UserError(f"{self.root / file.path} can't be read: {error}") from None

    def report_damage(self, file: File) -> None:
        """Raises a UserError that names the file, or adds it to `passed_over` if that is a list."""
        error = UserError(
            f"{self.root / file.path} is damaged. Run the study again, which redoes its replicas, "
            "or move it away to read the rest."
        )
        if self.passed_over is None:
            raise error
        self.passed_over.append(error)

    def move(self, file: File, area: str) -> File:
        """Moves a file to an area, unless it is there already, and returns it as it now is."""
        moved = file._replace(area=area)
        if moved != file:
            (self.root / file.path).move(self.root / moved.path)
        return moved

    def announce(self, table: str) -> None:
        """Records that the folder of this name holds a table."""
        if table not in _USUAL_TABLES:
            (self.root / f"{_TABLE_MARKER}{table}").touch()

    def _other_tables(self, shards: Iterable[StoredShard]) -> list[str]:
        """Returns every table that may have files, but for `replicas`."""
        markers = [name for name in self.root.entries() if name.startswith(_TABLE_MARKER)]
        announced = {name.removeprefix(_TABLE_MARKER) for name in markers}
        listed = {table for shard in shards for table in shard.metadata.sizes}
        tables = {*_USUAL_TABLES, *announced, *listed} - {REPLICAS}
        return sorted(filter(is_table_name, tables))

    def _files(self, tables: Iterable[str], areas: Iterable[str]) -> list[File]:
        return [
            File(area, table, name, info.size)
            for table, area in itertools.product(tables, areas)
            for name, info in (self.root / f"{area}{table}").entries().items()
            if info.is_file and name.endswith(".parquet")
        ]

    def _each(self, read: Callable[[File], T], files: Iterable[File]) -> Iterator[tuple[File, T]]:
        """Yields each file with what `read` makes of it, but none that a starting run moves away.

        A failure of the storage is raised, so that it isn't taken for damage.
        """

        def read_if_there(file: File) -> tuple[File, T] | None:
            try:
                return file, read(file)
            except FileNotFoundError:
                return None

        remaining = iter(files)
        with ThreadPoolExecutor(_READERS) as threads:
            while some := list(itertools.islice(remaining, 256)):
                if self.root.local and some[0].size < _PIECE / 8:  # threads would only slow these
                    results: Iterable[tuple[File, T] | None] = map(read_if_there, some)
                else:
                    results = threads.map(read_if_there, some)
                yield from filter(None, results)

    def _parse(self, file: File) -> tuple[ShardMetadata, pa.Table] | None:
        """Returns a `replicas` file's metadata and rows, or None unless it is a sound one."""
        data = (self.root / file.path).read()
        if (named := _NAMED_CHECKSUM.search(file.name)) and int(named[1], 16) != zlib.crc32(data):
            return None
        try:
            parquet = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
            key_values = parquet.metadata.metadata or {}
            metadata = ShardMetadata.model_validate_json(key_values[METADATA_KEY])
            table = parquet.read(use_threads=False)
        except _PARQUET_ERRORS:
            return None
        if len(table) != len(metadata.cells) * len(metadata.seeds):
            return None
        return metadata, table

    def _matches_checksum(self, file: File, metadata: ShardMetadata) -> bool:
        if file.table not in metadata.checksums:  # an older format
            return True
        checksum = 0
        with (self.root / file.path).open() as source:
            while piece := source.read_buffer(min(_PIECE, file.size)):
                checksum = zlib.crc32(piece, checksum)
        return checksum == metadata.checksums[file.table]


class Attempt:
    """The files of one try at one shard, kept out of readers' sight until it has finished."""

    def __init__(self, store: Store, drafts: Path, require_lease: Callable[[], None]) -> None:
        self._store = store
        self._require_lease = require_lease
        self.drafts = Drafts(drafts)  # a worker that writes them itself sends them back

    def append(self, chunk: Chunk) -> None:
        """Adds bytes to the draft of their table's file."""
        self._require_lease()
        self.drafts.append(chunk)

    def commit(self) -> None:
        """Publishes the drafts, that of `replicas` last."""
        self._require_lease()
        name = f"{self.drafts.name}-{self.drafts.checksum:08x}.parquet"
        for table in replicas_last(self.drafts.tables):
            self._store.announce(table)
            (self._store.root / table / name).publish(self.drafts.path(table))


def replicas_last(tables: Iterable[str]) -> list[str]:
    """Returns the tables in the order in which a shard's files must be finished."""
    return sorted(tables, key=lambda table: table == REPLICAS)
