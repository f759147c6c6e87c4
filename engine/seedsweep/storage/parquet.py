"""Encoding one table of a shard as Parquet, a row group at a time."""

import io
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from seedsweep.core.cells import AnyCell
from seedsweep.core.tables import Rows
from seedsweep.storage.shard_metadata import METADATA_KEY, ShardMetadata

LABELS = ("world", "features", "policy")

# A row group ends at either limit, and they bound the memory that a stream holds.
_GROUP_ROWS = 1 << 18
_GROUP_BATCHES = 1 << 11


class ParquetStream:
    """Encodes a Parquet file piece by piece, and keeps its `size` and `checksum` so far."""

    def __init__(self) -> None:
        self.size = self.checksum = 0
        self._sink = io.BytesIO()
        self._writer: pq.ParquetWriter | None = None

    def write(self, table: pa.Table) -> bytes:
        """Adds a row group, and returns the file's next bytes."""
        self._writer = self._writer or _open(self._sink, table)
        if len(table):
            self._writer.write_table(table)
        return self._drain()

    def close(self, metadata: ShardMetadata | None = None) -> bytes:
        """Ends the file, with the shard's metadata if it is given, and returns the last bytes."""
        assert self._writer, "a stream is opened by its first rows"
        if metadata:
            self._writer.add_key_value_metadata({METADATA_KEY: metadata.model_dump_json()})
        self._writer.close()
        return self._drain()

    def _drain(self) -> bytes:
        data = self._sink.getvalue()
        self._sink.seek(0)
        self._sink.truncate()
        self.size += len(data)
        self.checksum = zlib.crc32(data, self.checksum)
        return data


class RowStream(ParquetStream):
    """Gathers replicas' rows into groups, and adds the columns that name their replica."""

    def __init__(self, cells: Sequence[AnyCell], labels: Sequence[str]) -> None:
        super().__init__()
        self._indices = {cell: index for index, cell in enumerate(cells)}
        code_type = np.min_scalar_type(-len(cells))  # narrow codes are quicker to write
        self._labels = {}  # for each column: every cell's code, and the label of each code
        for name in labels:
            encoded = pa.array([cell.labels[name] for cell in cells]).dictionary_encode()
            self._labels[name] = encoded.indices.to_numpy().astype(code_type), encoded.dictionary
        self._pending: list[Rows] = []
        self._pending_rows = 0

    @property
    def is_empty(self) -> bool:
        """Whether no rows have been appended."""
        return not (self._pending or self._writer)

    def append(self, rows: Rows) -> bytes:
        """Adds rows. Returns the file's next bytes, which are none until a row group is full."""
        self._pending.append(rows)
        self._pending_rows += rows.batch.num_rows
        if self._pending_rows < _GROUP_ROWS and len(self._pending) < _GROUP_BATCHES:
            return b""
        return self._write_group()

    def close(self, metadata: ShardMetadata | None = None) -> bytes:
        last_group = self._write_group() if self._pending else b""
        return last_group + super().close(metadata)

    def _write_group(self) -> bytes:
        pending = self._pending
        self._pending = []
        self._pending_rows = 0
        columns = self._replica_columns(pending)
        body = pa.concat_batches([rows.batch for rows in pending])
        for name, column in zip(body.column_names, body.columns, strict=True):
            if name in columns:
                raise ValueError(f"the table {pending[0].table!r} has two columns called {name!r}")
            columns[name] = column
        return self.write(pa.table(columns))

    def _replica_columns(self, pending: list[Rows]) -> dict[str, Any]:
        """Returns the columns of labels, and that of seeds."""
        lengths = [rows.batch.num_rows for rows in pending]
        cells = [self._indices[rows.cell] for rows in pending]
        columns = {}
        for name, (codes, labels) in self._labels.items():
            row_codes = np.repeat(codes[cells], lengths)
            columns[name] = pa.DictionaryArray.from_arrays(row_codes, labels, safe=False)
        seeds = np.empty(sum(lengths), np.int64)
        start = 0
        for rows, length in zip(pending, lengths, strict=True):
            seeds[start : start + length] = rows.seeds
            start += length
        return columns | {"seed": seeds}


def _open(sink: io.BytesIO, sample: pa.Table) -> pq.ParquetWriter:
    """Returns a writer whose encodings suit the columns of the first row group."""
    encodings = {}
    for name, column in zip(sample.column_names, sample.columns, strict=True):
        if encoding := _encoding(column):
            encodings[name] = encoding
    return pq.ParquetWriter(
        sink,
        sample.schema,
        compression="zstd",
        column_encoding=encodings,
        use_dictionary=[name for name in sample.column_names if name not in encodings],
        write_statistics=[*LABELS, "seed"],
        write_batch_size=1 << 14,
        write_page_checksum=True,
        store_schema=False,  # so that every reader sees plain text, not categories
    )


def _encoding(column: pa.ChunkedArray) -> str | None:
    """Returns the Parquet encoding for a column, or None for a dictionary of its few values.

    Counters get deltas, and numbers that seldom repeat get their bytes split. Flags and constants
    are quickest left plain, for the compression to shrink.
    """
    if pa.types.is_integer(column.type):
        return "DELTA_BINARY_PACKED"
    if pa.types.is_boolean(column.type):
        return "PLAIN"
    if not pa.types.is_floating(column.type):
        return None
    latest = column[max(0, len(column) - 4096) :]
    distinct = len(latest.unique())
    if 1 < distinct <= 64:
        return None
    return "BYTE_STREAM_SPLIT" if distinct > 0.7 * len(latest) else "PLAIN"
