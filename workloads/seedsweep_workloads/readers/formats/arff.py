"""Weka's ARFF, as OpenML serves it."""

import itertools
import re
from collections.abc import Iterable
from functools import lru_cache

from seedsweep.interface import UserError
from seedsweep_workloads.readers.formats.contents import Contents
from seedsweep_workloads.readers.formats.row_parser import RowParser
from seedsweep_workloads.readers.opening import TextBlock

_SINGLE_QUOTED = r"'(?:[^'\\\n]|\\.)*'"
_DOUBLE_QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_QUOTED = f"{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}"
# Its groups are the name, and the first character of the type.
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S)")
# A comment, or a field that is quoted or missing.
_NOT_CSV = re.compile(rf"(?<![^ \t\n])%.*|(?<![^,\n])[ \t]*({_QUOTED}|\?)[ \t]*(?:%.*)?(?![^,\n])")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\n"}


def read_arff(file: str, top: str, rest: Iterable[TextBlock]) -> Contents:
    """Reads dense ARFF, by turning its rows into CSV.

    SciPy's reader won't do: it takes no attributes of text, and goes row by row.
    """
    marker = re.search(r"(?im)^[ \t]*@data\b.*\n", top)
    if not marker:
        raise UserError(f"{file} starts as ARFF does, but has no @data line.", "path")
    head, body = top[: marker.end()], top[marker.end() :]
    if re.search(r"(?m)^ *{", body):
        raise UserError(f"{file} is sparse ARFF, which can't be read. Save it as dense.", "path")
    attributes = _ATTRIBUTE.findall(head)
    names = [_unescaped(name) for name, _ in attributes]
    nominal = frozenset(i for i, (_, type_start) in enumerate(attributes) if type_start == "{")

    blocks = itertools.chain([(1 + head.count("\n"), body)], rest)
    as_csv = ((line, _NOT_CSV.sub(lambda m: _csv_field(m[1]), text)) for line, text in blocks)
    parser = RowParser(file, ",", len(names), len(names), "its header")
    return Contents(names, parser.batches(as_csv), ["ARFF"], categorical=nominal)


@lru_cache(maxsize=4096)
def _csv_field(field: str | None) -> str:
    """Returns a quoted field as CSV quotes it. A comment, which is None, or a `?` is empty."""
    if field is None or field == "?":
        return ""
    return '"' + _unescaped(field).replace('"', '""') + '"'


def _unescaped(value: str) -> str:
    if value[0] not in "'\"":
        return value
    return re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), value[1:-1])
