"""What `seedsweep list` shows: everything that a study can name."""

import inspect
import json
from collections.abc import Iterable, Iterator
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from seedsweep.core.settings import Settings
from seedsweep.studies import registry
from seedsweep.studies.shipped import shipped_files


def catalogue() -> Iterator[RenderableType]:
    worlds = _load(registry.WORLDS)
    yield from _section("Shipped files", _files())
    yield from _section("Worlds", _kinds(worlds))
    for group in dict.fromkeys(world.workload.policy_group for world in worlds.values()):
        title = group.rpartition(".")[2].replace("_", " ").capitalize()
        yield from _section(title, _kinds(_load(group)))


def _load(group: str) -> dict[str, Any]:
    return {kind: registry.load(group, kind) for kind in registry.kinds(group)}


def _files() -> Iterator[tuple[str, Text]]:
    for name, file in shipped_files().items():
        first_line = file.read_text(encoding="utf-8").partition("\n")[0]
        yield name, Text(first_line.removeprefix("# "))


def _kinds(models: dict[str, type[Settings]]) -> Iterator[tuple[str, Text]]:
    for kind, model in models.items():
        text = Text((inspect.getdoc(model) or "").partition("\n")[0])
        parameters = [
            name if field.is_required() else f"{name}={_shown(field.get_default())}"
            for name, field in model.model_fields.items()
        ]
        yield kind, text.append(f"\n{'  '.join(parameters)}" if parameters else "", "dim")


def _shown(default: object) -> str:
    return json.dumps(default, separators=(",", ":"), default=str).strip('"')


def _section(title: str, rows: Iterable[tuple[str, Text]]) -> Iterator[RenderableType]:
    table = Table.grid(padding=(0, 2))
    for name, text in rows:
        table.add_row(Text(name), text)
    yield Text(title, "bold")
    yield Padding(table, (0, 0, 1, 2), expand=False)
