"""CSV and its relatives: a row on each line, and a separator between its fields."""

import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable

from seedsweep_workloads.readers.formats.contents import Contents
from seedsweep_workloads.readers.formats.layout import find_table, is_header
from seedsweep_workloads.readers.formats.row_parser import RowParser
from seedsweep_workloads.readers.opening import TextBlock
from seedsweep_workloads.readers.options import TableFile

# In order of preference, since commas and spaces are the likeliest to stand inside a value.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLE_LINES = 200


def read_delimited(
    file: str, top: str, rest: Iterable[TextBlock], options: TableFile, known_names: Collection[str]
) -> Contents:
    """Reads delimited text. Its separator and its header are found in `top`, its first block."""
    sample = "".join(itertools.islice(io.StringIO(top), _SAMPLE_LINES))
    separator = options.separator or _find_separator(file, sample, known_names)
    rows = RowParser(file, separator).sample_rows(sample)
    start, contents = find_table(file, rows, options.header, known_names)
    line, fields = rows[start]
    min_width = max((i + 1 for i, name in enumerate(contents.names) if name), default=len(fields))
    parser = RowParser(file, separator, len(fields), min_width, f"line {line}")

    if options.header is not False:
        line += 1 + "".join(fields).count("\n")  # a quoted name may span lines
    skipped = line - 1
    body = "".join(top.split("\n", skipped)[skipped:])
    return contents._replace(
        batches=parser.batches(itertools.chain([(line, body)], rest)),
        notes=[f"separated by {_SEPARATORS.get(separator, repr(separator))}", *contents.notes],
        separator=separator,
    )


def _find_separator(file: str, sample: str, known_names: Collection[str]) -> str:
    """Returns the separator that splits the sample best, or of equals, the likeliest."""

    def fit(separator: str) -> tuple[bool, bool, bool]:
        rows = [fields for _, fields in RowParser(file, separator).sample_rows(sample)]
        widths = Counter(len(fields) for fields in rows if len(fields) > 1)
        splits_most_rows_alike = 2 * max(widths.values(), default=0) > len(rows)
        finds_a_known_name = any(is_header(fields, known_names) for fields in rows)
        splits_any_row = bool(widths)
        return splits_most_rows_alike, finds_a_known_name, splits_any_row

    return max(_likely_separators(sample), key=fit)


def _likely_separators(sample: str) -> list[str]:
    """Returns the separators to try, the likeliest first."""
    last_line = sample.rstrip().rpartition("\n")[2]
    separators = list(_SEPARATORS)
    if re.match(r"[^,;\t| ]+::", last_line):
        separators.insert(0, "::")
    # Bars and colons may be part of a cell, as in `Drama|War`, unless they outnumber the commas.
    doubtful = {each for each in ("::", "|") if last_line.count(each) <= last_line.count(",")}
    doubtful.add(" ")
    return sorted(separators, key=lambda separator: separator in doubtful)
