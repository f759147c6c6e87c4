"""The files that a user's parameters name, and what identifies their contents."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from seedsweep.core.errors import UserError
from seedsweep.core.frames import Frame

T = TypeVar("T")

_MOST_IN_A_FOLDER = 10_000
_TRIES = 3


def file_version(path: Path) -> tuple[int, ...]:
    """Returns numbers that change whenever the file is written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: Path) -> str:
    """Returns a file's SHA-256. For a folder, it is that of its files' names, sizes and times."""
    if not path.is_dir():
        return _sha256(path, *file_version(path))
    listed = [
        (str(file.relative_to(path)), file.stat().st_size, file.stat().st_mtime_ns)
        for file in itertools.islice(path.rglob("*"), _MOST_IN_A_FOLDER)
        if file.is_file() and file.suffix != ".pyc"
    ]
    return hashlib.sha256(repr(sorted(listed)).encode()).hexdigest()


def file_digests(paths: Iterable[Path]) -> dict[str, str]:
    """Returns the digest of each path that can be read."""
    return {str(path): file_digest(path) for path in paths if os.access(path, os.R_OK)}


@lru_cache(maxsize=1024)
def _sha256(path: Path, *version: int) -> str:
    """Hashes a file. `version` only keys the cache, so that a changed file is read again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def texts_in(value: object) -> Iterator[str]:
    """Yields every text and path in a value, however deep in lists and mappings."""
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, Mapping):
        yield from texts_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)


def named_files(values: object, folders: Iterable[Path] = ()) -> list[Path]:
    """Returns the files and folders that texts among the values name, from here or `folders`.

    A folder that holds one of those places is left out, since results are written there too.
    """
    places = [Path.cwd(), *folders]
    found = []
    for text, place in itertools.product(texts_in(values), places):
        # Unlike Path's methods, these raise nothing for a text that is no valid path.
        path = Path(os.path.normpath(place / os.path.expanduser(text)))  # noqa: PTH111
        is_there = os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113
        if is_there and not any(each.is_relative_to(path) for each in places):
            found.append(path)
    return list(dict.fromkeys(found))


def read_and_hash(read: Callable[[], T], *inputs: Path | Frame | None) -> tuple[T, dict[str, str]]:
    """Returns what `read` makes of the inputs, and their SHA-256s.

    If a file changes meanwhile it is read again, so the hash is always of what was read.
    """
    paths = [each for each in inputs if isinstance(each, Path)]
    for _ in range(_TRIES):
        before = [file_version(path) for path in paths]
        result = read()
        digests = {str(each): _digest(each) for each in inputs if each}
        if [file_version(path) for path in paths] == before:
            return result, digests
    names = " or ".join(path.name for path in paths)
    raise UserError(f"{names} keeps changing. Use a copy.", "path")


def _digest(source: Path | Frame) -> str:
    return source.digest if isinstance(source, Frame) else file_digest(source)
