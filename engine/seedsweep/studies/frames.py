"""A pandas, Polars or Arrow frame that a study has in place of a file."""

import hashlib
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from seedsweep.errors import UserError

PREFIX = "the frame "


class Frame(str):
    """Its text, which goes into labels and the manifest, identifies its contents."""

    parquet: pa.Buffer
    digest: str

    @classmethod
    def of(cls, value: Any) -> Self:
        sink = pa.BufferOutputStream()
        try:
            table = _as_table(value)
            schema = pa.schema((each.name, _usual(each.type)) for each in table.schema)
            pq.write_table(table.cast(schema).combine_chunks(), sink, use_dictionary=False)
        except (pa.ArrowException, ValueError) as error:
            raise UserError(f"the frame can't be read as a table: {error}") from None
        parquet = sink.getvalue()
        digest = hashlib.sha256(parquet).hexdigest()
        frame = cls(PREFIX + digest[:12])
        frame.parquet, frame.digest = parquet, digest
        return frame

    @property
    def name(self) -> str:
        return str(self)


def is_frame(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")


def _as_table(value: Any) -> pa.Table:
    if hasattr(value, "reset_index"):  # pandas, whose columns may mix numbers with text
        value = value.reset_index(drop=not any(value.index.names))
        mixed = [name for name, kind in value.dtypes.items() if kind.name == "object"]
        value = value.rename(columns=str)
        for name in map(str, mixed):
            value[name] = value[name].map(_text, na_action="ignore").astype("str")
    return pa.table(value)


def _text(cell: Any) -> str:
    is_list = isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0
    return " ".join(map(_text, cell)) if is_list else str(cell)


def _usual(kind: pa.DataType) -> pa.DataType:
    """Each library has its own type for text, which shouldn't change a fingerprint."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _usual(kind.value_type))
    return pa.large_string() if kind in (pa.string(), pa.string_view()) else kind
