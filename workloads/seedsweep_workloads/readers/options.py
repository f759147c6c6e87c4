"""The settings that say how to read a data file."""

from typing import Annotated, ClassVar, Literal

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
"""A column's name, or its position: 1 is the first, and −1 the last."""

ColumnOrFalse = Annotated[bool | str | int, PlainValidator(_column_or_false)]


class TableFile(Settings):
    """A table, in a file of any format or in a frame."""

    sheet_key: ClassVar[str] = "sheet"  # the study's key for `sheet`, which messages name

    path: InputTable = Field(description="The data file.")
    header: Flag | None = Field(
        default=None,
        description="Whether the first row names the columns. True by default.",
    )
    separator: Literal[",", ";", "\t", "|", " ", "::"] | None = Field(
        default=None, description="What stands between the fields of a row. Found by default."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark of the numbers. Found by default."
    )
    encoding: Annotated[str, AfterValidator(_encoding)] | None = Field(
        default=None, description="The encoding of the text, such as cp1252, if it isn't UTF-8."
    )
    sheet: Name | None = Field(
        default=None, description="The name of the sheet, in a workbook. Found by default."
    )


class RatingsFile(TableFile):
    """A table of ratings, and perhaps one of item texts."""

    items: InputTable | None = Field(
        default=None, description="A file of item texts, for the models that read them."
    )
    user: Column | None = Field(
        default=None, description="The column of users' ids. Found by default."
    )
    item: Column | None = Field(
        default=None, description="The column of items' ids. Found by default."
    )
    rating: Column | None = Field(
        default=None, description="The column of ratings. Found by default."
    )
    time: Column | None = Field(
        default=None, description="The column of the ratings' times. Found by default."
    )
    item_key: Column | None = Field(
        default=None, description="The column of ids in the file of items. Found by default."
    )
    item_sheet: Name | None = Field(
        default=None, description="The sheet of the items, in a workbook. Found by default."
    )
    text: Several[Column] = Field(
        default=[], description="The columns of text in the file of items. Found by default."
    )
    implicit: Flag = Field(
        default=False, description="Whether every row is a positive, so that no rating is read."
    )
    missing: Literal["error", "drop"] = Field(
        default="error", description="What to do with a row that lacks a user, an item or a rating."
    )
    time_format: str | None = Field(
        default=None,
        description="How times are written: unix, number, or a format such as '%d/%m/%Y'.",
    )
    case_sensitive: Flag | None = Field(
        default=None, description="Whether ids that differ only in letter case are different ids."
    )
    rounded_ids: Flag = Field(
        default=False, description="Whether to accept ids that seem rounded, such as 9.78E+12."
    )


class DataFile(TableFile):
    """A table whose columns become a context."""

    drop: Several[Column] = Field(default=[], description="Columns to leave out of the context.")
    categorical: Several[Column] = Field(
        default=[], description="Columns whose values are levels, however many and however numeric."
    )
    missing: Literal["error", "drop", "mean"] = Field(
        default="error",
        description="For a missing number: stop, drop its row, or fill in the mean and flag it.",
    )
    case_sensitive: Flag = Field(
        default=False, description="Whether 'Car' and 'car' are different levels."
    )


class LogFile(DataFile):
    """A table of logged decisions."""

    action: Column = Field(description="The column of what was chosen. Its values are the arms.")
    reward: Column = Field(
        description="The column of what that earned: numbers, or true and false."
    )
    propensity: Column | None = Field(
        default=None, description="The column of each action's probability, unless it was uniform."
    )
    user: ColumnOrFalse | None = Field(
        default=None,
        description="The column of users' ids, or false for none. Found by default.",
    )
    rounded_ids: Flag = Field(
        default=False,
        description="Whether to accept users' ids that seem rounded, such as 9.78E+12.",
    )
