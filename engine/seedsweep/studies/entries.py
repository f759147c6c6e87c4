"""A study's world and policy entries: a kind, an optional name, parameters, and a grid of them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field

from seedsweep.core.documents import Place
from seedsweep.core.errors import Keys, nearest, unknown
from seedsweep.core.isolation.child import users_code
from seedsweep.core.settings import Name, Settings, Several, require_known_keys
from seedsweep.studies import registry
from seedsweep.studies.classes import is_path, load_class

S = TypeVar("S", bound=Settings)

_MAX_GRID = 1_000

Axes = dict[str, Annotated[Several[Any], Field(min_length=1)]]
"""The values to try for each of some parameters."""


class _CommonKeys(Settings):
    """The keys that every entry may have. Any others are its kind's parameters."""

    kind: str = Field(description="A registered name, or a class such as `mine.py:Greedy`.")
    name: Name | None = Field(default=None, description="Its label. By default, its kind.")
    grid: Axes = Field(
        default_factory=dict, description="Lists of values. Each combination becomes an entry."
    )
    tune: Axes = Field(
        default_factory=dict,
        description="Lists of values. The best combination is chosen on separate seeds.",
    )


@dataclass(frozen=True)
class Entry(Generic[S]):
    """One world or policy, at one point of its grid."""

    label: str
    kind: str
    parameters: S
    place: Place
    family: str = ""  # the label without its grid values
    point: dict[str, Any] = field(default_factory=dict)  # those values
    tune: Axes = field(default_factory=dict)  # the values to choose among
    candidates: Sequence["Entry[S]"] = ()  # for each point of `tune`; `parameters` has the first
    origin: str = ""  # the module and name of a class that the study gives by its path
    # These spare the driver a look at `parameters`, whose class it may never load.
    values: dict[str, Any] = field(default_factory=dict)  # as JSON
    limits: dict[str, set[Any]] = field(default_factory=dict)  # the ends of each tuned one's range

    def resolved(self) -> dict[str, Any]:
        """Returns the entry as a study file would have it, with every default written out."""
        values = {key: value for key, value in self.values.items() if key not in self.tune}
        tune = {"tune": self.tune} if self.tune else {}
        return {"kind": self.kind, "name": self.label, **values, **tune}


def long_form(written: Any) -> Any:
    """Returns an entry with a bare kind expanded: `ucb` is short for `{kind: ucb}`."""
    return {"kind": written} if isinstance(written, str) else written


def default_label(kind: str) -> str:
    """Returns the label of an entry that has no `name`."""
    return kind.rpartition(":")[2] if is_path(kind) else kind.lower()


def require_key(values: dict[Any, Any], key: str, place: Place) -> None:
    """Raises a UserError unless the key is there, and points at a likely misspelling of it.

    It is for a key that decides which other keys are valid, and so is needed before they are.
    """
    if key in values:
        return
    if typo := nearest(key, map(str, values)):
        raise place.at(typo).error(unknown("key", typo, [key]))
    raise place.error(f"the key {key!r} is missing.")


def read_entries(written: Any, group: str, place: Place) -> list[Entry[Any]]:
    """Returns an entry for each point of the grid of one world or policy, as a study writes it."""
    values = _as_mapping(written, group, place)
    fixed = {key: value for key, value in values.items() if key not in _CommonKeys.model_fields}
    common = place.validate(_CommonKeys, {key: values[key] for key in values if key not in fixed})
    model, kind, origin = _load_kind(common.kind, group, place)
    with place.locating_errors():
        require_known_keys(fixed, [*model.written_keys(), *_CommonKeys.model_fields])
    _check_axes(common, fixed, place)
    name = common.name or default_label(kind)

    def entry_at(point: dict[str, Any], written_at: dict[str, Keys]) -> Entry[Any]:
        here = replace(place, elsewhere=written_at)
        with users_code(f"the check of {name}'s parameters"):
            parameters = here.validate(model, fixed | point)
        return Entry(
            label=_label(name, point),
            kind=kind,
            parameters=parameters,
            place=here,
            family=name,
            point=point,
            origin=origin,
            # A default in a user's class can be anything at all, and their code supplies it again.
            values=parameters.model_dump(mode="json", exclude_unset=is_path(kind)),
        )

    entries = []
    for point, written_at in _points(common.grid, (*place.keys, "grid")):
        if not common.tune:
            entries.append(entry_at(point, written_at))
            continue
        candidates = [
            entry_at(point | tuned, written_at | tuned_at)
            for tuned, tuned_at in _points(common.tune, (*place.keys, "tune"))
        ]
        entry = replace(
            candidates[0],
            label=_label(name, point),
            point=point,
            tune=common.tune,
            candidates=candidates,
            limits={key: _limits(model, key) for key in common.tune},
        )
        entries.append(entry)
    return entries


