"""Whose code a Gymnasium environment is made of."""

from typing import Any


def foreign_modules(env: Any) -> list[str]:
    """Returns the modules of its class, its wrappers and its factory, but for Gymnasium's own."""
    layers = [env]
    while layers[-1] is not env.unwrapped:
        layers.append(layers[-1].env)
    modules = [type(layer).__module__ for layer in reversed(layers)]
    factory = getattr(getattr(env.unwrapped, "spec", None), "entry_point", None)
    if isinstance(factory, str):
        modules.append(factory.partition(":")[0])
    elif factory:
        modules.append(getattr(factory, "func", factory).__module__)  # it may be a partial
    return [name for name in dict.fromkeys(modules) if name.partition(".")[0] != "gymnasium"]
