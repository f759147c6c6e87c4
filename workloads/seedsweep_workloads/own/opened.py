"""The data files that users' code opens by itself."""

import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from seedsweep.interface import file_digests

_CODE = (".py", ".pyc", ".nbi", ".nbc")  # which counts in another way
_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share", sysconfig.get_path("stdlib"))

_watchers: list["Opened"] = []


@dataclass(eq=False)
class Opened:
    read: set[Path] = field(default_factory=set)
    written: set[Path] = field(default_factory=set)

    def __or__(self, other: "Opened") -> "Opened":
        return Opened(self.read | other.read, self.written | other.written)

    def inputs(self, named: Iterable[Path]) -> dict[str, str]:
        """The SHA-256 of the `named` paths and of the data that was read. An output is no input."""
        paths = dict.fromkeys([*named, *sorted(filter(_is_data, self.read))])
        return file_digests(
            path for path in paths if not any(each.is_relative_to(path) for each in self.written)
        )


@contextmanager
def watching() -> Iterator[Opened]:
    """It sees what is opened through Python, and not what compiled libraries open."""
    _listen()
    _watchers.append(opened := Opened())
    try:
        yield opened
    finally:
        _watchers.remove(opened)


@cache
def _listen() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if (
        _watchers
        and event in ("open", "ctypes.dlopen")
        and isinstance(arguments[0], str | bytes | Path)
    ):
        is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        path = Path(os.path.normpath(Path.cwd() / os.fsdecode(arguments[0])))
        for opened in _watchers:
            (opened.written if is_written else opened.read).add(path)


def _is_data(path: Path) -> bool:
    is_installed = any(
        part.endswith(("-packages", ".egg-info", ".dist-info")) for part in path.parts
    )
    is_system = any(path.is_relative_to(folder) for folder in _SYSTEM)
    return not (is_installed or is_system or path.suffix in _CODE) and os.path.isfile(path)  # noqa: PTH113 (never raises)