def _as_mapping(written: Any, group: str, place: Place) -> dict[Any, Any]:
    """Returns an entry as a mapping that has a `kind`, or says how to write it as one."""
    values = long_form(written)
    if not isinstance(values, dict):
        raise place.error("write a kind here, or {kind: ..., parameter: value}.")
    if len(values) == 1 and not nearest("kind", map(str, values)):
        ((key, rest),) = values.items()
        fix = f"{key}:{rest}, with no space" if isinstance(rest, str) else f"{{kind: {key}, ...}}"
        if is_path(str(key)) or key in registry.kinds(group):
            raise place.error(f"write this as {fix}.")
    require_key(values, "kind", place)
    return values


def _load_kind(kind: str, group: str, place: Place) -> tuple[type[Settings], str, str]:
    """Returns a kind's class of settings, and the `kind` and `origin` of its entries."""
    if not is_path(kind):
        with place.locating_errors():
            return registry.load(group, kind.lower()), kind.lower(), ""
    with place.at("kind").locating_errors():
        found, absolute_kind = load_class(kind, place.at("kind").folder)
    with place.locating_errors():
        return registry.adopt(group, found), absolute_kind, f"{found.module}:{found.name}"


def _limits(model: type[Settings], name: str) -> set[Any]:
    """Returns the lowest and highest values that a parameter may take, where it has them."""
    rules = model.model_fields[name].metadata if name in model.model_fields else []
    return {getattr(rule, end, None) for rule in rules for end in ("ge", "le")}


def _points(axes: Axes, keys: Keys) -> Iterator[tuple[dict[str, Any], dict[str, Keys]]]:
    """Yields each combination of values, and the keys at which each value was written."""
    for indices in itertools.product(*(range(len(axis)) for axis in axes.values())):
        chosen = list(zip(axes, indices, strict=True))
        point = {key: axes[key][index] for key, index in chosen}
        written_at = {key: (*keys, key, index) for key, index in chosen}
        yield point, written_at


def _check_axes(common: _CommonKeys, fixed: dict[str, Any], place: Place) -> None:
    """Refuses too many points, a parameter that is given in two ways, and a repeated value."""
    points = math.prod(map(len, [*common.grid.values(), *common.tune.values()]))
    if points > _MAX_GRID:
        here = place.at("grid" if common.grid else "tune")
        raise here.error(f"this grid has {points:,} points, and the limit is {_MAX_GRID:,}.")
    given = dict.fromkeys(fixed, "fixed")
    for part, axes, role in ("grid", common.grid, "in the grid"), ("tune", common.tune, "tuned"):
        for key, axis in axes.items():
            if key in given:
                raise place.at(part, key).error(
                    f"{key!r} is both {given[key]} and {role}. Keep one."
                )
            given[key] = role
            for index, value in enumerate(axis):
                if value in axis[:index]:
                    raise place.at(part, key, index).error(f"the grid has {key} = {value!r} twice.")


def _label(name: str, point: dict[str, Any]) -> str:
    return f"{name}({spell_point(point)})" if point else name


def spell_point(point: dict[str, Any]) -> str:
    """Returns a grid point as labels show it, such as `alpha=0.1, ridge=1`."""
    return ", ".join(f"{key}={spell(value)}" for key, value in point.items())


def spell(value: Any) -> str:
    """Returns a value as a study file would have it."""
    if isinstance(value, list):
        return f"[{', '.join(map(spell, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
