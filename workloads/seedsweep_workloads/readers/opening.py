"""Opening a data file, gzipped or not, within the limits on its size."""

import gzip
import itertools
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from seedsweep.interface import UserError
from seedsweep_workloads.readers.hashes import MAX_BYTES

MAX_CELLS = 100_000_000

Row = tuple[int, list[str]]  # line number, fields

_CHUNK_CELLS = 1_000_000


def plain_name(path: Path) -> str:
    """The name that says what kind of file it is."""
    return path.name.lower().removesuffix(".gz")


@contextmanager
def text_lines(path: Path, encoding: str) -> Iterator[Iterator[str]]:
    require_few_bytes(path)
    opener, numbers = gzip.open if path.suffix.lower() == ".gz" else open, itertools.count()
    try:
        with opener(path, "rt", encoding=encoding, newline="") as file:
            yield (str(line) for line, _ in zip(file, numbers, strict=False))
    except UnicodeError:
        raise UserError(
            f"{path.name} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name "
            "its encoding, such as 'encoding: cp1252' or 'encoding: utf-16'.",
            "path",
        ) from None
    except LookupError:
        raise UserError(f"unknown encoding {encoding!r}.", "encoding") from None
    except EOFError:
        problem = f"{path.name} is cut short after line {next(numbers):,}. Download it again."
        raise UserError(problem, "path") from None
    except (OSError, zlib.error) as error:
        where = f" after line {read:,}" if (read := next(numbers)) else ""
        raise UserError(f"{path.name} can't be read{where}: {error}", "path") from None


def to_cells(path: Path, rows: Iterable[Row], width: int) -> pd.DataFrame:
    """Stripped text, indexed by line. It is packed as it comes, to save memory."""
    rows, chunks = iter(rows), [pd.DataFrame(columns=range(width), dtype="str")]
    while chunk := dict(itertools.islice(rows, 1 + _CHUNK_CELLS // width)):
        chunks.append(pd.DataFrame(list(chunk.values()), index=list(chunk), dtype="str"))
        require_few_cells(path, sum(each.size for each in chunks))
    return pd.DataFrame({column: texts.str.strip() for column, texts in pd.concat(chunks).items()})


def require_few_bytes(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path.name} is over the limit of 1 GB. Use a sample of its rows.", "path")


def require_few_cells(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        problem = f"{path.name} is over the limit of {MAX_CELLS:,} cells. Use a sample of its rows."
        raise UserError(problem, "path")
