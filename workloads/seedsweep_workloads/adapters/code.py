"""Users' modules, as each replica meets them: just imported, with nothing left by another.

A world and a policy each have a private import of their modules. It serves one replica after
another for as long as none changes anything in it, and is otherwise made again.
"""

import gc
import sys
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Self

from seedsweep.interface import PREPARATION, Sources, UserError, failure_of, temporary_folder
from seedsweep_workloads.adapters.opened import mentioned_files, watching
from seedsweep_workloads.adapters.quiet import muted, same_handlers
from seedsweep_workloads.adapters.state import state_of
from seedsweep_workloads.numerics.compiling import numba_setting
from seedsweep_workloads.numerics.seeding import (
    number_for,
    reseed,
    seed_compiled_code,
    seed_globals,
    seeded_globals,
)

_ONLY_ONCE = (
    "this code changes its classes or modules as it runs, so each replica needs a fresh import of "
    "it, and a second import fails: {}. Keep that state on `self`, or let that line run twice."
)
_LARGE = 1_000_000  # bytes
_SHARED = ("gymnasium", "numba", "numpy", "torch")  # their types pass between that code and this
_IMPORTS_KEPT = 16

_imports: dict["UsersCode", "PrivateImport"] = {}
_last_imported: dict[str, ModuleType] = {}


@dataclass(frozen=True)
class UsersCode:
    """What a world or a policy needs of the user's. It is found once, and sent to the workers."""

    role: str
    roots: tuple[str, ...]
    named: tuple[str, ...]  # by its parameters. They may be no code of its, so are never imported
    modules: frozenset[str]
    mentioned: tuple[Path, ...]  # data files that its text names
    uses_torch: bool
    uses_numba: bool
    token: str  # tells this reading of the files from an earlier study's

    @classmethod
    def of(
        cls, role: str, roots: Sequence[str], named: Sequence[str], is_compiled: bool = False
    ) -> Self:
        """Finds the code by following the imports of the `roots`."""
        facts = (sources := Sources()).facts(*roots, *named)
        modules = frozenset(m for m in sources.pure_python() if m.partition(".")[0] not in _SHARED)
        mentioned = tuple(mentioned_files(sources.users_own().values(), "polars" in facts))
        return cls(
            role,
            tuple(roots),
            tuple(named),
            modules,
            mentioned,
            uses_torch="torch" in facts,
            uses_numba=is_compiled or "numba" in facts,
            token=uuid.uuid4().hex,
        )

    def latest(self) -> "PrivateImport":
        """Returns the import that is in use, and makes the first."""
        # It is taken out and put back, so that the one that was used longest ago comes first.
        if self in _imports:
            _imports[self] = _imports.pop(self)
        else:
            _imports[self] = PrivateImport(self, may_share=True)
        if len(_imports) > _IMPORTS_KEPT:
            del _imports[next(iter(_imports))]
        return _imports[self]

    def unchanged(self) -> "PrivateImport":
        """Returns an import for a replica that starts: a new one, if an earlier one changed it."""
        if self.latest().starts and self.latest().has_changed():
            was_large = self.latest().size > _LARGE
            _imports[self] = PrivateImport(self, may_share=False)
            if was_large:
                gc.collect()  # a module refers to itself, so many could pile up before their turn
        self.latest().start()
        return self.latest()


class PrivateImport:
    """One import of a user's modules, which is in `sys.modules` only while it is running."""

    def __init__(self, code: UsersCode, may_share: bool) -> None:
        """Code that can run only once in a process `may_share` the import that was made before."""
        self.starts, self._code = 0, code
        self._modules: dict[str, ModuleType] = {}
        self._state = state_of(None, ())
        self._folder = Path.cwd()  # the code may change it, but only for itself
        if code.uses_torch:  # now, since the code may import it too late for it to be seeded
            import_module("torch")
        earlier = {
            name: module
            for name in code.modules
            if (module := sys.modules.get(name, _last_imported.get(name)))
        }
        with (
            watching() as self.opened,
            self.running(PREPARATION, 0, "import"),
            muted(),  # the study's own import has said it all
            warnings.catch_warnings(action="ignore"),
            same_handlers() if earlier else nullcontext(),
        ):
            try:
                self.roots = [import_module(name) for name in code.roots]
            except Exception as error:
                if not may_share:
                    raise UserError(_ONLY_ONCE.format(failure_of(error)), "kind") from None
                sys.modules.update(earlier)
                self.roots = [import_module(name) for name in code.roots]
        self.opened.read.update(code.mentioned)
        self._first_folder = self._folder
        _last_imported.update(self._modules)
        self._state = state_of(list(self._modules.values()), code.modules)

    @property
    def size(self) -> int:
        """The bytes that its modules hold, roughly."""
        return self._state.size

    def start(self) -> None:
        """Notes that a replica starts, and undoes any change of working folder."""
        self.starts, self._folder = self.starts + 1, self._first_folder

    def has_changed(self) -> bool:
        """Whether anything in its modules may differ from when they were imported."""
        now = state_of(list(self._modules.values()), self._code.modules)
        return now.digest is None or now != self._state

    @contextmanager
    def running(self, seed: int, block: int, purpose: str = "") -> Iterator[None]:
        """Surrounds any call into this code: seeded, and with its compiled indices checked."""
        purpose = purpose or self._code.role
        cache_folder = _cache_folder(self._code.token) if self._code.uses_numba else ""
        with (
            chdir(self._folder),
            self._in_place(),
            seeded_globals(seed, purpose, block),
            numba_setting("BOUNDSCHECK", True),
            # Numba's usual cache would miss an edit to a function that is called from another file.
            numba_setting("CACHE_DIR", cache_folder),
        ):
            own = "compiled code" if purpose == "policy" else f"compiled {purpose}"
            self._seed_own(number_for(seed, own, block))
            yield

    def seed(self, number: int) -> None:
        """Seeds every generator that the code can reach, while it is running."""
        seed_globals(number)
        self._seed_own(number ^ 0x33333333)

    def _seed_own(self, number: int) -> None:
        for place, generator in enumerate(self._state.generators):
            reseed(generator, number, place)
        if self._code.uses_numba:
            seed_compiled_code(number)

    @contextmanager
    def _in_place(self) -> Iterator[None]:
        names = sorted(self._code.modules)
        others = {name: sys.modules.pop(name) for name in names if name in sys.modules}
        sys.modules.update(self._modules)
        writes_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            yield
        finally:
            self._folder = Path.cwd()
            self._modules = {name: sys.modules.pop(name) for name in names if name in sys.modules}
            sys.modules.update(others)
            sys.dont_write_bytecode = writes_none


@cache
def _cache_folder(token: str) -> str:
    return str(temporary_folder())
