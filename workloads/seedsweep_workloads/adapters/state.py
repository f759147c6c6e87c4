"""All that some modules hold, in their globals, classes, defaults, closures and caches."""

import hashlib
import inspect
import io
import pickle
import random
from collections.abc import Collection, Iterator
from contextlib import suppress
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np

from seedsweep_workloads.numerics.seeding import AnyGenerator


class Snapshot(NamedTuple):
    """A snapshot, to compare with a later one."""

    digest: bytes | None  # None if there is no telling whether it has changed
    generators: list[AnyGenerator]  # they are seeded afresh, so the digest leaves them out
    size: int  # in bytes, roughly


def state_of(value: object, modules: Collection[str]) -> Snapshot:
    """Returns the state of a value and all that it reaches. Other modules count by identity."""
    reader = _Reader(sink := _Sink(), modules)
    try:
        reader.dump(value)
    except Exception:  # any object can refuse to be pickled, in any way
        return Snapshot(None, reader.generators, sink.size)
    return Snapshot(sink.hash.digest(), reader.generators, sink.size)


class _Sink:
    def __init__(self) -> None:
        self.hash, self.size = hashlib.sha256(), 0

    def write(self, data: Any) -> None:
        data = pickle.PickleBuffer(data).raw()  # an array may be in either order
        self.hash.update(data)
        self.size += len(data)


class _Reader(pickle.Pickler):
    """Pickles to compare, and never to load."""

    def __init__(self, sink: _Sink, modules: Collection[str]) -> None:
        super().__init__(sink, protocol=5)
        self._modules = modules
        self.generators: list[AnyGenerator] = []

    def reducer_override(self, value: Any) -> Any:
        if value is tuple or value is int:  # which the forms below are made with
            return NotImplemented
        if isinstance(value, np.random.RandomState):  # it holds a spare normal draw besides
            return tuple, (), [value._bit_generator]
        if isinstance(value, AnyGenerator) and not isinstance(value, random.SystemRandom):
            self.generators.append(value)
        elif (held := self._held(value)) is not None:
            return tuple, (), held
        elif not _is_code(value):
            try:
                if not isinstance(parts := value.__reduce_ex__(5), str):
                    return tuple, (), [*parts[1:3], *(list(items or ()) for items in parts[3:5])]
            except Exception:
                if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
                    raise
        return int, (id(value),)

    def _held(self, value: Any) -> list[Any] | None:
        if isinstance(value, ModuleType | type):
            module = value.__name__ if isinstance(value, ModuleType) else value.__module__
            if module not in self._modules:
                return None
            found = vars(value).items()
            return [
                (k, v) for k, v in found if not k.startswith("__") or isinstance(v, FunctionType)
            ]
        if isinstance(value, FunctionType) and value.__module__ in self._modules:
            return [value.__defaults__, value.__kwdefaults__, value.__closure__, vars(value)]
        if isinstance(value, CellType):
            with suppress(ValueError):  # it is empty
                return [value.cell_contents]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if inspect.ismethod(value) and type(value.__self__).__module__ in self._modules:
            return [value.__self__]
        if hasattr(type(value), "cache_info") and value.__module__ in self._modules:
            return [value.cache_info().currsize, value.__wrapped__]
        return None


def _is_code(value: object) -> bool:
    kinds = ModuleType | type | numba.core.dispatcher.Dispatcher
    return isinstance(value, kinds) or inspect.isroutine(value)
