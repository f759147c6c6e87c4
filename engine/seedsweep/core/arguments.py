"""The setting that stands for an argument of a user's own class."""

import inspect
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from seedsweep.core.files import texts_in
from seedsweep.core.settings import AnyValue, Flag, InputFile, Whole, as_flag

_TYPES: dict[Any, Any] = {
    int: Whole,
    bool: Flag,
    bool | None: Flag | None,
    list[bool]: list[Flag],
    Path: InputFile,
    Path | None: InputFile | None,
}


_PLAIN = (float, str, int | None, float | None, str | None, list[int], list[float], list[str])


def field_for(argument: inspect.Parameter) -> tuple[Any, Any]:
    """A value is checked only if the argument is of a type that a study file can hold."""
    default = ... if argument.default is argument.empty else argument.default
    hint = argument.annotation or (float if type(default) is float else Any)
    is_file = isinstance(default, Path) and hint in _TYPES
    is_typed_text = re.search(r"\bstr\b(?!,)|Literal", str(hint))  # a mapping's keys don't count
    takes_text = is_typed_text or (hint is Any and any(texts_in(default)))
    anything = Any if takes_text else AnyValue
    kind = _TYPES.get(hint, hint if hint in _PLAIN else anything)
    if hint is Any and type(default) is bool:
        kind = Annotated[Any, BeforeValidator(as_flag)]
    return kind, Field(default, alias=argument.name, validate_default=is_file)
