"""Compiling with Numba, through a disk cache that is never stale.

Numba's cache notices a change only in the file of the outermost function, and its index has no
lock, so two workers that compile different versions of one function can swap them. Here each
version is named after its source code, its argument types and the type of CPU, and so has cache
files of its own. Code from outside this package can rest on any file, and is never cached.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
_PACKAGE = __name__.partition(".")[0]
_UNCACHED: set[object] = set()
_CACHE_DIR = vars(numba.config)["CACHE_DIR"]

# A policy's loops turn only a few times, so unrolling those of unknown length costs more than it
# saves. LLVM has one such setting for the whole process.
llvmlite.binding.set_option("seedsweep", "--unroll-runtime=false")


def compilable(function: F) -> F:
    """Lets compiled code call a plain function. Called from Python, it stays plain.

    It may make no array. Counting references to arrays would cost more than most of these do.
    """
    return register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function)


def compilable_with_arrays(function: F) -> F:
    """Does the same for a function that makes arrays, or calls a NumPy function that may."""
    return register_jitable(_nrt=True, **_OPTIONS)(function)


def users_compilable(function: F) -> F:
    """Does the same for users' code. No loop over it is cached, since it can rest on any file."""
    _UNCACHED.add(function)
    return compilable_with_arrays(function)


def compiled(function: F) -> F:
    """Compiles a function, with the compilable ones that it calls, when it is first used.

    The first call fixes the types of the arguments. For a closure, what it closes over counts as
    source code too.
    """
    dispatcher = None

    def call(*arguments: Any) -> Any:
        nonlocal dispatcher
        dispatcher = dispatcher or _dispatcher(cast(FunctionType, function), arguments)
        return dispatcher(*arguments)

    return cast(F, call)


def _dispatcher(function: FunctionType, arguments: tuple[Any, ...]) -> Any:
    signature = tuple(numba.typeof(argument) for argument in arguments)
    closed = [cell.cell_contents for cell in function.__closure__ or ()]
    digest = hashlib.sha256(_package_source())
    digest.update(repr((signature, _cpu_type())).encode())
    is_cached = _UNCACHED.isdisjoint([function, *closed])
    for part in (function, *closed):
        if isinstance(part, FunctionType):
            digest.update(f"{part.__module__}.{part.__qualname__}".encode())
            is_cached &= part.__module__.startswith(f"{_PACKAGE}.")
        else:
            digest.update(repr(part).encode())
    renamed = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    renamed.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:16]}"
    # Without the interpreter's lock, a worker can answer the driver in the middle of a long loop.
    # Users' code around this call has settings of its own.
    with numba_setting("BOUNDSCHECK", None), numba_setting("CACHE_DIR", _CACHE_DIR):
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(renamed)
        if is_cached:
            with suppress(RuntimeError):  # neither the installation nor the home can be written
                dispatcher.enable_caching()
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher


@contextmanager
def numba_setting(name: str, value: object) -> Iterator[None]:
    """Changes one of Numba's settings for the length of the block."""
    before = getattr(numba.config, name)
    setattr(numba.config, name, value)
    try:
        yield
    finally:
        setattr(numba.config, name, before)


def _cpu_type() -> tuple[str, str]:
    """Returns its name and features. Machines of several types may share one home folder."""
    name = getattr(numba.config, "CPU_NAME", None) or llvmlite.binding.get_host_cpu_name()
    return name, llvmlite.binding.get_host_cpu_features().flatten()


@cache
def _package_source() -> bytes:
    return b"".join(file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py")))
