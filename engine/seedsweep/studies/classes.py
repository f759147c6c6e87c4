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

from seedsweep.core.errors import UserError, did_you_mean, failure_of, unknown
from seedsweep.core.isolation.child import users_code
from seedsweep.core.packages import is_ours

_added_folders: list[str] = []  # the folders that the latest study put on the import path


class UsersClass(NamedTuple):
    """A class, and where a study found it, which may not be where it is defined."""

    target: type
    module: str
    name: str


def is_path(kind: str) -> bool:
    """Returns whether a study names this kind by its path, and not by a registered name."""
    return ":" in kind or kind.endswith(".py")


def path_of(target: type) -> str:
    """Returns the kind by which a study names the class, or raises if workers can't import it."""
    module = sys.modules.get(target.__module__)
    if module is None or not _is_importable(target, module):
        raise UserError(
            f"workers can't import {target.__name__}. Define it at the top level of a file of "
            "its own: in a notebook, start its cell with `%%writefile mine.py`."
        )
    where = module.__name__ if module.__package__ else module.__file__
    return f"{where}:{target.__name__}"


def _is_importable(target: type, module: ModuleType) -> bool:
    is_top_level = "." not in target.__qualname__
    return is_top_level and hasattr(module, "__file__") and module.__name__ != "__main__"


def forget_classes() -> None:
    """Undoes the last study's imports, so that the next one meets its files as they now are.

    A command reads users' code in a new process. This is for one that calls `load_study` again and
    again, where an old class would otherwise run under the fingerprint of its edited file.
    """
    while _added_folders:
        folder = _added_folders.pop()
        _unload(Path(folder))
        with suppress(ValueError):
            sys.path.remove(folder)
    importlib.invalidate_caches()


def load_class(kind: str, folder: Path) -> tuple[UsersClass, str]:
    """Imports a class. Returns it, and the kind again with its file's absolute path."""
    if ":" in kind:
        where, _, name = kind.rpartition(":")
    else:
        where, name = kind, ""
    if where.endswith(".py"):
        where = str((folder / Path(where).expanduser()).absolute())
        module = _import_file(Path(where), folder.absolute())
    else:
        _add_to_path(folder.absolute())
        module = _import(where)
    found = inspect.getmembers(module, inspect.isclass)
    classes = [key for key, value in found if value.__module__ == module.__name__]
    if not name:
        raise UserError(f"name the class too, as in {kind}:{classes[0] if classes else 'Mine'}.")
    target = getattr(module, name, None)
    if not inspect.isclass(target):
        raise UserError(unknown("class", name, classes))
    return UsersClass(target, module.__name__, name), f"{where}:{name}"


def require_distinct_modules(modules: Iterable[str]) -> None:
    """Raises a UserError if two of the study's folders each have one of these modules.

    A process has one module of each name, so they would be taken for one.
    """
    for name in {module.partition(".")[0] for module in modules}:
        specs = (PathFinder.find_spec(name, [folder]) for folder in _added_folders)
        files = {Path(spec.origin).resolve() for spec in specs if spec and spec.origin}
        if len(files) > 1:
            raise UserError(
                f"the study's code imports {name!r}, and that is both "
                f"{' and '.join(map(str, sorted(files)))}. Rename one of them."
            )


def _import_file(file: Path, study_folder: Path) -> ModuleType:
    """Imports a file by its usual name, as part of its package if it is in one."""
    if not file.is_file():
        beside = [each.name for each in file.parent.glob("*.py")]
        raise UserError(f"there is no file {file}.{did_you_mean(file.name, beside)}")
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    parts = file.relative_to(root).with_suffix("").parts
    for folder in (root, study_folder):
        _add_to_path(folder)
    own = root / parts[0] / "__init__.py" if len(parts) > 1 else file
    spec = None if "." in "".join(parts) else importlib.util.find_spec(parts[0])
    if not (spec and spec.origin and Path(spec.origin).resolve() == own.resolve()):
        raise UserError(
            f"Python can't import {file} as {parts[0]!r}: another module has that name, or it has "
            f"a dot. Rename it, say to my_{parts[0].replace('.', '_')}."
        )
    return _import(".".join(parts))


def _add_to_path(folder: Path) -> None:
    """Puts the folder last on the import path, so that no file in it can stand in for a library."""
    if str(folder) not in _added_folders:
        _unload(folder)
        _added_folders.append(str(folder))
        sys.path.append(str(folder))


def _import(name: str) -> ModuleType:
    """Imports a user's module, and writes no bytecode: a quick edit can fool Python's cache."""
    before = sys.dont_write_bytecode
    with users_code(f"the import of {name}"):
        sys.dont_write_bytecode = True
        try:
            return importlib.import_module(name)
        except (Exception, SystemExit) as error:
            raise UserError(f"{name} can't be imported: {failure_of(error)}") from None
        finally:
            sys.dont_write_bytecode = before


def _unload(folder: Path) -> None:
    """Forgets the imported modules that were found in the folder, unless they are libraries."""
    if folder.name in ("site-packages", "dist-packages"):
        return
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if module else None
        if not (isinstance(file, str) and file.startswith(str(folder))):
            continue
        top = name.partition(".")[0]
        was_found_here = Path(file) == folder / f"{top}.py" or folder / top in Path(file).parents
        if was_found_here and top != "__main__" and not is_ours(top):
            del sys.modules[name]
