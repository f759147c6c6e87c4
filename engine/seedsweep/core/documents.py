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
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from seedsweep.core.errors import Keys, UserError, unknown
from seedsweep.core.settings import FLAG_WORDS, BareWord, Settings

S = TypeVar("S", bound=Settings)

_MAX_BYTES = 1_000_000
_MAX_VALUES = 1_000_000
_MAX_DEPTH = 50
_TOO_DEEP = f"values are nested over {_MAX_DEPTH} deep"


class _Constructor(SafeConstructor):
    """Builds plain values. It checks the nodes first, and marks a bare `yes` or `no`."""

    def construct_document(self, node: Any) -> Any:
        _check_nodes(node)
        return super().construct_document(node)

    def construct_text(self, node: Any) -> str:
        """Returns a string, as a `BareWord` if it is an unquoted `yes`, `no`, `on` or `off`."""
        text: str = self.construct_yaml_str(node)
        return BareWord(text) if not node.style and text.lower() in FLAG_WORDS else text


_Constructor.add_constructor("tag:yaml.org,2002:str", _Constructor.construct_text)


def _check_nodes(root: Node) -> None:
    """Refuses duplicate keys, and a document that is too large or too deep once it is expanded.

    Aliases can make a short text stand for billions of values, or for one that holds itself.
    """
    level = [root]
    values = 0
    for _ in range(_MAX_DEPTH):
        below: list[Node] = []
        for node in level:
            children = _children(node)
            values += len(children)
            if values > _MAX_VALUES:
                raise _yaml_error("its aliases make over a million values", root)
            below += children
        level = below
    if level:
        raise _yaml_error(_TOO_DEEP, level[0])


def _children(node: Node) -> list[Node]:
    """Returns the values directly inside a node, and refuses a key that a mapping has twice.

    The library's own test for that passes over a mapping that has a merge key.
    """
    if isinstance(node, SequenceNode):
        return list(node.value)
    if not isinstance(node, MappingNode):
        return []
    children = {}
    for key, value in node.value:
        name = str(key.tag), str(key.value)
        if name in children:
            raise _yaml_error(f'found duplicate key "{key.value}"', key)
        children[name] = value
    return list(children.values())


def _yaml_error(problem: str, node: Node) -> MarkedYAMLError:
    return MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def parse(text: str | bytes) -> Any:
    """Returns the plain values of a YAML 1.2 text. Duplicate keys are an error."""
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
        """Reads a YAML file, or raises a UserError that says what is wrong with it."""
        if path.stat().st_size > _MAX_BYTES:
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
        """Returns the line of the value, or of the nearest enclosing one that the file has."""
        node = YAML(typ="safe", pure=True).compose(self.text)
        line = None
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
    """Where a value was written: in a file at some keys, or in an option of the command."""

    document: Document
    keys: Keys = ()
    # Where a child was really written, if not under `keys`. A grid's values are such children.
    elsewhere: Mapping[Any, Keys] = field(default_factory=dict)

    def at(self, *keys: str | int) -> "Place":
        """Returns the place of a value inside this one."""
        if keys and keys[0] in self.elsewhere:
            return Place(self.document, (*self.elsewhere[keys[0]], *keys[1:]))
        return Place(self.document, (*self.keys, *keys))

    @property
    def folder(self) -> Path:
        """The folder that a path written here is relative to."""
        return Path() if self._option() else self.document.folder

    def error(self, message: str) -> UserError:
        """Returns a UserError that starts with this place's file and line, or its option."""
        if option := self._option():
            return UserError(f"{option}: {message}")
        line = self.document.line(self.keys)
        where = f"{self.document.name}, line {line}" if line else self.document.name
        return UserError(f"{where}: {message}")

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Adds the file and line to errors that are raised about the settings at this place."""
        try:
            yield
        except UserError as error:
            raise self.at(*error.keys).error(str(error)) from None

    def validate(self, model: type[S], values: Any) -> S:
        """Returns the values as checked settings, or raises a UserError that points at one."""
        try:
            return model.model_validate(values, context=self)
        except ValidationError as error:
            takes_grid = bool(self.keys) and self.keys[0] in ("world", "policies")
            keys, message = _validation_message(error.errors()[0], takes_grid)
            raise self.at(*keys).error(message) from None

    def _option(self) -> str | None:
        """Returns the command's option that replaced this value, if one did."""
        for keys, option in reversed(self.document.overridden.items()):
            if self.keys[: len(keys)] == keys:
                return option
        return None


def _validation_message(problem: ErrorDetails, takes_grid: bool) -> tuple[Keys, str]:
    """Returns the keys of the value that pydantic refused, and the reason in a user's words."""
    keys = problem["loc"]
    value = problem["input"]
    context = problem.get("ctx", {})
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
        case "float_type" | "int_type" if isinstance(value, list) and len(keys) == 1:
            how = "run the study once for each, with --set and another --out"
            if takes_grid:
                how = f"write grid: {{{name}: {value}}}"
            return keys, f"{name} is one number. To try several, {how}."
        case "model_type" | "dict_type":
            expected = "should be of the form {key: value}"
        case _:
            expected = problem["msg"].removeprefix("Input ")
    given = "empty" if value is None else reprlib.repr(value)
    return keys, f"{name} {expected}, not {given}."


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
    with place.locating_errors():
        yield settings, place.document.text
