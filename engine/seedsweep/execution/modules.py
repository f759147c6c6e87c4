"""Users' modules in a worker, as the driver read them, though their files be absent or edited."""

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


class Shipment(NamedTuple):
    modules: Mapping[str, tuple[str, bytes]]  # each one's path and text
    data: Mapping[str, bytes]  # by path
    search_path: Sequence[str]

    @classmethod
    def of(cls, sources: Sources, inputs: Iterable[str]) -> Self:
        """With those of the `inputs` that lie beside the code, for a node that lacks its folder."""
        modules = {name: (each.path, each.text) for name, each in sources.users_own().items()}
        folders = {Path(path).parent for path, _ in modules.values()}
        files = {Path(each) for each in inputs if not folders.isdisjoint(Path(each).parents)}
        data, room = {}, _MOST_DATA
        for size, file in sorted((file.stat().st_size, file) for file in files if file.is_file()):
            if (room := room - size) >= 0:
                data[str(file)] = file.read_bytes()
        return cls(modules, data, sources.search_path)


def install(
    modules: Mapping[str, tuple[str, bytes]], data: Mapping[str, bytes], search_path: Sequence[str]
) -> None:
    """Takes the parts of a `Shipment`."""
    sys.path += [folder for folder in search_path if folder not in sys.path]
    absent = {name: source for name, source in modules.items() if not Path(source[0]).exists()}
    if absent:
        mirror = temporary_folder()
        for path, content in (dict(absent.values()) | dict(data)).items():
            (copy := Path(f"{mirror}{path}")).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        modules = {**modules} | {n: (f"{mirror}{path}", text) for n, (path, text) in absent.items()}
    sys.meta_path.insert(0, _Finder(modules))


class _Finder:
    def __init__(self, modules: Mapping[str, tuple[str, bytes]]) -> None:
        self._modules = modules

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name in self._modules:
            file, text = self._modules[name]
            # An installed copy with the same text is better, as it has its data files beside it.
            usual = PathFinder.find_spec(name, path)
            installed = Path(usual.origin or "") if usual else Path()
            if "site-packages" in installed.parts and installed.read_bytes() == text:
                return usual
            return importlib.util.spec_from_file_location(
                name, file, loader=_Loader(name, file, text)
            )
        for sent, (file, _) in self._modules.items():
            if sent.startswith(f"{name}."):  # a package with no __init__.py
                depth = sent.count(".") - name.count(".") - (Path(file).stem != "__init__")
                spec = ModuleSpec(name, None, is_package=True)
                spec.submodule_search_locations = [str(Path(file).parents[depth])]
                return PathFinder.find_spec(name, path) or spec
        return None


class _Loader(SourceFileLoader):
    """Only the code differs from the usual, so a package still finds the files beside it."""

    def __init__(self, name: str, path: str, text: bytes) -> None:
        super().__init__(name, path)
        self._text = text

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)
