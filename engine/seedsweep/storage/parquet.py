"""Encoding one table of a shard as Parquet, a row group at a time."""

import io
import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from seedsweep.core.cells import Cell
from seedsweep.core.tables import Rows
from seedsweep.storage import shard_metadata as receipts
from seedsweep.storage.shard_metadata import ShardMetadata

LABELS = ("world", "features", "policy")

# A row group ends at either limit, and they bound the memory that a stream holds.
_GROUP_ROWS = 1 << 18
_GROUP_BATCHES = 1 << 11


class ParquetStream:
    """Takes row groups, and returns the file's next bytes."""

    def __init__(self) -> None:
        self.size = self.checksum = 0
        self._sink = io.BytesIO()
        self._writer: pq.ParquetWriter | None = None

    def write(self, table: pa.Table) -> bytes:
        self._writer = self._writer or _open(self._sink, table)
        if len(table):
            self._writer.write_table(table)
        return self._drain()

    def close(self, receipt: ShardMetadata | None = None) -> bytes:
        assert self._writer, "a stream is opened by its first rows"
        if receipt:
            self._writer.add_key_value_metadata({receipts.KEY: receipt.model_dump_json()})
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

    def __init__(self, cells: Sequence[Cell], labels: Sequence[str]) -> None:
        super().__init__()
        self._indices = {cell: index for index, cell in enumerate(cells)}
        encoded = {
            n: pa.array([cell.labels[n] for cell in cells]).dictionary_encode() for n in labels
        }
        code = np.min_scalar_type(-len(cells))  # narrow codes are quicker to write
        self._labels = {
            n: (each.indices.to_numpy().astype(code), each.dictionary)
            for n, each in encoded.items()
        }
        self._pending: list[Rows] = []
        self._pending_rows = 0

    @property
    def is_empty(self) -> bool:
        return not (self._pending or self._writer)

    def append(self, rows: Rows) -> bytes:
        self._pending.append(rows)
        self._pending_rows += rows.batch.num_rows
        if self._pending_rows < _GROUP_ROWS and len(self._pending) < _GROUP_BATCHES:
            return b""
        return self._write_group()

    def close(self, receipt: ShardMetadata | None = None) -> bytes:
        return (self._write_group() if self._pending else b"") + super().close(receipt)

    def _write_group(self) -> bytes:
        pending, self._pending, self._pending_rows = self._pending, [], 0
        lengths = [rows.batch.num_rows for rows in pending]
        cells = [self._indices[rows.cell] for rows in pending]
        labels = {
            name: pa.DictionaryArray.from_arrays(
                np.repeat(codes[cells], lengths), names, safe=False
            )
            for name, (codes, names) in self._labels.items()
        }
        seeds, start = np.empty(sum(lengths), np.int64), 0
        for rows, length in zip(pending, lengths, strict=True):
            seeds[start : start + length] = rows.seeds
            start += length
        body = pa.concat_batches([rows.batch for rows in pending])
        return self.write(
            pa.table(
                labels | {"seed": seeds} | dict(zip(body.column_names, body.columns, strict=True))
            )
        )


def _open(sink: io.BytesIO, sample: pa.Table) -> pq.ParquetWriter:
    """Deltas for counters, split bytes for numbers that seldom repeat, dictionaries for few.

    Flags and constants are quickest left plain, for the compression to shrink.
    """
    encodings = {}
    for name, column in zip(sample.column_names, sample.columns, strict=True):
        if pa.types.is_integer(column.type):
            encodings[name] = "DELTA_BINARY_PACKED"
        elif pa.types.is_boolean(column.type):
            encodings[name] = "PLAIN"
        elif pa.types.is_floating(column.type):
            latest = column[max(0, len(column) - 4096) :]
            if not 1 < (distinct := len(latest.unique())) <= 64:
                encodings[name] = "BYTE_STREAM_SPLIT" if distinct > 0.7 * len(latest) else "PLAIN"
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
