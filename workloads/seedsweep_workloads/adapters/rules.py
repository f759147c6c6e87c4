"""Which rule of compiled policies a method breaks, and on which line."""

import ast
import inspect
import linecache
import re
import textwrap
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

COMPUTES_RESULTS = False  # so no fingerprint covers it

_GENERAL = "Its methods may use numbers, NumPy arrays and functions marked @numba.njit."


def broken_rule(instance: Any, method: str, usable: Collection[str], error: Exception) -> str:
    """Explains why a method can't be compiled. `usable` names the attributes that it is given."""
    function, said = getattr(type(instance), method), re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    file, line, rule = function.__code__.co_filename, function.__code__.co_firstlineno, None
    with suppress(OSError, SyntaxError):
        line, rule = min(_misuses_of_self(instance, function, usable), default=(line, None))
    if not rule:
        places = re.findall(r'File "(.*?)", line (\d+)', said)
        file, line = next(
            ((str(Path(f).resolve()), int(n)) for f, n in places if "site-packages" not in f),
            (file, line),
        )
        rule = _from_numba(said)
    text = linecache.getline(file, line).strip()
    return (
        f"{type(instance).__name__}.{method} can't be compiled. {rule}\n{file}, line {line}: {text}"
    )


def _misuses_of_self(
    instance: Any, function: Callable[..., Any], usable: Collection[str]
) -> Iterator[tuple[int, str | None]]:
    lines, first = inspect.getsourcelines(function)
    self = function.__code__.co_varnames[0]
    for node in ast.walk(ast.parse(textwrap.dedent("".join(lines)))):
        if not (isinstance(node, ast.Attribute) and ast.unparse(node.value) == self):
            continue
        name, value = f"{self}.{node.attr}", inspect.getattr_static(instance, node.attr, ...)
        if not isinstance(node.ctx, ast.Load):
            how = f"Keep it in an array: {name} = np.zeros(1) in __init__, then {name}[0] += 1."
            if isinstance(value, np.ndarray):
                how = f"Change the array in place, as in {name}[:] = ... or {name}[:] += ..."
            rule = f"It assigns to {name}, and can't assign to an attribute. {how}"
        elif node.attr in usable:
            continue
        elif value is ...:
            rule = f"It uses {name}, which __init__ doesn't set."
        elif hasattr(value, "__get__"):
            rule = (
                f"It calls {name}, and can call no other method. Make that a @numba.njit function."
            )
        elif node.attr.startswith("_"):
            rule = f"It uses {name}, and can't use an attribute whose name starts with _."
        else:
            rule = (
                f"It uses {name}, which is a {type(value).__name__}. An attribute must be a "
                "number, a NumPy array or the `rng`."
            )
        yield first + node.lineno - 1, rule


def _from_numba(said: str) -> str:
    if found := re.search(r"Untyped global name '(\w+)'", said):
        return (
            f"It uses {found[1]}, which is no number, NumPy array or function marked @numba.njit."
        )
    if re.search("Can't unify return type|Cannot unify", said):
        rule = "A variable, and what a method returns, must have one type throughout."
    else:
        rule = _GENERAL
    telling = (line for line in said.splitlines() if line.strip() and "Failed in" not in line)
    reason = " ".join(map(str.strip, list(telling)[:2]))
    reason = re.split(' During:| File "', reason)[0]
    return f"{rule} Numba says: {reason[:300]}"
