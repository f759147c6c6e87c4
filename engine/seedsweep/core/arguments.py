"""Turning an argument of a user's own class into a setting that a study file can give."""

import inspect
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from seedsweep.core.files import texts_in
from seedsweep.core.settings import AnyValue, Flag, InputFile, Whole, as_flag

# Hints for which a study file has a more forgiving type, and hints that are checked as they are.
_CONVERTED: dict[Any, Any] = {
    int: Whole,
    bool: Flag,
    bool | None: Flag | None,
    list[bool]: list[Flag],
    Path: InputFile,
    Path | None: InputFile | None,
}
_PLAIN = (float, str, int | None, float | None, str | None, list[int], list[float], list[str])


def field_for(argument: inspect.Parameter) -> tuple[Any, Any]:
    """Returns the pydantic type and field for a constructor's argument.

    A value is checked only if the argument is of a type that a study file can hold.
    """
    default = ... if argument.default is argument.empty else argument.default
    hint = argument.annotation or (float if type(default) is float else Any)
    is_file = isinstance(default, Path) and hint in _CONVERTED
    return _type_for(hint, default), Field(default, alias=argument.name, validate_default=is_file)


def _type_for(hint: Any, default: Any) -> Any:
    if hint is Any and type(default) is bool:
        return Annotated[Any, BeforeValidator(as_flag)]
    if hint in _CONVERTED:
        return _CONVERTED[hint]
    if hint in _PLAIN:
        return hint
    # A bare `yes` or `no` stays text where the argument takes text. A mapping's keys don't count.
    hint_has_text = re.search(r"\bstr\b(?!,)|Literal", str(hint))
    if hint_has_text or (hint is Any and any(texts_in(default))):
        return Any
    return AnyValue
