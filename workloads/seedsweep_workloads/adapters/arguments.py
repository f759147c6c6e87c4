"""What a class's `__init__` takes, and which of that seedsweep supplies."""

import inspect
import typing
from contextlib import suppress
from functools import cache

SUPPLIED = ("arms", "dim", "rounds", "rng")
SUPPLIED_UNLESS_SET = ("seed", "columns")  # a study may set these instead


@cache
def arguments(target: type, also_supplied: tuple[str, ...]) -> dict[str, inspect.Parameter]:
    """Returns the class's arguments, and its bases' for as long as each passes `**kwargs` on."""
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
