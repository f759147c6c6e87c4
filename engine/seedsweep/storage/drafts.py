"""A shard's files while they are being written, out of readers' sight."""

import os
import uuid
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from seedsweep.core.tables import REPLICAS, Chunk


@dataclass
class Drafts:
    """The files of one try at one shard. Whoever can reach their folder may write them.

    Only the driver publishes them, so a worker that has been given up can add nothing to a result.
    """

    folder: Path  # a run's own, with a name that no other has
    name: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    tables: set[str] = field(default_factory=set)
    checksum: int = 0  # of the `replicas` file

    def is_within_reach(self) -> bool:
        """Returns whether this process shares the driver's disk, and is its user."""
        return os.access(self.folder, os.W_OK) and self.folder.stat().st_uid == os.getuid()

    def path(self, table: str) -> Path:
        """Returns where a table's file is."""
        return self.folder / f"{self.name}.{table}"

    def append(self, chunk: Chunk) -> None:
        """Adds bytes to their table's file."""
        self.tables.add(chunk.table)
        with self.path(chunk.table).open("ab") as file:
            file.write(chunk.data)
        if chunk.table == REPLICAS:
            self.checksum = zlib.crc32(chunk.data, self.checksum)

    def delete(self) -> None:
        """Deletes the files, whoever wrote them."""
        for file in self.folder.glob(f"{self.name}.*"):
            file.unlink()
