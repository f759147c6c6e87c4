"""The settings that say how to read a data file."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainValidator

from seedsweep.interface import Flag, InputTable, Name, Settings, Several, UserError


def _column(value: object) -> str | int:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UserError(f"a column is a name or a position, not {value!r}.")
    return value


def _column_or_false(value: object) -> str | int:
    return False if value is False else _column(value)


def _encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError:
        raise UserError(f"unknown encoding {name!r}.") from None
    return name


Column = Annotated[str | int, PlainValidator(_column)]
ColumnOrFalse = Annotated[bool | str | int, PlainValidator(_column_or_false)]


class TableFile(Settings):
    path: InputTable
    header: Flag | None = None
    separator: Literal[",", ";", "\t", "|", " ", "::"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    sheet: Name | None = None


class RatingsFile(TableFile):
    """A table of ratings, and perhaps one of item texts."""

    items: InputTable | None = None
    user: Column | None = None
    item: Column | None = None
    rating: Column | None = None
    time: Column | None = None
    item_key: Column | None = None
    item_sheet: Name | None = None
    text: Several[Column] = Field(default=[])
    implicit: Flag = False
    missing: Literal["error", "drop"] = "error"
    time_format: str | None = None
    case_sensitive: Flag | None = None
    rounded_ids: Flag = False


class DataFile(TableFile):
    """A table whose columns become a context."""

    drop: Several[Column] = Field(default=[])
    categorical: Several[Column] = Field(default=[])
    missing: Literal["error", "drop", "mean"] = "error"
    case_sensitive: Flag = False


class LogFile(DataFile):
    """A table of logged decisions."""

    action: Column
    reward: Column
    propensity: Column | None = None
    user: ColumnOrFalse | None = None
    rounded_ids: Flag = False
