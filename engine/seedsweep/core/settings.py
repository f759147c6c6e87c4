"""Typed, strict settings: the base of everything that a study file configures."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from seedsweep.core.errors import UserError, did_you_mean, unknown
from seedsweep.core.frames import PREFIX, Frame

T = TypeVar("T")

FLAG_WORDS = {"yes": True, "on": True, "no": False, "off": False}


class Settings(BaseModel):
    """Immutable values. Unknown keys, wrong types, infinities and NaN are refused."""

    model_config = ConfigDict(
        frozen=True, strict=True, allow_inf_nan=False, serialize_by_alias=True
    )

    @classmethod
    def written_keys(cls) -> dict[str, str]:
        """Returns each key that a file may have, and the name of its field.

        The two differ where the key would clash with a method's name.
        """
        return {field.alias or name: name for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys_and_stray_frames(cls, values: Any) -> Any:
        if isinstance(values, dict):
            names = cls.written_keys()
            require_known_keys(values, names)
            for key, value in values.items():
                kind = cls.model_fields[names[key]].annotation
                if isinstance(value, Frame) and Frame.__name__ not in str(kind):
                    raise UserError(f"{key} can't be a frame. Save it, and give its path.", key)
        return values


def require_known_keys(keys: Collection[Any], valid: Collection[str]) -> None:
    """Raises a UserError for the first key that isn't valid."""
    for key in keys:
        if key not in valid:
            raise UserError(unknown("key", key, valid), key)


def _as_integer(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


class BareWord(str):
    """A `yes`, `no`, `on` or `off` with no quotes. It is text, unless its setting takes a flag."""


def as_flag(value: Any) -> Any:
    """Returns `yes`, `no`, `on` or `off` as a boolean, and any other value as it is."""
    return FLAG_WORDS.get(value.lower(), value) if isinstance(value, str) else value


def _with_flags(value: Any) -> Any:
    """Returns the value with each bare `yes` or `no` in it as a boolean."""
    if isinstance(value, dict):
        return {key: _with_flags(item) for key, item in value.items()}
    if isinstance(value, list):
        has_text = any(type(item) is str for item in value)  # as [yes, no, maybe] has
        return value if has_text else [_with_flags(item) for item in value]
    return as_flag(value) if isinstance(value, BareWord) else value


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _printable(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise UserError(f"{name!r} can't be a name: use one line of visible text.")
    return name


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _existing_file(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path):
        raise UserError(f"expected the path of a file, not {value!r}.")
    folder: Path = info.context.at(info.field_name).folder if info.context else Path()
    path = (folder / Path(value).expanduser()).absolute()
    if path.is_dir():
        raise UserError(f"{path} is a folder, not a file.")
    if not path.exists():
        beside = [file.name for file in path.parent.glob("*") if file.is_file()]
        raise UserError(f"there is no file {path}.{did_you_mean(path.name, beside)}")
    return path


def _file_or_frame(value: Any, info: ValidationInfo) -> Path | Frame:
    if isinstance(value, Frame):
        return value
    if isinstance(value, str) and value.startswith(PREFIX):
        raise UserError(f"the data was {value}, and frames aren't kept with the results.")
    return _existing_file(value, info)


Whole = Annotated[int, BeforeValidator(_as_integer)]
"""An integer, which may be written as 1e6."""

Flag = Annotated[bool, BeforeValidator(as_flag)]
"""True or false, which may be written as yes or no."""

AnyValue = Annotated[Any, BeforeValidator(_with_flags)]
"""Whatever was written, with a yes or no that has no quotes around it as true or false."""

Name = Annotated[str, BeforeValidator(_as_text), AfterValidator(_printable)]
"""A user's own word for something. It may look like a number."""

Several = Annotated[list[T], BeforeValidator(_as_list)]
"""A list, whose brackets may be left out around a single item."""

InputFile = Annotated[Path, BeforeValidator(_existing_file)]
"""An existing file, relative to the place where its name was written."""

InputTable = Annotated[Path | Frame, PlainValidator(_file_or_frame), PlainSerializer(str)]
"""An existing file, or a data frame if the study is given from Python."""
