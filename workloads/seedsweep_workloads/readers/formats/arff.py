"""Weka's ARFF, as OpenML serves it."""

import itertools
import re
from collections.abc import Iterable
from functools import lru_cache

from seedsweep.interface import UserError
from seedsweep_workloads.readers.formats.delimited import Parser
from seedsweep_workloads.readers.sheet import Contents

_ARFF_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*" """.strip()
# A comment, or a field that is quoted or missing.
_SPECIAL = re.compile(
    rf"(?<![^ \t\n])%.*|(?<![^,\n])[ \t]*({_ARFF_QUOTED}|\?)[ \t]*(?:%.*)?(?![^,\n])"
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\n"}


def read_arff(file: str, top: str, rest: Iterable[tuple[int, str]]) -> Contents:
    """Its rows are CSV but for their quoting. SciPy's reader has no text, and goes row by row."""
    if not (marker := re.search(r"^[ \t]*@data\b.*\n", top, re.IGNORECASE | re.MULTILINE)):
        raise UserError(f"{file} starts as ARFF does, but has no @data line.", "path")
    head, body = top[: marker.end()], top[marker.end() :]
    attributes = re.findall(rf"(?im)^[ \t]*@attribute\s+({_ARFF_QUOTED}|[^\s{{]+)\s*(\S)", head)
    if re.search(r"(?m)^ *{", body):
        raise UserError(f"{file} is sparse ARFF, which can't be read. Save it as dense.", "path")
    blocks = (
        (line, _SPECIAL.sub(lambda match: _as_csv(match[1]), text))
        for line, text in itertools.chain([(1 + head.count("\n"), body)], rest)
    )
    parser = Parser(file, ",", len(attributes), len(attributes), "its header")
    nominal = frozenset(i for i, (_, kind) in enumerate(attributes) if kind == "{")
    names = [_unescaped(name) for name, _ in attributes]
    return Contents(names, parser.parts(blocks), ["ARFF"], categorical=nominal)


@lru_cache(maxsize=4096)
def _as_csv(value: str | None) -> str:
    return "" if value in (None, "?") else '"' + _unescaped(str(value)).replace('"', '""') + '"'


def _unescaped(value: str) -> str:
    if value[0] not in "'\"":
        return value
    return re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), value[1:-1])
