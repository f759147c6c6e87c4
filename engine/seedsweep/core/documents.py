"""YAML files that remember where each value was written, so that messages can point there."""

import re
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, MappingNode, SequenceNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from seedsweep.core.errors import Keys, UserError, unknown
from seedsweep.core.settings import FLAG_WORDS, BareWord, Settings

S = TypeVar("S", bound=Settings)

MAX_BYTES = 1_000_000
_MAX_DEPTH = 50
_TOO_DEEP = f"values are nested over {_MAX_DEPTH} deep"


class _Constructor(SafeConstructor):
    def construct_document(self, node: Any) -> Any:
        _refuse_endless(node)
        _refuse_duplicate_keys(node)
        return super().construct_document(node)

    def construct_text(self, node: Any) -> str:
        text: str = self.construct_yaml_str(node)
        return BareWord(text) if not node.style and text.lower() in FLAG_WORDS else text


_Constructor.add_constructor("tag:yaml.org,2002:str", _Constructor.construct_text)


def _refuse_endless(root: Any) -> None:
    """Aliases can make a short text stand for billions of values, or for one that holds itself."""
    level, values = [root], 0
    for _ in range(_MAX_DEPTH):
        nested = [node for node in level if isinstance(node, MappingNode | SequenceNode)]
        if (values := values + sum(len(node.value) for node in nested)) > MAX_BYTES:
            raise MarkedYAMLError(
                None, None, "its aliases make over a million values", root.start_mark
            )
        level = [
            item[1] if isinstance(item, tuple) else item for node in nested for item in node.value
        ]
    if level:
        raise MarkedYAMLError(None, None, _TOO_DEEP, level[0].start_mark)


def _refuse_duplicate_keys(root: Any) -> None:
    """The library's own test passes over a mapping that has a merge key."""
    waiting, seen = [root], set()
    while waiting:
        if id(node := waiting.pop()) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, SequenceNode):
            waiting += node.value
        elif isinstance(node, MappingNode):
            names = set()
            for key, value in node.value:
                if (name := (str(key.tag), str(key.value))) in names:
                    raise MarkedYAMLError(
                        None, None, f'found duplicate key "{key.value}"', key.start_mark
                    )
                names.add(name)
                waiting.append(value)


def parse(text: str | bytes) -> Any:
    """Plain values from YAML 1.2. Duplicate keys are an error."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    return yaml.load(text)


@dataclass
class Document:
    """A mapping of settings, and the YAML text that it came from, if it did."""

    values: dict[Any, Any]
    name: str  # what messages call it
    folder: Path = Path()  # what its paths are relative to
    text: bytes = b""
    overridden: dict[Keys, str] = field(default_factory=dict)  # the option that replaced a value

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over 1 MB, too large to be a file of settings.")
        text = path.read_bytes()
        try:
            values = parse(text)
        except MarkedYAMLError as error:
            raise UserError(_syntax_message(path, error)) from None
        except RecursionError:
            raise UserError(f"{path}: {_TOO_DEEP}.") from None
        except (YAMLError, ValueError, TypeError) as error:
            reason = str(error).splitlines()[0]
            raise UserError(f"{path} is not YAML text in UTF-8: {reason}") from None
        if not isinstance(values, dict):
            raise UserError(f"{path} should hold lines of the form 'key: value'.")
        return cls(values, str(path), path.parent, text)

    def line(self, keys: Keys) -> int | None:
        """The line of the value, or of the nearest enclosing one that the file has."""
        node, line = YAML(typ="safe", pure=True).compose(self.text), None
        for key in keys:
            children = {}
            if isinstance(node, MappingNode):
                children = {str(name.value): (name, value) for name, value in node.value}
            elif isinstance(node, SequenceNode):
                children = {str(index): (item, item) for index, item in enumerate(node.value)}
            if str(key) not in children:
                break
            start, node = children[str(key)]
            line = start.start_mark.line + 1
        return line


@dataclass(frozen=True)
class Place:
    """Where a value was written."""

    document: Document
    keys: Keys = ()
    elsewhere: Mapping[Any, Keys] = field(default_factory=dict)  # children taken from a grid

    def at(self, *keys: str | int) -> "Place":
        if keys and keys[0] in self.elsewhere:
            return Place(self.document, (*self.elsewhere[keys[0]], *keys[1:]))
        return Place(self.document, (*self.keys, *keys))

    @property
    def folder(self) -> Path:
        """What a path written here is relative to."""
        return Path() if self._option() else self.document.folder

    def error(self, message: str) -> UserError:
        if option := self._option():
            return UserError(f"{option}: {message}")
        line = self.document.line(self.keys)
        where = f"{self.document.name}, line {line}" if line else self.document.name
        return UserError(f"{where}: {message}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Adds the file and line to errors that are raised about the settings at this place."""
        try:
            yield
        except UserError as error:
            raise self.at(*error.keys).error(str(error)) from None

    def validate(self, model: type[S], values: Any) -> S:
        try:
            return model.model_validate(values, context=self)
        except ValidationError as error:
            keys, message = _explain(
                error.errors()[0], self.keys[:1] in (("world",), ("policies",))
            )
            raise self.at(*keys).error(message) from None

    def _option(self) -> str | None:
        for keys, option in reversed(self.document.overridden.items()):
            if self.keys[: len(keys)] == keys:
                return option
        return None


def _explain(problem: ErrorDetails, takes_grid: bool) -> tuple[Keys, str]:
    keys, value, context = problem["loc"], problem["input"], problem.get("ctx", {})
    name = next((key for key in reversed(keys) if isinstance(key, str)), "the value")
    if isinstance(cause := context.get("error"), UserError):
        return (*keys, *cause.keys), str(cause)
    match problem["type"]:
        case "missing":
            return keys, f"the key {name!r} is missing."
        case "literal_error":
            return keys, unknown(f"{name} value", value, re.findall("'(.*?)'", context["expected"]))
        case "too_short":
            return keys, f"{name} needs {context['min_length']} or more entries."
        case "too_long":
            return keys, f"{name} can have at most {context['max_length']} entries."
        case "model_type" | "dict_type":
            expected = "should be of the form {key: value}"
        case _:
            expected = problem["msg"].removeprefix("Input ")
            if (
                isinstance(value, list)
                and len(keys) == 1
                and problem["type"] in ("float_type", "int_type")
            ):
                how = "run the study once for each, with --set and another --out"
                if takes_grid:
                    how = f"write grid: {{{name}: {value}}}"
                return keys, f"{name} is one number. To try several, {how}."
    return keys, f"{name} {expected}, not {'empty' if value is None else reprlib.repr(value)}."


def _syntax_message(path: Path, error: MarkedYAMLError) -> str:
    problem = re.sub(" with value .*", "", error.problem, flags=re.DOTALL)
    if "'\\t'" in problem:
        problem = "found a tab; indent with spaces"
    elif error.context_mark and "flow" in error.context:
        problem += f" (a bracket opens on line {error.context_mark.line + 1})"
    return f"{path}, line {error.problem_mark.line + 1}: not valid YAML: {problem}."


@contextmanager
def read_settings(path: Path, model: type[S]) -> Iterator[tuple[S, bytes]]:
    """Yields a YAML file's checked settings, and its text.

    A UserError, in reading it or from the block, gets the file and the line of its keys.
    """
    place = Place(Document.read(path))
    settings = place.validate(model, place.document.values)
    with place.blamed():
        yield settings, place.document.text
