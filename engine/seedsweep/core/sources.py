"""The code that a world or policy rests on, found by following its import statements."""

import ast
import hashlib
import importlib.util
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import PackageNotFoundError, distribution, packages_distributions, version
from pathlib import Path
from typing import NamedTuple

from seedsweep.core.essential_code import computes_results, essential_code
from seedsweep.core.files import file_digest, texts_in
from seedsweep.core.packages import is_ours, our_folders, our_packages

# Of the engine, only these decide a number. The rest reads settings, and runs and stores replicas.
_ENGINE_CODE = "seedsweep.core.streams", "seedsweep.core.isolation.hashing"
_PLUMBING = {"pydantic", "pydantic_core", "ruamel", "threadpoolctl"}  # compute nothing
_IMPORTS_BY_NAME = re.compile(r"\b(import_module|__import__)$")
_DEVICE_BUILD = re.compile(r"\+(cpu|cu\d+|rocm[\d.]+)$")


class Source(NamedTuple):
    """A module's file, as it was read."""

    path: str
    text: bytes

    @property
    def is_python(self) -> bool:
        """Whether it is source code, and no compiled extension."""
        return self.path.endswith(".py")


class _Module(NamedTuple):
    source: Source
    digest: bytes  # of its `essential_code`
    imports: set[str]


class Sources:
    """Reads each file once, so that its fingerprint and what workers run are of the same text."""

    def __init__(self) -> None:
        self._modules: dict[str, _Module | None] = {}
        self._libraries: set[str] = set()
        self._found: dict[tuple[str, ...], dict[str, str]] = {}
        self.search_path = [str(Path(folder).absolute()) for folder in sys.path]

    @staticmethod
    def named_in(values: object) -> list[str]:
        """Returns the user's modules that texts such as `tools.rates:decay` name, at any depth."""
        found = []
        for text in texts_in(values):
            parts = text.partition(":")[0].split(".")
            is_foreign = not (is_ours(parts[0]) or parts[0] in sys.stdlib_module_names)
            if is_foreign and all(map(str.isidentifier, parts)):
                with suppress(ValueError):  # which a module without a spec raises
                    if _find(parts[0]) and not _is_installed(parts[0]):
                        names = (".".join(parts[:depth]) for depth in range(1, len(parts) + 1))
                        found += [name for name in names if _read(name)]
        return found

    def facts(self, *roots: str) -> dict[str, str]:
        """Returns a digest of each package that the modules reach, or a library's version."""
        if roots not in self._found:
            self._found[roots] = self._facts(roots)
        return self._found[roots]

    def _facts(self, roots: tuple[str, ...]) -> dict[str, str]:
        followed = {*our_packages(), *map(_top, roots)}
        digests: dict[str, bytes] = defaultdict(bytes)
        libraries: set[str] = set()
        for name in sorted(self._reach(roots, followed)):
            top = _top(name)
            if top not in followed and _is_installed(top):
                libraries.update(_distributions().get(top, ()))
            elif module := self._modules[name]:
                digests["seedsweep" if is_ours(top) else top] += module.digest
        self._libraries |= libraries
        code = {f"the code of {name}": _digest([digest]) for name, digest in digests.items()}
        return code | _versions(libraries)

    def users_own(self) -> dict[str, Source]:
        """Returns the user's modules that were reached, which workers must be sent."""
        found = ((name, module.source) for name, module in self._modules.items() if module)
        return {name: source for name, source in found if source.is_python and not is_ours(name)}

    def pure_python(self) -> frozenset[str]:
        """Returns the user's modules that can be imported anew: none with a compiled part."""
        found = {name: module for name, module in self._modules.items() if module}
        compiled = {_top(name) for name, module in found.items() if not module.source.is_python}
        names = {name for name in found if not is_ours(name) and _top(name) not in compiled}
        return frozenset(
            name.rsplit(".", up)[0] for name in names for up in range(name.count(".") + 1)
        )

    @property
    def libraries(self) -> list[str]:
        """The installed libraries that were reached."""
        return sorted(self._libraries)

    def _reach(self, roots: Iterable[str], followed: set[str]) -> set[str]:
        reached, waiting = set(), list(roots)
        while waiting:
            name = waiting.pop()
            top = _top(name)
            if top == "seedsweep" and name not in _ENGINE_CODE:
                waiting += [each for each in _ENGINE_CODE if each not in reached]
                continue
            if not name or name in reached or top in _PLUMBING or top in sys.stdlib_module_names:
                continue
            if name == "pyarrow":  # it only carries rows. Its parsers, such as pyarrow.csv, count
                continue
            reached.add(name)
            if top in followed or not _is_installed(top):
                if name not in self._modules:
                    self._modules[name] = _read(name)
                module = self._modules[name]
                waiting += [name.rpartition(".")[0], *(module.imports if module else ())]
        return reached


