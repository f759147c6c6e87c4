"""A pandas, Polars or Arrow frame that a study has in place of a file."""

import hashlib
from contextlib import suppress
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from seedsweep.core.errors import UserError

PREFIX = "the frame "


class Frame(str):
    """A data frame, held as Parquet in memory.

    It is a `str` so that it can stand where a path would, in labels and in the manifest. That text
    identifies its contents.
    """

    parquet: pa.Buffer
    digest: str

    @classmethod
    def of(cls, value: Any) -> Self:
        """Converts a pandas, Polars or Arrow frame, or raises a UserError."""
        sink = pa.BufferOutputStream()
        try:
            table = _from_pandas(value) if hasattr(value, "reset_index") else pa.table(value)
            columns = [column.cast(_common_type(column.type)) for column in table.columns]
            table = pa.table(columns, table.column_names).combine_chunks()
            pq.write_table(table, sink, use_dictionary=False)
        except (pa.ArrowException, ValueError) as error:
            raise UserError(f"the frame can't be read as a table: {error}") from None
        parquet = sink.getvalue()
        digest = hashlib.sha256(parquet).hexdigest()
        frame = cls(PREFIX + digest[:12])
        frame.parquet = parquet
        frame.digest = digest
        return frame

    @property
    def name(self) -> str:
        """What messages call it, as they would use a file's name."""
        return str(self)


def is_frame(value: object) -> bool:
    """Returns whether the value is a pandas, Polars or Arrow frame."""
    return hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")


def _from_pandas(frame: Any) -> pa.Table:
    """Converts a pandas frame. An index level becomes a column if it has a name of its own."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    columns = [
        *((name, frame.index.get_level_values(name).to_series()) for name in levels),
        *frame.items(),
    ]
    return pa.table([_array(values) for _, values in columns], [str(name) for name, _ in columns])


def _array(values: Any) -> pa.Array:
    """Converts a pandas column. Mixed objects, intervals, periods and the like become text."""
    with suppress(pa.ArrowException, TypeError, OverflowError):
        dense = values.to_numpy() if hasattr(values, "sparse") else values
        array = pa.array(dense, from_pandas=True)
        if not isinstance(getattr(array.type, "value_type", array.type), pa.ExtensionType):
            return array
    spelt = values.astype(object).map(str, na_action="ignore")
    texts = pa.array(spelt, pa.string(), from_pandas=True)
    return texts.dictionary_encode() if hasattr(values, "cat") else texts


def _common_type(kind: pa.DataType) -> pa.DataType:
    """Returns one type for every library's own sort of text, so that fingerprints agree."""
    if pa.types.is_dictionary(kind):  # Parquet keeps only those of text
        return pa.dictionary(pa.int32(), pa.large_string())
    return pa.large_string() if kind in (pa.string(), pa.string_view()) else kind
