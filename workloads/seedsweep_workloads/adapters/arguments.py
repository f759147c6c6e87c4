"""What a class's `__init__` takes, and the field of a study that each argument becomes."""

import inspect
import re
import typing
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from seedsweep.interface import AnyValue, Flag, InputFile, Whole, as_flag, texts_in

SUPPLIED = ("arms", "dim", "rounds", "rng")
SUPPLIED_UNLESS_SET = ("seed", "columns")  # a study may set these instead

_TYPES: dict[Any, Any] = {
    int: Whole,
    bool: Flag,
    bool | None: Flag | None,
    list[bool]: list[Flag],
    Path: InputFile,
    Path | None: InputFile | None,
}
_PLAIN = (float, str, int | None, float | None, str | None, list[int], list[float], list[str])


@cache
def arguments(target: type, also_supplied: tuple[str, ...]) -> dict[str, inspect.Parameter]:
    """With those of its bases, for as long as each passes `**kwargs` on."""
    found: dict[str, inspect.Parameter] = {}
    initialisers = [
        vars(base)["__init__"] for base in target.__mro__[:-1] if "__init__" in vars(base)
    ]
    for depth, initialiser in enumerate(initialisers):
        hints = {}
        with suppress(NameError, TypeError):
            hints = typing.get_type_hints(initialiser)
        _, *parameters = inspect.signature(initialiser).parameters.values()
        for each in parameters:
            # What a base can't do without, and isn't supplied, must come from the subclass.
            is_open = (
                not depth
                or each.default is not each.empty
                or each.name in (*SUPPLIED, *also_supplied)
            )
            if is_open and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                found.setdefault(each.name, each.replace(annotation=hints.get(each.name)))
        if all(each.kind != each.VAR_KEYWORD for each in parameters):
            break
    return found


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
