"""What a shard's `replicas` file says of the shard, so that a folder needs no other index."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from pydantic import BaseModel

from seedsweep.core.cells import Cell, Labelled

KEY = b"seedsweep"  # in the file's Parquet metadata


class CellId(Labelled, frozen=True):
    """A cell as it is stored: what it is called, and what decides its results."""

    fingerprint: str

    @classmethod
    def of(cls, cell: Cell) -> "CellId":
        return cls(**cell.labels, fingerprint=cell.fingerprint)


class Written(Protocol):
    size: int
    checksum: int


class ShardMetadata(BaseModel):
    """Each of the cells is there under each of the seeds."""

    cells: list[CellId]
    start: int
    stop: int
    sizes: dict[str, int]  # bytes of the shard's file in each of the other tables
    checksums: dict[str, int] = {}  # their CRC-32s, since format 3

    @classmethod
    def of(
        cls, cells: Sequence[Cell], seeds: range, files: Mapping[str, Written]
    ) -> "ShardMetadata":
        stamps = list(map(CellId.of, cells))
        sizes = {table: file.size for table, file in files.items()}
        checksums = {table: file.checksum for table, file in files.items()}
        return cls(
            cells=stamps, start=seeds.start, stop=seeds.stop, sizes=sizes, checksums=checksums
        )

    @property
    def seeds(self) -> range:
        return range(self.start, self.stop)
