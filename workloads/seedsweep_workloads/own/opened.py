"""The data files that users' code opens by itself."""

import os
import sys
import sysconfig
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from seedsweep.interface import file_digests

_CODE = (".py", ".pyc", ".nbi", ".nbc")  # which counts in another way
_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share", sysconfig.get_path("stdlib"))

_watchers: list["Opened"] = []


class UsedFiles(NamedTuple):
    digests: Mapping[str, str] = {}  # by path
    read: Sequence[Path] = ()  # those of them that are known to be inputs

    def require_unchanged(self) -> None:
        """They are read where they are, so an edit would be stored under the old fingerprint."""
        for path, digest in file_digests(self.read).items():
            if digest != self.digests[path]:
                raise RuntimeError(f"{path} has changed since the run began. Run the command again")


@dataclass(eq=False)
class Opened:
    read: set[Path] = field(default_factory=set)
    written: set[Path] = field(default_factory=set)

    def __or__(self, other: "Opened") -> "Opened":
        return Opened(self.read | other.read, self.written | other.written)

    def inputs(self, named: Iterable[Path], known: Container[str] = ()) -> UsedFiles:
        """The `named` paths and the data that was read, but for `known` ones and outputs."""
        read = sorted(filter(_is_data, self.read))
        digests = file_digests(
            path
            for path in dict.fromkeys([*named, *read])
            if str(path) not in known
            and not any(each.is_relative_to(path) for each in self.written)
        )
        return UsedFiles(digests, [path for path in read if str(path) in digests])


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
