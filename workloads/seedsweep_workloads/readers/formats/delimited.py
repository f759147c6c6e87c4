"""Text with a row on each line and a separator between its fields."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from seedsweep.interface import UserError, count
from seedsweep_workloads.numerics.arrays import Booleans
from seedsweep_workloads.readers.formats.layout import Row, filled, find_table, is_header
from seedsweep_workloads.readers.opening import MAX_LINE
from seedsweep_workloads.readers.options import TableFile
from seedsweep_workloads.readers.sheet import Contents, Part

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
"""In order of preference: commas and spaces are the likeliest to stand inside a value."""

_SAMPLE_LINES = 200
_INSIDE_QUOTES = '"(?:[^"]|"")*'
_COLONS = "\x1f"  # stands for `::`, since parsers take one character

csv.field_size_limit(2 * MAX_LINE)


def read_delimited(
    name: str, top: str, rest: Iterable[tuple[int, str]], file: TableFile, known: Collection[str]
) -> Contents:
    sample = "".join(itertools.islice(io.StringIO(top), _SAMPLE_LINES))
    choices = [file.separator] if file.separator else _likely_separators(sample)
    separator: str = max(choices, key=lambda each: _fitness(sample, each, known))
    rows = _sampled(sample, separator)
    start, contents = find_table(name, rows, file.header, known)
    line, first = rows[start]
    least = max((i + 1 for i, each in enumerate(contents.names) if each), default=len(first))
    parser = Parser(name, separator, len(first), least, f"line {line}")
    if file.header is not False:
        line += 1 + "".join(first).count("\n")
    blocks = itertools.chain([(line, "".join(top.split("\n", line - 1)[line - 1 :]))], rest)
    notes = [f"separated by {SEPARATORS.get(separator, repr(separator))}", *contents.notes]
    return contents._replace(parts=parser.parts(blocks), notes=notes, separator=separator)


def _likely_separators(sample: str) -> Sequence[str]:
    """In order of preference. Bars and colons may be part of a cell, as in `Drama|War`."""
    last = sample.rstrip().rpartition("\n")[2]
    colons = ["::"] if re.match(r"[^,;\t| ]+::", last) else []
    doubtful = {" ", *(each for each in ("::", "|") if last.count(each) <= last.count(","))}
    return sorted([*colons, *SEPARATORS], key=doubtful.__contains__)


def _sampled(sample: str, separator: str) -> list[Row]:
    parser = Parser("the file", separator)
    text = parser.tidied(sample)
    is_quoted = separator in ",; " or parser.is_well_quoted(text) or parser.ends_in_quotes(text)
    return list(parser.rows(1, text, is_quoted, strict=False))


def _fitness(sample: str, separator: str, known: Collection[str]) -> tuple[bool, bool, bool]:
    """Whether the separator splits most rows alike, finds a known name, and splits any row."""
    rows = [fields for _, fields in _sampled(sample, separator)]
    widths = Counter(len(fields) for fields in rows if len(fields) > 1)
    regular = 2 * max(widths.values(), default=0) > len(rows)
    return regular, any(is_header(fields, known) for fields in rows), bool(widths)


@dataclass(frozen=True)
class Parser:
    """PyArrow parses each block. It can't name a line, so Python goes over one that it refuses."""

    file: str
    separator: str
    width: int = 0
    least: int = 0  # a row may stop here, where the header ends in a separator
    model: str = ""  # what a row of another width is set beside

    def parts(self, blocks: Iterable[tuple[int, str]]) -> Iterator[Part]:
        held, start = "", 0
        for line, block in blocks:
            held, start = held + self.tidied(block), start if held else line
            if len(held) > MAX_LINE or not self.ends_in_quotes(held):
                yield self._part(start, held)
                held = ""
        yield self._part(start, held)

    def tidied(self, text: str) -> str:
        if self.separator == " ":
            text = text.replace("\t", " ")
            while "  " in text:
                text = text.replace("  ", " ")
            return text.replace("\n ", "\n").replace(" \n", "\n").removeprefix(" ")
        return text.replace("::", _COLONS) if self.separator == "::" else text

    def is_well_quoted(self, text: str) -> bool:
        return '"' not in text or self._matches(text, "", "")

    def ends_in_quotes(self, text: str) -> bool:
        return '"' in text and self._matches(text, " *", f" *{_INSIDE_QUOTES}")

    def rows(self, start: int, text: str, is_quoted: bool, strict: bool = True) -> Iterator[Row]:
        """Those that aren't blank."""
        reader = csv.reader(
            io.StringIO(text),
            delimiter=self._mark,
            skipinitialspace=True,
            strict=strict,
            quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        )
        line = start
        try:
            for fields in reader:
                if "".join(fields).strip():
                    yield line, fields
                line = start + reader.line_num
        except csv.Error as error:
            problem = f"{self.file}, line {line}: {error}. Is a quotation mark left open?"
            raise UserError(problem, "path") from None

    @property
    def _mark(self) -> str:
        return _COLONS if self.separator == "::" else self.separator

    def _matches(self, text: str, before_quotes: str, ending: str) -> bool:
        end = re.escape(self._mark) + "\n"
        fields = f'(?:(?:{before_quotes}{_INSIDE_QUOTES}"| *(?:[^" {end}][^{end}]*)?)[{end}])*'
        return bool(pc.match_substring_regex(text, f"^{fields}{ending}$").as_py())

    def _is_quoted(self, text: str) -> bool:
        """Beside tabs, bars or colons, a quotation mark is mere text if each line is a full row."""
        if self.separator in ",; " or '"' not in text:
            return True
        lines = pc.split_pattern(text, "\n").values
        lines = lines.filter(~_is_blank(lines))
        widths = np.asarray(pc.count_substring(lines, self._mark)) + 1
        would_join_lines = np.any(np.asarray(pc.count_substring(lines, '"')) % 2)
        is_full = widths.min() >= self.least and (would_join_lines or widths.max() <= self.width)
        return not is_full and self.is_well_quoted(text)

    def _part(self, start: int, text: str) -> Part:
        if '\\"' in text and not self.is_well_quoted(text):  # as MySQL writes it
            doubled = re.sub(r'\\[\\"]', lambda pair: '""' if '"' in pair[0] else "\\", text)
            text = doubled if self.is_well_quoted(doubled) else text
        is_quoted = self._is_quoted(text)
        columns, rows = None, self.rows(start, text, is_quoted)
        if not is_quoted or self.is_well_quoted(text):
            with suppress(pa.ArrowInvalid):
                columns = self._by_arrow(text, is_quoted)
        if columns is None:
            cells = zip(*map(self._checked, self.rows(start, text, is_quoted)), strict=True)
            columns = [pa.array(column, pa.string()) for column in cells]
        if not is_quoted:
            columns = [*map(_unquoted, columns)]
        return dict(enumerate(columns)), (line for line, _ in rows)

    def _by_arrow(self, text: str, is_quoted: bool) -> list[pa.Array] | None:
        data, names = text.encode(), [f"f{i}" for i in range(self.width + 1)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, autogenerate_column_names=True
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._mark, quote_char=is_quoted and '"', newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
        columns = [column.chunk(0) for column in table.columns]
        if len(columns) < self.least or columns[self.width + 1 :]:
            return None
        if not all(_is_blank(cells).all() for cells in columns[self.width :]):
            return None
        columns = (columns + [pa.repeat("", len(table))] * self.width)[: self.width]
        is_blank = np.ones(len(table), bool)
        for cells in columns:
            if not (is_blank := is_blank & _is_blank(cells)).any():
                return columns
        return [cells.filter(~is_blank) for cells in columns]

    def _checked(self, row: Row) -> list[str]:
        """A separator at the end of a line makes no difference."""
        line, fields = row
        if len(fields) < self.least or filled(fields[self.width :]):
            found = f"{self.file}, line {line} has {count(len(fields), 'field')}"
            raise UserError(f"{found}, but {self.model} has {self.least}.", "path")
        return (fields + [""] * (self.width - len(fields)))[: self.width]


def _is_blank(cells: pa.Array) -> Booleans:
    return np.asarray(pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)))


def _unquoted(cells: pa.Array) -> pa.Array:
    inside = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(cells, f'^{_INSIDE_QUOTES}"$'), inside, cells)
