"""Users' modules, sent to workers as the driver read them, even if their files change later."""

import importlib.util
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import NamedTuple, Self

from seedsweep.core.sources import Sources
from seedsweep.core.temporary import temporary_folder

_MOST_DATA = 100_000_000  # bytes

Modules = Mapping[str, tuple[str, bytes]]
"""Each module's path and text, by its name."""


class CodeBundle(NamedTuple):
    """The user's modules, the data files beside them, and the driver's import path."""

    modules: Modules
    data: Mapping[str, bytes]  # by path
    search_path: Sequence[str]

    @classmethod
    def of(cls, sources: Sources, inputs: Iterable[str]) -> Self:
        """Bundles the code with any `inputs` that lie beside it, for a node that lacks its folder.

        The smallest files go first, for as long as there is room.
        """
        modules = {name: (each.path, each.text) for name, each in sources.users_own().items()}
        folders = {Path(path).parent for path, _ in modules.values()}
        files = {Path(each) for each in inputs if not folders.isdisjoint(Path(each).parents)}
        data = {}
        room = _MOST_DATA
        for size, file in sorted((file.stat().st_size, file) for file in files if file.is_file()):
            room -= size
            if room >= 0:
                data[str(file)] = file.read_bytes()
        return cls(modules, data, sources.search_path)

    def install(self) -> None:
        """Makes this process import the bundled modules in place of any on its disk."""
        sys.path += [folder for folder in self.search_path if folder not in sys.path]
        modules = dict(self.modules)
        absent = {
            name: (path, text) for name, (path, text) in modules.items() if not Path(path).exists()
        }
        if absent:  # write them out with their data, laid out as they are on the driver
            mirror = temporary_folder()
            for path, content in (dict(absent.values()) | dict(self.data)).items():
                copy = Path(f"{mirror}{path}")
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
            modules |= {name: (f"{mirror}{path}", text) for name, (path, text) in absent.items()}
        sys.meta_path.insert(0, _Finder(modules))


class _Finder:
    """An import hook for the bundled modules, and for packages of them with no __init__.py."""

    def __init__(self, modules: Modules) -> None:
        self._modules = modules

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        """Returns how to import the module if it is bundled, or None to leave it to Python."""
        if name in self._modules:
            file, text = self._modules[name]
            # An installed copy with the same text is better, as it has its data files beside it.
            usual = PathFinder.find_spec(name, path)
            installed = Path(usual.origin or "") if usual else Path()
            if "site-packages" in installed.parts and installed.read_bytes() == text:
                return usual
            loader = _Loader(name, file, text)
            return importlib.util.spec_from_file_location(name, file, loader=loader)
        for bundled, (file, _) in self._modules.items():
            if bundled.startswith(f"{name}."):  # a package with no __init__.py
                depth = bundled.count(".") - name.count(".")
                if Path(file).stem != "__init__":
                    depth -= 1
                spec = ModuleSpec(name, None, is_package=True)
                spec.submodule_search_locations = [str(Path(file).parents[depth])]
                return PathFinder.find_spec(name, path) or spec
        return None


class _Loader(SourceFileLoader):
    """Runs the bundled text under the module's usual path, so a package still finds its files."""

    def __init__(self, name: str, path: str, text: bytes) -> None:
        super().__init__(name, path)
        self._text = text

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)
