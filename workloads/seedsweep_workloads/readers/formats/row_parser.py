"""Splitting lines of text into fields, for every format that has a separator."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from seedsweep.interface import UserError, count
from seedsweep_workloads.numerics.arrays import Booleans
from seedsweep_workloads.readers.formats.contents import RowBatch
from seedsweep_workloads.readers.formats.layout import Row, count_filled
from seedsweep_workloads.readers.opening import MAX_LINE, TextBlock

# Beside tabs, bars or colons, a quotation mark is often mere text. Beside these it never is.
_QUOTING_SEPARATORS = ",", ";", " "
_UNCLOSED_FIELD = '"(?:[^"]|"")*'  # a quoted field, but for its last quotation mark
_COLONS = "\x1f"  # stands for `::`, since parsers take one character

csv.field_size_limit(2 * MAX_LINE)


@dataclass(frozen=True)
class RowParser:
    """Parses rows of separated fields.

    PyArrow parses each block. It can't name a line, so Python goes over a block that it refuses.
    """

    file: str
    separator: str
    width: int = 0  # the fields in a row
    min_width: int = 0  # less than `width` if the header ends in a separator
    width_source: str = ""  # what messages say the width comes from, such as "line 1"

    def batches(self, blocks: Iterable[TextBlock]) -> Iterator[RowBatch]:
        """Yields the rows of each block. One that ends inside quotes is joined to the next."""
        pending = ""
        first_line = 0
        for line, text in blocks:
            if not pending:
                first_line = line
            pending += self._tidied(text)
            if len(pending) > MAX_LINE or not self._ends_in_quotes(pending):
                yield self._batch(first_line, pending)
                pending = ""
        yield self._batch(first_line, pending)

    def sample_rows(self, sample: str) -> list[Row]:
        """Returns the rows at the top of a file, whatever their widths and however it is cut."""
        text = self._tidied(sample)
        is_quoted = (
            self.separator in _QUOTING_SEPARATORS
            or self._is_well_quoted(text)
            or self._ends_in_quotes(text)
        )
        return list(self._rows(1, text, is_quoted, strict=False))

    @property
    def _delimiter(self) -> str:
        return _COLONS if self.separator == "::" else self.separator

    def _tidied(self, text: str) -> str:
        """Returns the text with each separator as one character, and no spaces that align it."""
        if self.separator == "::":
            return text.replace("::", _COLONS)
        if self.separator != " ":
            return text
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
        return text.replace("\n ", "\n").replace(" \n", "\n").removeprefix(" ")

    def _is_well_quoted(self, text: str) -> bool:
        """Returns whether every field that opens with a quotation mark also ends with one."""
        return '"' not in text or self._is_fields(text, before_quotes="", ending="")

    def _ends_in_quotes(self, text: str) -> bool:
        unclosed = f" *{_UNCLOSED_FIELD}"
        return '"' in text and self._is_fields(text, before_quotes=" *", ending=unclosed)

    def _is_fields(self, text: str, before_quotes: str, ending: str) -> bool:
        """Returns whether the text is whole fields, followed by the pattern `ending`."""
        ends = re.escape(self._delimiter) + "\n"
        quoted = f'{before_quotes}{_UNCLOSED_FIELD}"'
        unquoted = f' *(?:[^" {ends}][^{ends}]*)?'
        pattern = f"^(?:(?:{quoted}|{unquoted})[{ends}])*{ending}$"
        return bool(pc.match_substring_regex(text, pattern).as_py())

    def _is_quoted(self, text: str) -> bool:
        """Returns whether quotation marks enclose fields, and aren't mere text.

        Where the separator leaves that in doubt, they are text if each line is a full row.
        """
        if self.separator in _QUOTING_SEPARATORS or '"' not in text:
            return True
        lines = pc.split_pattern(text, "\n").values
        lines = lines.filter(~_is_blank(lines))
        widths = np.asarray(pc.count_substring(lines, self._delimiter)) + 1
        would_join_lines = np.any(np.asarray(pc.count_substring(lines, '"')) % 2)
        is_full = widths.min() >= self.min_width and (
            would_join_lines or widths.max() <= self.width
        )
        return not is_full and self._is_well_quoted(text)

    def _batch(self, first_line: int, text: str) -> RowBatch:
        if '\\"' in text and not self._is_well_quoted(text):  # escaped as MySQL does it
            doubled = re.sub(r'\\[\\"]', lambda pair: '""' if '"' in pair[0] else "\\", text)
            if self._is_well_quoted(doubled):
                text = doubled
        is_quoted = self._is_quoted(text)
        columns = None
        if not is_quoted or self._is_well_quoted(text):
            with suppress(pa.ArrowInvalid):
                columns = self._parse_with_arrow(text, is_quoted)
        if columns is None:
            rows = map(self._full_row, self._rows(first_line, text, is_quoted))
            columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
        if not is_quoted:
            columns = [_unquoted(cells) for cells in columns]
        lines = (line for line, _ in self._rows(first_line, text, is_quoted))
        return RowBatch(dict(enumerate(columns)), lines)

    def _parse_with_arrow(self, text: str, is_quoted: bool) -> list[pa.Array] | None:
        """Returns the columns without any blank rows, or None if the rows' width is wrong."""
        data = text.encode()
        names = [f"f{i}" for i in range(self.width + 1)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, autogenerate_column_names=True
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char='"' if is_quoted else False,
                newlines_in_values=True,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
        columns = [column.chunk(0) for column in table.columns]
        # A separator at the end of each line gives one more column, which must be blank.
        if len(columns) == self.width + 1 and _is_blank(columns[-1]).all():
            columns.pop()
        if not self.min_width <= len(columns) <= self.width:
            return None
        columns += [pa.repeat("", len(table))] * (self.width - len(columns))

        is_blank_row = np.ones(len(table), bool)
        for cells in columns:
            is_blank_row &= _is_blank(cells)
            if not is_blank_row.any():
                return columns
        return [cells.filter(~is_blank_row) for cells in columns]

    def _rows(
        self, first_line: int, text: str, is_quoted: bool, strict: bool = True
    ) -> Iterator[Row]:
        """Yields the rows that aren't blank, as Python's own parser reads them."""
        reader = csv.reader(
            io.StringIO(text),
            delimiter=self._delimiter,
            skipinitialspace=True,
            strict=strict,
            quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        )
        line = first_line
        try:
            for fields in reader:
                if "".join(fields).strip():
                    yield line, fields
                line = first_line + reader.line_num
        except csv.Error as error:
            problem = f"{self.file}, line {line}: {error}. Is a quotation mark left open?"
            raise UserError(problem, "path") from None

    def _full_row(self, row: Row) -> list[str]:
        """Returns exactly `width` fields, or raises. Separators at the end make no difference."""
        line, fields = row
        if len(fields) < self.min_width or count_filled(fields[self.width :]):
            found = f"{self.file}, line {line} has {count(len(fields), 'field')}"
            raise UserError(f"{found}, but {self.width_source} has {self.min_width}.", "path")
        return (fields + [""] * (self.width - len(fields)))[: self.width]


def _is_blank(cells: pa.Array) -> Booleans:
    return np.asarray(pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)))


def _unquoted(cells: pa.Array) -> pa.Array:
    """Removes quotation marks that enclose a whole cell, and leaves any others."""
    inside = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(cells, f'^{_UNCLOSED_FIELD}"$'), inside, cells)
