"""What a shard's `replicas` file says of the shard, so that a folder needs no other index."""

from collections.abc import Sequence

from pydantic import BaseModel

from seedsweep.interface import Cell
from seedsweep.labels import Labelled

KEY = b"seedsweep"  # in the file's Parquet metadata


class Stamp(Labelled, frozen=True):
    """A cell as it is stored: what it is called, and what decides its results."""

    fingerprint: str

    @classmethod
    def of(cls, cell: Cell) -> "Stamp":
        return cls(**cell.labels, fingerprint=cell.fingerprint)


class Receipt(BaseModel):
    """Each of the cells is there under each of the seeds."""

    cells: list[Stamp]
    start: int
    stop: int
    sizes: dict[str, int]  # bytes of the shard's file in each of the other tables

    @classmethod
    def of(cls, cells: Sequence[Cell], seeds: range, sizes: dict[str, int]) -> "Receipt":
        stamps = list(map(Stamp.of, cells))
        return cls(cells=stamps, start=seeds.start, stop=seeds.stop, sizes=sizes)

    @property
    def seeds(self) -> range:
        return range(self.start, self.stop)
