"""The data files that users' code opens by itself."""

import ast
import os
import sys
import sysconfig
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from seedsweep.interface import Sources, file_digests, named_files
from seedsweep_workloads.readers.used_files import UsedFiles

_COMPILED = (".pyc", ".nbi", ".nbc")
# Code counts by what it does, and not by its bytes, unless it is opened as data is.
_READ_CODE = ("importlib._bootstrap_external", "linecache", "tokenize")
_READ_UNSEEN = (".arrow", ".feather", ".h5", ".hdf5", ".onnx", ".parquet", ".pq", ".safetensors")
_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share", sysconfig.get_path("stdlib"))
_OURS = Path(__file__).parents[1]

_watchers: list["OpenedFiles"] = []


@dataclass(eq=False)
class OpenedFiles:
    """What some code has opened while it was watched."""

    read: set[Path] = field(default_factory=set)
    written: set[Path] = field(default_factory=set)
    unpickled: set[str] = field(default_factory=set)  # the modules of those objects' classes

    def __or__(self, other: "OpenedFiles") -> "OpenedFiles":
        return OpenedFiles(
            self.read | other.read, self.written | other.written, self.unpickled | other.unpickled
        )

    def inputs(self, named: Iterable[Path], known: Container[str] = ()) -> UsedFiles:
        """Returns the `named` paths and the data that was read, less `known` ones and outputs."""
        (sources := Sources()).facts(*Sources.named_in(sorted(self.unpickled)))
        classes = (Path(source.path) for source in sources.users_own().values())
        read = sorted(filter(_is_data, {*self.read, *classes}))
        digests = file_digests(
            path
            for path in dict.fromkeys([*named, *read])
            if str(path) not in known
            and not any(each.is_relative_to(path) for each in self.written)
        )
        return UsedFiles(digests, [path for path in read if str(path) in digests])


def mentioned_files(sources: Iterable[tuple[str, bytes]], uses_polars: bool) -> Iterator[Path]:
    """Yields the files that the code's text names, in formats that libraries open unseen."""
    suffixes = (*_READ_UNSEEN, ".csv", ".tsv") if uses_polars else _READ_UNSEEN
    for path, text in sources:
        with suppress(SyntaxError):
            nodes = ast.walk(ast.parse(text))
            constants = (str(node.value) for node in nodes if isinstance(node, ast.Constant))
            names = [each for each in constants if each.endswith(suffixes)]
            yield from named_files(names, [Path(path).parent])


@contextmanager
def watching() -> Iterator[OpenedFiles]:
    """Notes what is opened through Python meanwhile. It can't see what compiled libraries open."""
    _listen()
    _watchers.append(opened := OpenedFiles())
    try:
        yield opened
    finally:
        _watchers.remove(opened)


@cache
def _listen() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watchers:
        return
    if event == "pickle.find_class":
        for opened in _watchers:
            opened.unpickled.add(arguments[0])
    elif event in ("open", "ctypes.dlopen") and isinstance(arguments[0], str | bytes | Path):
        path = Path(os.path.normpath(Path.cwd() / os.fsdecode(arguments[0])))
        if path.suffix == ".py" and sys._getframe(1).f_globals.get("__name__") in _READ_CODE:
            return
        is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        for opened in _watchers:
            (opened.written if is_written else opened.read).add(path)


def _is_data(path: Path) -> bool:
    is_installed = any(
        part.endswith(("-packages", ".egg-info", ".dist-info")) for part in path.parts
    )
    is_system = any(path.is_relative_to(folder) for folder in (*_SYSTEM, _OURS))
    return not (is_installed or is_system or path.suffix in _COMPILED) and os.path.isfile(path)  # noqa: PTH113 (never raises)
