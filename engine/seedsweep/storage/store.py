"""Stored replicas. A part is one shard's files, which share a name across the tables' folders.

A part's `replicas` file is published last and lists the others, so a part is whole or is known
not to be, whenever a run is killed. It has their checksums, and their name ends in its own.
"""

import itertools
import re
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from seedsweep.core.errors import UserError
from seedsweep.core.tables import REPLICAS, STEPS, TABLES, Chunk
from seedsweep.storage import shard_metadata as receipts
from seedsweep.storage.location import Location
from seedsweep.storage.shard_metadata import ShardMetadata

T = TypeVar("T")

CURRENT, SUPERSEDED, DAMAGED = "", "superseded/", "damaged/"

_READERS = 8  # S3 takes long to answer, but answers many at once
_PIECE = 8 << 20  # bytes
_NAMED_CHECKSUM = re.compile(r"-([0-9a-f]{8})\.parquet$")  # since format 3
_PARQUET_ERRORS = (OSError, ValueError, KeyError, pa.ArrowException)


class File(NamedTuple):
    area: str
    table: str
    name: str
    size: int

    @property
    def path(self) -> str:
        return f"{self.area}{self.table}/{self.name}"


@dataclass
class Part:
    receipt: ShardMetadata
    files: list[File]  # the sound ones

    @property
    def tables(self) -> dict[str, File]:
        return {file.table: file for file in self.files}

    def needed(self, steps: bool) -> set[str]:
        """The tables that it must have for a study that does, or doesn't, log its steps."""
        return {REPLICAS, *self.receipt.sizes} - {STEPS} | ({STEPS} if steps else set())


class Contents(NamedTuple):
    parts: list[Part]
    damaged: list[File]
    unfinished: list[File]  # they have no sound `replicas` file


class Store:
    def __init__(self, root: Location) -> None:
        self.root = root
        self.passed_over: list[UserError] | None = None  # if a list, readers note damage and go on

    def contents(
        self, *areas: str, verify: Callable[[File, ShardMetadata], bool] = lambda *_: False
    ) -> Contents:
        """It checks every byte of `replicas` files and those to `verify`, and the others' sizes."""
        # `replicas` is listed first, so that during a run a part's other files are seen too.
        files = [file for table in TABLES for area in areas for file in self._files(area, table)]
        firsts = [file for file in files if file.table == REPLICAS]
        parts: dict[str, Part] = {}
        damaged: list[File] = []
        for file, read in self._each(self._parse, firsts):
            if read:
                parts.setdefault(file.name, Part(read[0], [])).files.append(file)
            else:
                damaged.append(file)

        def is_sound(file: File) -> bool:
            receipt = parts[file.name].receipt
            if receipt.sizes.get(file.table) != file.size:
                return False
            return not verify(file, receipt) or self._has_checksum(file, receipt)

        others = files[len(firsts) :]
        unfinished = [file for file in others if file.name not in parts]
        for file, sound in self._each(is_sound, (file for file in others if file.name in parts)):
            (parts[file.name].files if sound else damaged).append(file)
        return Contents(list(parts.values()), damaged, unfinished)

    def has_replicas(self) -> bool:
        return any(read for _, read in self._each(self._parse, self._files(CURRENT, REPLICAS)))

    def replicas(self) -> Iterator[tuple[ShardMetadata, pa.Table]]:
        """Each current `replicas` file."""
        for file, read in self._each(self._parse, self._files(CURRENT, REPLICAS)):
            if read:
                yield read
            else:
                self.report_damage(file)

    def batches(self, file: File) -> Iterator[pa.Table]:
        """Its row groups. One replica's curve is never cut between two."""
        with (self.root / file.path).open() as source:
            try:
                parquet = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
                yield from map(parquet.read_row_group, range(parquet.num_row_groups))
            except _PARQUET_ERRORS as error:  # an older format's file has no checksum of its own
                raise UserError(f"{self.root / file.path} can't be read: {error}") from None

    def report_damage(self, file: File) -> None:
        error = UserError(
            f"{self.root / file.path} is damaged. Run the study again, which redoes its replicas, "
            "or move it away to read the rest."
        )
        if self.passed_over is None:
            raise error
        self.passed_over.append(error)

    def move(self, file: File, area: str) -> File:
        moved = file._replace(area=area)
        if moved != file:
            (self.root / file.path).move(self.root / moved.path)
        return moved

    def _files(self, area: str, table: str) -> Iterator[File]:
        for name, info in (self.root / f"{area}{table}").entries().items():
            if info.is_file and name.endswith(".parquet"):
                yield File(area, table, name, info.size)

    def _each(self, read: Callable[[File], T], files: Iterable[File]) -> Iterator[tuple[File, T]]:
        """Without any that a starting run moves meanwhile.

        A failure of the storage is raised, so that it isn't taken for damage.
        """

        def attempt(file: File) -> tuple[File, T] | None:
            try:
                return file, read(file)
            except FileNotFoundError:
                return None

        remaining = iter(files)
        with ThreadPoolExecutor(_READERS) as threads:
            while some := list(itertools.islice(remaining, 256)):
                is_quick = self.root.local and some[0].size < _PIECE / 8
                yield from filter(None, (map if is_quick else threads.map)(attempt, some))

    def _parse(self, file: File) -> tuple[ShardMetadata, pa.Table] | None:
        data = (self.root / file.path).read()
        if (named := _NAMED_CHECKSUM.search(file.name)) and int(named[1], 16) != zlib.crc32(data):
            return None
        try:
            parquet = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
            receipt = ShardMetadata.model_validate_json(
                (parquet.metadata.metadata or {})[receipts.KEY]
            )
            table = parquet.read(use_threads=False)
        except _PARQUET_ERRORS:
            return None
        return (receipt, table) if len(table) == len(receipt.cells) * len(receipt.seeds) else None

    def _has_checksum(self, file: File, receipt: ShardMetadata) -> bool:
        if file.table not in receipt.checksums:
            return True
        checksum = 0
        with (self.root / file.path).open() as source:
            while piece := source.read_buffer(min(_PIECE, file.size)):
                checksum = zlib.crc32(piece, checksum)
        return checksum == receipt.checksums[file.table]


class Attempt:
    """The files of one try at one part, kept out of readers' sight until it has finished."""

    def __init__(self, store: Store, drafts: Path, require_claim: Callable[[], None]) -> None:
        self._root, self._folder, self._require_claim = store.root, drafts, require_claim
        self._name = uuid.uuid4().hex[:16]
        self._drafts: dict[str, Path] = {}
        self._checksum = 0  # of the `replicas` file

    def append(self, chunk: Chunk) -> None:
        self._require_claim()
        draft = self._drafts[chunk.table] = self._folder / f"{self._name}.{chunk.table}"
        with draft.open("ab") as file:
            file.write(chunk.data)
        if chunk.table == REPLICAS:
            self._checksum = zlib.crc32(chunk.data, self._checksum)

    def commit(self) -> None:
        self._require_claim()
        for table in sorted(self._drafts, key=lambda table: table == REPLICAS):
            (self._root / table / f"{self._name}-{self._checksum:08x}.parquet").publish(
                self._drafts[table]
            )

    def discard(self) -> None:
        for draft in self._drafts.values():
            draft.unlink()
