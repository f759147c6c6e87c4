"""What `seedsweep list` shows: everything that a study can name, or one kind in full."""

import inspect
import json
from collections.abc import Iterable, Iterator

from pydantic.fields import FieldInfo
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from seedsweep.core.errors import UserError, unknown
from seedsweep.core.settings import Settings
from seedsweep.core.workloads import World
from seedsweep.studies import registry
from seedsweep.studies.shipped import shipped_files


def catalogue() -> Iterator[RenderableType]:
    """Yields the shipped files, then each group's kinds with their defaults, for Rich to print."""
    yield from _section("Shipped files", _shipped_file_rows())
    for group in _groups():
        yield from _section(_title(group), _kind_rows(group))
    yield Text("To read about one world or policy and each of its settings: seedsweep list KIND")


def describe_kind(name: str) -> Iterator[RenderableType]:
    """Yields the docstring and settings of each kind that has this name, in any letter case."""
    kinds = [(group, kind) for group in _groups() for kind in registry.kinds(group)]
    matches = [(group, kind) for group, kind in kinds if kind.casefold() == name.casefold()]
    if not matches:
        raise UserError(unknown("kind", name, sorted({kind for _, kind in kinds})))
    for group, kind in matches:
        model = registry.load(group, kind)
        yield Text(f"{_title(group)}: {kind}", "bold")
        yield _indented(Text(inspect.getdoc(model) or ""))
        if model.model_fields:
            yield _indented(_settings_table(model, "setting"))
        else:
            yield _indented(Text("It has no settings."))
        if issubclass(model, World):
            yield _indented(Text("A study of this world also takes these keys, beside `world`:"))
            yield _indented(_settings_table(model.workload, "key"))


def _groups() -> list[str]:
    """Returns the entry-point groups of the worlds, and of the policies that they can run."""
    worlds = [registry.load(registry.WORLDS, kind) for kind in registry.kinds(registry.WORLDS)]
    policy_groups = dict.fromkeys(world.workload.policy_group for world in worlds)
    return [registry.WORLDS, *policy_groups]


def _title(group: str) -> str:
    """Returns a group's heading: "My policies" for `seedsweep.my_policies`."""
    return group.rpartition(".")[2].replace("_", " ").capitalize()


def _shipped_file_rows() -> Iterator[tuple[str, Text]]:
    for name, file in shipped_files().items():
        comment = _first_line(file.read_text(encoding="utf-8"))
        yield name, Text(comment.removeprefix("# "))


def _kind_rows(group: str) -> Iterator[tuple[str, Text]]:
    for kind in registry.kinds(group):
        model = registry.load(group, kind)
        text = Text(_first_line(inspect.getdoc(model) or ""))
        settings = [
            key if field.is_required() else f"{key}={_default(field)}"
            for key, field in _fields(model).items()
        ]
        if settings:
            text.append("\n" + "  ".join(settings), "dim")
        yield kind, text


def _settings_table(model: type[Settings], heading: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(heading, no_wrap=True)
    table.add_column("default", overflow="fold")
    table.add_column("meaning")
    for key, field in _fields(model).items():
        default = "required" if field.is_required() else _default(field)
        table.add_row(Text(key), Text(default), Text(field.description or ""))
    return table


def _fields(model: type[Settings]) -> dict[str, FieldInfo]:
    """Returns the model's fields, by their keys in a study file."""
    return {key: model.model_fields[name] for key, name in model.written_keys().items()}


def _default(field: FieldInfo) -> str:
    """Returns an optional field's default, as a study file would have it."""
    if field.default_factory_takes_validated_data:
        return "(varies)"  # with the other settings
    value = field.get_default(call_default_factory=True)
    text = json.dumps(value, separators=(",", ":"), default=str)
    return text.strip('"') or text  # only an empty string needs its quotes


def _first_line(text: str) -> str:
    return text.partition("\n")[0]


def _section(title: str, rows: Iterable[tuple[str, Text]]) -> Iterator[RenderableType]:
    table = Table.grid(padding=(0, 2))
    for name, text in rows:
        table.add_row(Text(name), text)
    yield Text(title, "bold")
    yield _indented(table)


def _indented(content: RenderableType) -> Padding:
    """Returns the content, indented and with a blank line below."""
    return Padding(content, (0, 0, 1, 2), expand=False)
