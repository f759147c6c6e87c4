"""Kinds that a study names by path: `mine.py:Greedy`, or `package.module:Greedy`."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import NamedTuple
from unittest import mock

from seedsweep.core.errors import UserError, did_you_mean, failure_of, unknown
from seedsweep.core.isolation.child import users_code

_added: list[str] = []  # the folders that the latest study put on the import path


class Named(NamedTuple):
    """A class, and where a study found it, which may not be where it is defined."""

    target: type
    module: str
    name: str


def is_path(kind: str) -> bool:
    return ":" in kind or kind.endswith(".py")


def path_of(target: type) -> str:
    module = sys.modules.get(target.__module__)
    if (
        not (module and hasattr(module, "__file__"))
        or module.__name__ == "__main__"
        or "." in target.__qualname__
    ):
        raise UserError(
            f"workers can't import {target.__name__}. Define it at the top level of a file of "
            "its own: in a notebook, start its cell with `%%writefile mine.py`."
        )
    return f"{module.__name__ if module.__package__ else module.__file__}:{target.__name__}"


def forget_classes() -> None:
    """So that a process that reads several studies meets each one's files as they now are."""
    while _added:
        _unload(Path(folder := _added.pop()))
        with suppress(ValueError):
            sys.path.remove(folder)
    importlib.invalidate_caches()


def load_class(kind: str, folder: Path) -> tuple[Named, str]:
    """The class, and the kind with its file's whole path."""
    where, _, name = kind.rpartition(":") if ":" in kind else (kind, "", "")
    if where.endswith(".py"):
        where = str((folder / Path(where).expanduser()).absolute())
        module = _import_file(Path(where), folder.absolute())
    else:
        _search(folder.absolute())
        module = _import(where)
    found = inspect.getmembers(module, inspect.isclass)
    classes = [key for key, value in found if value.__module__ == module.__name__]
    if not name:
        raise UserError(f"name the class too, as in {kind}:{classes[0] if classes else 'Mine'}.")
    if not inspect.isclass(target := getattr(module, name, None)):
        raise UserError(unknown("class", name, classes))
    return Named(target, module.__name__, name), f"{where}:{name}"


def require_one_meaning(modules: Iterable[str]) -> None:
    """A process has one module of each name, so two folders' helpers would be taken for one."""
    for name in {module.partition(".")[0] for module in modules}:
        specs = (PathFinder.find_spec(name, [folder]) for folder in _added)
        if (
            len(files := {Path(spec.origin).resolve() for spec in specs if spec and spec.origin})
            > 1
        ):
            raise UserError(
                f"the study's code imports {name!r}, and that is both "
                f"{' and '.join(map(str, sorted(files)))}. Rename one of them."
            )


def _import_file(file: Path, study_folder: Path) -> ModuleType:
    if not file.is_file():
        beside = [each.name for each in file.parent.glob("*.py")]
        raise UserError(f"there is no file {file}.{did_you_mean(file.name, beside)}")
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    parts = file.relative_to(root).with_suffix("").parts
    for folder in (root, study_folder):
        _search(folder)
    own = root / parts[0] / "__init__.py" if len(parts) > 1 else file
    spec = None if "." in "".join(parts) else importlib.util.find_spec(parts[0])
    if not (spec and spec.origin and Path(spec.origin).resolve() == own.resolve()):
        raise UserError(
            f"Python can't import {file} as {parts[0]!r}: another module has that name, or it has "
            f"a dot. Rename it, say to my_{parts[0].replace('.', '_')}."
        )
    return _import(".".join(parts))


def _search(folder: Path) -> None:
    """Last, so that no file beside a study can stand in for a library."""
    if str(folder) not in _added:
        _unload(folder)
        _added.append(str(folder))
        sys.path.append(str(folder))


def _import(name: str) -> ModuleType:
    # A quick edit can fool Python's cache of compiled modules.
    with users_code(f"the import of {name}"), mock.patch.object(sys, "dont_write_bytecode", True):
        try:
            return importlib.import_module(name)
        except (Exception, SystemExit) as error:
            raise UserError(f"{name} can't be imported: {failure_of(error)}") from None


def _unload(folder: Path) -> None:
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], vars(module).get("__file__") if module else None
        if not (isinstance(file, str) and file.startswith(str(folder))) or top == "__main__":
            continue
        is_installed = folder.name in ("site-packages", "dist-packages") or top.startswith(
            "seedsweep"
        )
        if not is_installed and (
            Path(file) == folder / f"{top}.py" or folder / top in Path(file).parents
        ):
            del sys.modules[name]
