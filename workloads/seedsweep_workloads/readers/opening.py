"""Opening a data file, packed or not, within the limits on its size."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from seedsweep.interface import Frame, UserError, listing

MAX_BYTES = 32_000_000_000  # unpacked
MAX_WHOLE_BYTES = 2_000_000_000  # of a format that is unpacked in memory
MAX_LINES = 150_000_000
MAX_LINE = 64_000_000  # characters
BLOCK = 4_000_000

_NO_TABLE = re.compile(
    r"/$|(^|/)(\.|__MACOSX|readme|licen[cs]e\b|index$)|[.-]names(\.txt)?$|\.(md|pdf)$", re.I
)
# By the name of a format, a pattern for a file's first bytes, or for its suffix.
_REFUSED = {
    "an .xls workbook, or one with a password": rb"\xd0\xcf\x11\xe0|\.xls$",
    "an OpenDocument (.ods), .xlsb or Numbers spreadsheet": rb"\.(ods|xlsb|numbers)$",
    "a Word or PDF document": rb"%PDF-|\.docx$",
    "packed by bzip2": rb"BZh\d1AY",
    "packed by xz": rb"\xfd7zXZ",
    "packed by Zstandard, LZ4 or compress (.Z)": rb"\(\xb5/\xfd|\x04\"M\x18|\x1f\x9d",
    "a tar, 7z or RAR archive": rb"(?s).{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a",
    "an SQLite database": rb"SQLite format",
    "a Feather (Arrow IPC), ORC or Avro file": rb"ARROW1|FEA1\0|Obj\x01|\.orc$",
    "an HDF5 or MATLAB file": rb"\x89HDF|MATLAB \d",
    "a NumPy file or a pickle": rb"\x93NUMPY|\x80[\2-\5]|\.npz$",
    "an R, SAS, SPSS or Stata file": rb"\.(rds|rda|rdata|sas7bdat|xpt|sav|dta)$",
    "Python's literals, not JSON": rb"\{'\w+': ",
    "HTML or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
    "a JSON array": rb"(\xef\xbb\xbf)?\s*\[\s*[{[]",
}


class Source:
    """The bytes of a file's one table."""

    def __init__(self, path: Path | Frame, stack: ExitStack) -> None:
        self.name, self.inner_name = path.name, path.name.lower()
        self._size = len(path.parquet) if isinstance(path, Frame) else path.stat().st_size
        raw = pa.BufferReader(path.parquet) if isinstance(path, Frame) else path.open("rb")
        self._raw = self.stream = stack.enter_context(raw)
        self._stack = stack
        self._refuse_other_formats()
        if self.head.startswith(b"PK\3\4") and not self.inner_name.endswith((".xlsx", ".xlsm")):
            archive = zipfile.ZipFile(self.stream)
            names = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
            if len(names) != 1:
                held = f"{self.name} holds {len(names)} files that could be the table"
                raise UserError(f"{held}: {listing(names)}. Unpack it, and name one.", "path")
            self.stream, self.inner_name = archive.open(names[0]), Path(names[0]).name.lower()
            self._refuse_other_formats()
        if self.inner_name.endswith(".gz") or self.head.startswith(b"\x1f\x8b"):
            self.stream = gzip.GzipFile(fileobj=self.stream)
            self.inner_name = self.inner_name.removesuffix(".gz")
            self._refuse_other_formats()

    @property
    def share_read(self) -> float:
        return float(self._raw.tell() / max(1, self._size))

    def require_within(self, amount: int, limit: int, unit: str, share: float = 1) -> None:
        """`amount` was found in that `share` of the file, so a vast one needn't be read on."""
        if amount > limit or (amount > limit / 100 and amount / share > 1.1 * limit):
            problem = f"{self.name} is over the limit of {limit:,} {unit}."
            raise UserError(f"{problem} Use a sample of its rows.", "path")

    def whole(self) -> Any:
        """For a format that isn't read from start to end."""
        if self.stream is self._raw:
            return self.stream
        data = io.BytesIO()
        while data.write(self.stream.read(BLOCK)):
            self.require_within(data.tell(), MAX_WHOLE_BYTES, "bytes unpacked", self.share_read)
        data.seek(0)
        return data

    def blocks(self, encoding: str) -> Iterator[tuple[int, str]]:
        """The text in runs of whole lines, each with the number of its first."""
        self.require_within(self._size, MAX_BYTES, "bytes")
        text, line = self._stack.enter_context(io.TextIOWrapper(self.stream, encoding)), 1
        while block := text.read(BLOCK):
            block += (rest := text.readline(MAX_LINE + 1))
            self.require_within(len(rest), MAX_LINE, "characters in a line")
            self.require_within(self.stream.tell(), MAX_BYTES, "bytes unpacked", self.share_read)
            if block.count("\0", 0, 100) > 10:  # as UTF-16 and binary files have
                raise UnicodeError
            block = block.removesuffix("\x1a")  # DOS's mark for the end
            yield line, block if block.endswith("\n") else block + "\n"
            line += block.count("\n")
            self.require_within(line, MAX_LINES, "lines", self.share_read)

    def _refuse_other_formats(self) -> None:
        self.head: bytes = self.stream.read(512)
        self.stream.seek(0)
        signs = self.head, Path(self.inner_name).suffix.encode(errors="replace")
        for name, pattern in _REFUSED.items():
            if any(re.match(pattern, sign) for sign in signs):
                problem = f"{self.name} is {name}, which can't be read."
                raise UserError(f"{problem} Save the table as CSV, JSON lines or Parquet.", "path")


@contextmanager
def opened(path: Path | Frame, encoding: str | None) -> Iterator[Source]:
    try:
        with ExitStack() as stack:
            yield Source(path, stack)
    except UnicodeError:
        raise UserError(
            f"{path.name} is not {encoding or 'utf-8'} text. Save it as UTF-8, or name its "
            "encoding, such as 'encoding: cp1252' or 'encoding: utf-16'.",
            "path",
        ) from None
    except EOFError:
        raise UserError(f"{path.name} is cut short. Download it again.", "path") from None
    except (OSError, RuntimeError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise UserError(f"{path.name} can't be read: {error}", "path") from None