def installation(libraries: Iterable[str]) -> dict[str, str]:
    """Returns the versions that must be the same in the driver and in a worker."""
    files = (file for folder in our_folders() for file in sorted(folder.rglob("*.py")))
    code = f"{version('seedsweep')} ({_digest(file.read_bytes() for file in files)})"
    return {"seedsweep": code} | _versions(libraries)


def _read(name: str) -> _Module | None:
    """Returns None for a name that is no file, such as that of an imported function."""
    if not ((spec := _find(name)) and spec.origin and spec.has_location):
        return None
    if not spec.origin.endswith(".py"):
        digest = file_digest(Path(spec.origin)) if Path(spec.origin).is_file() else ""
        return _Module(Source(spec.origin, b""), digest.encode(), set())
    source = Source(spec.origin, Path(spec.origin).read_bytes())
    return _analyse(source, spec.parent or "", is_ours(name))


@cache
def _analyse(source: Source, package: str, is_built_in: bool) -> _Module:
    try:
        tree = essential_code(source.text, is_built_in)
    except SyntaxError:  # whoever imports it is told
        return _Module(source, hashlib.sha256(source.text).digest(), set())
    if is_built_in and not computes_results(tree):
        return _Module(source, b"", set())
    digest = hashlib.sha256(ast.unparse(tree).encode()).digest()
    return _Module(source, digest, set(_imports(tree, package)))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and _IMPORTS_BY_NAME.search(ast.unparse(node.func)):
            names = (each.value for each in node.args[:1] if isinstance(each, ast.Constant))
            with suppress(ImportError):
                yield from (importlib.util.resolve_name(str(name), package) for name in names)


def _find(name: str) -> ModuleSpec | None:
    """Finds a module without importing its parents, as `importlib.util.find_spec` would."""
    parent, _, own = name.rpartition(".")
    if not parent:
        return None if name == "__main__" else importlib.util.find_spec(name)
    folders = (spec := _find(parent)) and spec.submodule_search_locations
    # By its full name, a package with no __init__.py would look for its parent among the imported.
    if spec := PathFinder.find_spec(own, list(folders or ())):
        spec.name = name
    return spec


def _is_installed(top: str) -> bool:
    """Whether it is a library. An editable one isn't: its version says nothing of its code."""
    if not (spec := _find(top)):
        return False
    path = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _versions(libraries: Iterable[str]) -> dict[str, str]:
    return {library: _version(library) for library in sorted(libraries)}


@cache
def _version(library: str) -> str:
    try:
        found = distribution(library)
    except PackageNotFoundError:
        return "none"
    if _DEVICE_BUILD.search(found.version):  # a cluster's nodes may mix these
        return _DEVICE_BUILD.sub("", found.version)
    if not found.read_text("direct_url.json"):
        return found.version
    # Installed from a folder or a repository, its code can change while its version doesn't.
    code = (file for file in found.files or () if file.suffix in (".py", ".so") and file.hash)
    hashes = sorted(f"{file} {file.hash and file.hash.value}".encode() for file in code)
    return f"{found.version} ({_digest(hashes)})"


_distributions = cache(packages_distributions)


def _top(name: str) -> str:
    return name.partition(".")[0]


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]
