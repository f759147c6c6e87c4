"""Parquet, in a file or made from a frame."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from seedsweep_workloads.readers.column_names import Wanted, wanted_columns
from seedsweep_workloads.readers.formats.contents import Contents, RowBatch
from seedsweep_workloads.readers.opening import OpenFile

_CELLS_AT_ONCE = 250_000


def read_parquet(file: OpenFile, wanted: Wanted | None) -> Contents:
    """Reads Parquet. An index that pandas saved comes first if it has a name, or is left out."""
    parquet = pq.ParquetFile(file.seekable(), pre_buffer=False)
    schema = parquet.schema_arrow
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    # pandas saves a RangeIndex as its start and step, and any other index as a field.
    ranges = [each for each in index if isinstance(each, dict) and each["name"]]
    fields = [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    fields.sort(key=lambda field: schema.names[field] not in index)

    names = [str(each["name"]) for each in ranges]
    names += [schema.names[field].strip() for field in fields]
    field_of = dict(enumerate(fields, len(ranges)))  # by column
    to_read = {c: field_of[c] for c in wanted_columns(names, wanted) if c in field_of}
    # PyArrow selects fields by name, so if two share one, all are read.
    has_unique_names = len(set(schema.names)) == len(schema.names)

    def batches() -> Iterator[RowBatch]:
        selected = None
        if has_unique_names:  # with none wanted, any one will do to count the rows by
            selected = [schema.names[field] for field in to_read.values() or fields[:1]]
        first_row = 0
        size = 1 + _CELLS_AT_ONCE // max(1, len(to_read))
        for batch in parquet.iter_batches(size, columns=selected):
            rows = range(first_row, first_row + len(batch))
            first_row = rows.stop
            columns = {
                column: batch[schema.names[field] if has_unique_names else field]
                for column, field in to_read.items()
            }
            for column, each in enumerate(ranges):
                columns[column] = pa.array(each["start"] + each["step"] * row for row in rows)
            yield RowBatch(columns or {0: pa.nulls(len(batch))}, (row + 1 for row in rows))

    categorical = frozenset(
        column for column, field in field_of.items() if pa.types.is_dictionary(schema.types[field])
    )
    return Contents(
        names, batches(), ["typed columns"], "row", categorical, rows=parquet.metadata.num_rows
    )
