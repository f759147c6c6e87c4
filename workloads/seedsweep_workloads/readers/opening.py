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
BLOCK = 4_000_000  # characters or bytes that are read at a time
WORKBOOK_SUFFIXES = ".xlsx", ".xlsm"

TextBlock = tuple[int, str]
"""Some whole lines of text, after the number of the first of them."""

# The members of a zip that can't be its table.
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


class OpenFile:
    """The bytes of a table, out of any zip or gzip that holds it. `stack` closes the file."""

    def __init__(self, path: Path | Frame, stack: ExitStack) -> None:
        self.name = path.name  # for messages
        self.inner_name = path.name.lower()  # of the table itself, to tell its format by
        self._stack = stack
        if isinstance(path, Frame):
            self._size = len(path.parquet)
            self._raw = stack.enter_context(pa.BufferReader(path.parquet))
        else:
            self._size = path.stat().st_size
            self._raw = stack.enter_context(path.open("rb"))
        self._stream = self._raw
        self.head = self._checked_head()
        if self.head.startswith(b"PK\3\4") and not self.inner_name.endswith(WORKBOOK_SUFFIXES):
            self._unzip()
            self.head = self._checked_head()
        if self.inner_name.endswith(".gz") or self.head.startswith(b"\x1f\x8b"):
            self._stream = gzip.GzipFile(fileobj=self._stream)
            self.inner_name = self.inner_name.removesuffix(".gz")
            self.head = self._checked_head()

    @property
    def share_read(self) -> float:
        """The share of the file, as it is stored, that has been read so far."""
        return float(self._raw.tell() / max(1, self._size))

    def require_within(self, amount: int, limit: int, unit: str, share: float = 1) -> None:
        """Raises if the file has more than `limit` of something, or clearly will have.

        `amount` was found in that `share` of the file, so a vast one needn't be read to its end.
        """
        will_exceed = amount > limit / 100 and amount / share > 1.1 * limit
        if amount > limit or will_exceed:
            problem = f"{self.name} is over the limit of {limit:,} {unit}."
            raise UserError(f"{problem} Use a sample of its rows.", "path")

    def seekable(self) -> Any:
        """Returns a stream in which seeking is quick. A packed file is unpacked into memory."""
        if self._stream is self._raw:
            return self._stream
        data = io.BytesIO()
        while data.write(self._stream.read(BLOCK)):
            self.require_within(data.tell(), MAX_WHOLE_BYTES, "bytes unpacked", self.share_read)
        data.seek(0)
        return data

    def blocks(self, encoding: str) -> Iterator[TextBlock]:
        """Yields the file's text, in blocks of whole lines."""
        self.require_within(self._size, MAX_BYTES, "bytes")
        text = self._stack.enter_context(io.TextIOWrapper(self._stream, encoding))
        line = 1
        while block := text.read(BLOCK):
            rest_of_line = text.readline(MAX_LINE + 1)
            block += rest_of_line
            self.require_within(len(rest_of_line), MAX_LINE, "characters in a line")
            self.require_within(self._stream.tell(), MAX_BYTES, "bytes unpacked", self.share_read)
            if block.count("\0", 0, 100) > 10:  # as UTF-16 and binary files have
                raise UnicodeError
            block = block.removesuffix("\x1a")  # DOS's mark for the end of a file
            yield line, block if block.endswith("\n") else block + "\n"
            line += block.count("\n")
            self.require_within(line, MAX_LINES, "lines", self.share_read)

    def _unzip(self) -> None:
        """Opens the one member of a zip that could be a table."""
        archive = zipfile.ZipFile(self._stream)
        names = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
        if len(names) != 1:
            problem = f"{self.name} holds {len(names)} files that could be the table"
            raise UserError(f"{problem}: {listing(names)}. Unpack it, and name one.", "path")
        self._stream = archive.open(names[0])
        self.inner_name = Path(names[0]).name.lower()

    def _checked_head(self) -> bytes:
        """Returns the stream's first bytes. Raises if they or its name show a refused format."""
        head: bytes = self._stream.read(512)
        self._stream.seek(0)
        suffix = Path(self.inner_name).suffix.encode(errors="replace")
        for name, pattern in _REFUSED.items():
            if re.match(pattern, head) or re.match(pattern, suffix):
                problem = f"{self.name} is {name}, which can't be read."
                raise UserError(f"{problem} Save the table as CSV, JSON lines or Parquet.", "path")
        return head


@contextmanager
def opened(path: Path | Frame, encoding: str | None) -> Iterator[OpenFile]:
    """Opens a table, and turns any failure to read it into a UserError."""
    try:
        with ExitStack() as stack:
            yield OpenFile(path, stack)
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
