"""Parquet, in a file or made from a frame."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from seedsweep_workloads.readers.opening import Source
from seedsweep_workloads.readers.sheet import Contents, Part, Wanted, chosen


def read_parquet(source: Source, wanted: Wanted | None) -> Contents:
    """An index that pandas saved comes first if it has a name, and is otherwise left out."""
    file = pq.ParquetFile(source.whole(), pre_buffer=False)
    schema, size = file.schema_arrow, file.metadata.num_rows
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    kept = [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    kept.sort(key=lambda i: schema.names[i] not in index)
    counters = [each for each in index if isinstance(each, dict) and each["name"]]

    names = [*(str(each["name"]) for each in counters), *(schema.names[i].strip() for i in kept)]
    stored = dict(enumerate(kept, len(counters)))
    read = {column: stored[column] for column in chosen(names, wanted) if column in stored}
    has_twins = len(set(schema.names)) < len(schema.names)

    def parts() -> Iterator[Part]:
        row, asked = 0, None if has_twins else [schema.names[i] for i in read.values() or kept[:1]]
        for batch in file.iter_batches(1 + 250_000 // max(1, len(read)), columns=asked):
            rows, row = range(row, row + len(batch)), row + len(batch)
            part = {
                column: batch[i if has_twins else schema.names[i]] for column, i in read.items()
            }
            for column, each in enumerate(counters):
                part[column] = pa.array(each["start"] + each["step"] * i for i in rows)
            yield part or {0: pa.nulls(len(batch))}, (i + 1 for i in rows)

    levels = frozenset(c for c, i in stored.items() if pa.types.is_dictionary(schema.types[i]))
    return Contents(names, parts(), ["typed columns"], "row", levels, rows=size)
