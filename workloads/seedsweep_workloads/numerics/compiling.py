"""Compiling with Numba, through a disk cache that is never stale.

Numba's cache notices a change only in the file of the outermost function, and its index has no
lock, so two workers that compile different versions of one function can swap them. Here each
version is named after its source code, its argument types and the type of CPU, and so has cache
files of its own. Code from outside this package can rest on any file, and is never cached.
"""

import hashlib
import linecache
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
from numba.core.errors import NumbaError
from numba.extending import overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
INLINED: Any = {"forceinline": True, "_nrt": False, **_OPTIONS}
_PACKAGE = __name__.partition(".")[0]
_UNCACHED: set[object] = set()
_CACHE_DIR = vars(numba.config)["CACHE_DIR"]

# A policy's loops turn only a few times, so unrolling those of unknown length costs more than it
# saves. LLVM has one such setting for the whole process.
llvmlite.binding.set_option("seedsweep", "--unroll-runtime=false")


def _source_versions() -> list[int]:
    return [file.stat().st_mtime_ns if file.exists() else 0 for file in _SOURCE_FILES]


# If a file is edited later, this process may hold either text of it, and then caches nothing.
_SOURCE_FILES = sorted(Path(__file__).parents[1].rglob("*.py"))
_VERSIONS_AT_IMPORT = _source_versions()
_SOURCE_DIGEST = hashlib.sha256(b"".join(file.read_bytes() for file in _SOURCE_FILES)).digest()


def compilable(function: F) -> F:
    """Lets compiled code call a plain function. Called from Python, it stays plain.

    It may make no array. Counting references to arrays would cost more than most of these do.
    """
    return register_jitable(**INLINED)(function)


def subroutine(function: F) -> F:
    """Does the same for a long function with several callers, which is then compiled only once."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def compilable_with_arrays(function: F) -> F:
    """Does the same for a function that makes arrays, or calls a NumPy function that may."""
    return register_jitable(_nrt=True, **_OPTIONS)(function)


def users_compilable(function: F) -> F:
    """Does the same for users' code. No loop over it is cached, since it can rest on any file."""
    _UNCACHED.add(function)
    return compilable_with_arrays(function)


def compiled(function: F) -> F:
    """Compiles a function, with the compilable ones that it calls, for each set of types it meets.

    For a closure, what it closes over counts as source code too.
    """
    # By the arguments' classes, since Numba would turn a float into an int to fit an earlier one.
    versions: dict[tuple[type, ...], list[Any]] = defaultdict(list)

    def call(*arguments: Any) -> Any:
        known = versions[tuple(map(type, arguments))]
        for _ in range(len(known)):
            try:
                return known[0](*arguments)
            except TypeError as error:
                if not str(error).startswith("No matching definition"):
                    raise
            known.append(known.pop(0))  # a miss is slow, so the one that fits stays first
        known.insert(0, _dispatcher(cast(FunctionType, function), arguments))
        return known[0](*arguments)

    return cast(F, call)


def always_compiled(function: F) -> F:
    """Marks a compilable function that should run compiled even when Python calls it."""
    from_python = compiled(function)
    overload(from_python, strict=False, jit_options=INLINED)(lambda *_: function)
    return from_python


def _dispatcher(function: FunctionType, arguments: tuple[Any, ...]) -> Any:
    signature = tuple(numba.typeof(argument) for argument in arguments)
    parts = [function, *(cell.cell_contents for cell in function.__closure__ or ())]
    names = [_name_of(part) for part in parts]
    digest = hashlib.sha256(_SOURCE_DIGEST + repr((signature, _cpu_type(), names)).encode())
    renamed = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    renamed.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:16]}"
    # Without the interpreter's lock, a worker can answer the driver in the middle of a long loop.
    # Users' code around this call has settings of its own.
    with numba_setting("BOUNDSCHECK", None), numba_setting("CACHE_DIR", _CACHE_DIR):
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(renamed)
        if all(map(_is_cacheable, parts)) and _source_versions() == _VERSIONS_AT_IMPORT:
            with suppress(RuntimeError):  # neither the installation nor the home can be written
                dispatcher.enable_caching()
        try:
            dispatcher.compile(signature)
        except (NumbaError, NotImplementedError) as error:
            raise TypeError(_explained(str(error))) from error
        dispatcher.disable_compile()
        return dispatcher


def _name_of(part: object) -> str:
    if isinstance(part, FunctionType):
        return f"{part.__module__}.{part.__qualname__}"
    return repr(part)


def _is_cacheable(part: object) -> bool:
    if not isinstance(part, FunctionType):
        return True
    return part not in _UNCACHED and part.__module__.startswith(f"{_PACKAGE}.")


def _explained(message: str) -> str:
    """Cuts Numba's hundreds of lines down to the innermost cause, and the line that has it."""
    message = re.sub(r"\x1b\[[0-9;]*m", "", message)
    cause = re.split(r"Failed in nopython mode pipeline.*\n", message)[-1]
    cause = " ".join(re.split(r'There are|During:|File "', cause)[0].split())
    places = re.findall(r'File "(.*?)", line (\d+)', message)
    where = ""
    for file, line in places:
        if "/numba/" not in file:
            where = f"\n{file}, line {line}: {linecache.getline(file, int(line)).strip()}"
            break
    return (
        "a function can't be compiled. It may make no array, as np.zeros and .max() do, assign to "
        "no field of a tuple, and call only @compilable functions. "
        f"Numba says: {cause[:200]}{where}"
    )


@contextmanager
def numba_setting(name: str, value: object) -> Iterator[None]:
    """Changes one of Numba's settings for the length of the block."""
    before = getattr(numba.config, name)
    setattr(numba.config, name, value)
    try:
        yield
    finally:
        setattr(numba.config, name, before)


def has_avx512() -> bool:
    """Returns whether the code is compiled for a CPU with 32 registers of 64 bytes."""
    return "+avx512f" in _cpu_type()[1]


def _cpu_type() -> tuple[str, str]:
    """Returns its name and features. Machines of several types may share one home folder."""
    name = getattr(numba.config, "CPU_NAME", None) or llvmlite.binding.get_host_cpu_name()
    features = vars(numba.config)["CPU_FEATURES"]
    if features is None:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    return name, features
