"""A plain class as a kind: the keyword arguments of its `__init__` are its parameters."""

import copy
import hashlib
import inspect
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import PrivateAttr, create_model, model_validator

from seedsweep.interface import (
    Settings,
    Sources,
    UserError,
    field_for,
    listing,
    named_files,
    temporary_folder,
)
from seedsweep_workloads.adapters.arguments import SUPPLIED, arguments
from seedsweep_workloads.adapters.code import PrivateImport, UsersCode
from seedsweep_workloads.adapters.opened import OpenedFiles
from seedsweep_workloads.readers.used_files import UsedFiles

T = TypeVar("T", bound="ClassSettings")

MAX_FILE_BYTES = 100_000_000

_PLAIN = (int, float, str, Path)
_RESERVED = ("kind", "name", "grid", "tune")
_FOR_OUTPUT = {"dest", "dump", "out", "output", "save", "write"}  # as in `save_to`


class ClassSettings(Settings):
    """The settings of a user's class, from which instances of it are made."""

    target: ClassVar[type]
    origin: ClassVar[tuple[str, str]]  # the module and the name by which the study found it
    role: ClassVar[str]
    offered: ClassVar[Collection[str]] = SUPPLIED  # if `__init__` names them
    offered_unless_set: ClassVar[tuple[str, ...]] = ()

    _files: dict[str, bytes] = PrivateAttr(default_factory=dict)  # by parameter
    _code: UsersCode = PrivateAttr()

    @model_validator(mode="before")
    @classmethod
    def _require_arguments(cls, values: Any) -> Any:
        fields = cls.written_keys()
        if not values.keys() <= fields.keys():
            return values  # the unknown key is reported, as it may be the missing one misspelt
        for key, name in fields.items():
            if key not in values and cls.model_fields[name].is_required():
                problem = f"the key {key!r} is missing."
                if cls.offered:
                    problem += f" seedsweep itself supplies only {listing(cls.offered)}."
                raise UserError(problem)
        return values

    def model_post_init(self, _: Any) -> None:
        named = Sources.named_in(dict(self))
        self._code = _code(self.role, self.origin[0], self.target, *named)
        for key, path in self._given().items():
            if isinstance(path, Path):
                if path.stat().st_size > MAX_FILE_BYTES:
                    raise UserError(f"{path.name} is over the limit of 100 MB.", key)
                self._files[key] = path.read_bytes()

    def modules(self) -> Sequence[str]:
        return [*self._code.roots, *self._code.named, type(self).__mro__[1].__module__]

    def inputs(self) -> dict[str, str]:
        paths = self._given()
        return {
            str(paths[key]): hashlib.sha256(data).hexdigest() for key, data in self._files.items()
        }

    def files_used(self, opened: OpenedFiles) -> UsedFiles:
        """Returns the files that its text settings name or its code has read, but for `inputs`."""
        folder = Path(inspect.getfile(self._code.latest().roots[0])).parent
        texts = [
            value
            for name, value in self
            if (not isinstance(value, Path) or value.is_dir())
            and _FOR_OUTPUT.isdisjoint(name.split("_"))
        ]
        opened |= self._code.latest().opened
        return opened.inputs(named_files(texts, [folder]), known=self.inputs())

    def instance(self, code: PrivateImport, **supplied: Any) -> Any:
        """Makes an instance, while `code` is running. It is free to change its arguments."""
        values = copy.deepcopy(self._given())
        values |= {key: _on_disk(values[key], data) for key, data in self._files.items()}
        wanted = arguments(self.target, self.offered_unless_set)
        supplied = {key: supplied[key] for key in supplied if _takes(wanted.get(key))}
        return getattr(code.roots[0], self.origin[1])(**supplied | values)

    def _given(self) -> dict[str, Any]:
        """Returns the arguments that the study has set, and files that are there by default."""
        names, found = self.written_keys(), {}
        for key in arguments(self.target, self.offered_unless_set).keys() & names.keys():
            value = getattr(self, names[key])
            if names[key] in self.model_fields_set or (isinstance(value, Path) and value.is_file()):
                found[key] = value
        return dict(sorted(found.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles it so that a worker makes its class again, as that was made at run time."""
        state = self.__getstate__()
        # The class supplies its own defaults, which may be things that can't be pickled.
        state["__dict__"] = {
            name: value if name in self.model_fields_set or isinstance(value, _PLAIN) else None
            for name, value in state["__dict__"].items()
        }
        return _remade, (type(self).__mro__[1], self.origin, self._code, state)


@cache
def _code(role: str, module: str, target: type, *named: str) -> UsersCode:
    is_compiled = getattr(target, "compiled", False) is True
    return UsersCode.of(role, [module, target.__module__], named, is_compiled)


def _takes(argument: inspect.Parameter | None) -> bool:
    """Whether to supply an argument. A `columns` with a default is a setting of the class's own."""
    if argument is None:
        return False
    return (
        argument.name != "columns" or argument.default is None or argument.default is argument.empty
    )


@cache
def adopted(base: type[T], target: type, origin: tuple[str, str]) -> type[T]:
    """Returns a subclass of `base` whose fields are the arguments of the user's class.

    `origin` is the module and the name by which the study found that class.
    """
    fields: dict[str, Any] = {}
    for name, parameter in arguments(target, base.offered_unless_set).items():
        if name in base.offered:
            continue
        if name in _RESERVED or name in base.model_fields:
            problem = f"seedsweep has a use of its own for {name!r}. Rename that argument"
            raise UserError(f"{problem} of {target.__name__}.__init__.", "kind")
        is_taken = hasattr(base, name) or name in base.__class_vars__ or name.startswith("_")
        if name in base.offered_unless_set and parameter.default is parameter.empty:
            parameter = parameter.replace(default=None)
        fields[f"own_{name}" if is_taken else name] = field_for(parameter)
    model: type[T] = create_model(target.__name__, __base__=base, __doc__=target.__doc__, **fields)
    model.target, model.origin = target, origin
    return model


def require_methods(target: type, *signatures: str) -> None:
    """Raises a UserError unless the class has all those methods."""
    if lacking := [each for each in signatures if not hasattr(target, each.partition("(")[0])]:
        raise UserError(f"the class {target.__name__} needs {listing(lacking)}.", "kind")


def _remade(
    base: type[ClassSettings], origin: tuple[str, str], code: UsersCode, state: Any
) -> ClassSettings:
    model = _model(base, origin, code)
    settings: ClassSettings = object.__new__(model)
    settings.__setstate__(state)
    return settings


@cache
def _model(
    base: type[ClassSettings], origin: tuple[str, str], code: UsersCode
) -> type[ClassSettings]:
    return adopted(base, getattr(code.latest().roots[0], origin[1]), origin)


def _on_disk(path: Path, data: bytes) -> Path:
    """Returns a path to the file as the driver read it. A worker's may be absent, or edited."""
    return path if path.is_file() and path.read_bytes() == data else _copy(path, data)


@cache
def _copy(path: Path, data: bytes) -> Path:
    copied = temporary_folder() / path.name
    copied.write_bytes(data)
    return copied
