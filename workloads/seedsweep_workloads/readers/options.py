"""The types of the settings that say how to read a data file."""

from typing import Annotated, Literal

from pydantic import Field, PlainValidator

from seedsweep.interface import Flag, InputFile, Settings, Several, UserError


def _column(value: object) -> str | int:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UserError(f"a column is a name or a position, not {value!r}.")
    return value


def _column_or_false(value: object) -> str | int:
    return False if value is False else _column(value)


Column = Annotated[str | int, PlainValidator(_column)]
ColumnOrFalse = Annotated[bool | str | int, PlainValidator(_column_or_false)]
Separator = Literal[",", ";", "\t", "|", " "]
Decimal = Literal[".", ","]


class DataFile(Settings):
    """A table whose columns become a context."""

    path: InputFile
    header: Flag | None = None
    drop: Several[Column] = Field(default=[])
    categorical: Several[Column] = Field(default=[])
    missing: Literal["error", "drop", "mean"] = "error"
    separator: Separator | None = None
    decimal: Decimal | None = None
    encoding: str = "utf-8-sig"
    case_sensitive: Flag = False
