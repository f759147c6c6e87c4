"""What a shard's `replicas` file says of the shard, so that a folder needs no other index."""

from collections.abc import Mapping, Sequence
from typing import Protocol, Self

from pydantic import BaseModel

from seedsweep.core.cells import AnyCell, CellLabels, RowSlice

METADATA_KEY = b"seedsweep"  # in the file's Parquet metadata


class CellId(CellLabels, BaseModel, frozen=True):
    """A cell as it is stored: its labels, and the fingerprint of what decides its results."""

    fingerprint: str


StoredId = CellId | RowSlice
"""What stored rows belong to. A slice holds nothing else, so it is stored as it is."""


def stored_id(cell: AnyCell) -> StoredId:
    """Returns what a shard's metadata says of the cell."""
    if isinstance(cell, RowSlice):
        return cell
    return CellId.model_validate(cell.labels | {"fingerprint": cell.fingerprint})


class WrittenFile(Protocol):
    """A finished file's size in bytes, and its CRC-32."""

    size: int
    checksum: int


class ShardMetadata(BaseModel):
    """Lists a shard's cells, seeds and other files. It has every cell under every seed."""

    cells: list[StoredId]
    start: int  # the first seed
    stop: int
    sizes: dict[str, int]  # bytes of the shard's file in each of the other tables
    checksums: dict[str, int] = {}  # their CRC-32s, since format 3

    @classmethod
    def of(cls, cells: Sequence[AnyCell], seeds: range, files: Mapping[str, WrittenFile]) -> Self:
        """Makes the metadata of a shard whose other `files`, by table, are finished."""
        return cls(
            cells=[stored_id(cell) for cell in cells],
            start=seeds.start,
            stop=seeds.stop,
            sizes={table: file.size for table, file in files.items()},
            checksums={table: file.checksum for table, file in files.items()},
        )

    @property
    def seeds(self) -> range:
        """The seeds that each of its cells has."""
        return range(self.start, self.stop)
