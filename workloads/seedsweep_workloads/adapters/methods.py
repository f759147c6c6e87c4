"""What a policy's `choose` and `learn` ask for by name."""

import inspect
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from seedsweep.interface import UserError, listing

_OFFERS = {
    "choose": (("context",), ("row", "available")),
    "learn": (
        ("context", "arm", "reward"),
        (
            "probability",
            "next_context",
            "terminal",
            "truncated",
            "row",
            "available",
            "next_available",
        ),
    ),
}
_OTHER_NAMES = {
    "done": "terminal",
    "terminated": "terminal",
    "next_state": "next_context",
    "next_obs": "next_context",
    "next_observation": "next_context",
    "action_mask": "available",
    "next_action_mask": "next_available",
    "prob": "probability",
    "propensity": "probability",
}


@lru_cache(maxsize=4)  # each replica asks. It keeps a class's module alive, so it is small
def extras(target: Any, method: str) -> list[str]:
    """Returns the arguments that the method names after those that it always gets.

    Any other may have a default, unless it seems meant for one of these, and so would be ignored.
    """
    always, offered = _OFFERS[method]
    found = []
    parameters = list(inspect.signature(getattr(target, method)).parameters.values())
    has_self = inspect.isfunction(inspect.getattr_static(target, method))
    for each in parameters[has_self + len(always) :]:
        if each.name in offered:
            found.append(each.name)
        elif each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            near = get_close_matches(each.name, offered, cutoff=0.8)
            meant = _OTHER_NAMES.get(each.name) or next(iter(near), None)
            if meant in offered or each.default is each.empty:
                hint = f" Did you mean {meant!r}?" if meant in offered else ""
                raise UserError(
                    f"{target.__name__}.{method} asks for {each.name!r}.{hint} It gets "
                    f"{listing(always)}, and can name {listing(offered)}.",
                    "kind",
                )
    return found
