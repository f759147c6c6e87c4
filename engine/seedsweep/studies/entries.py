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

MAX_GRID = 1_000


Axes = dict[str, Annotated[Several[Any], Field(min_length=1)]]


class _Heading(Settings):
    kind: str
    name: Name | None = None
    grid: Axes = Field(default_factory=dict)
    tune: Axes = Field(default_factory=dict)


@dataclass(frozen=True)
class Entry(Generic[S]):
    """One world or policy, at one point of its grid."""

    label: str
    kind: str
    parameters: S
    place: Place
    family: str = ""  # the label without its grid values
    point: dict[str, Any] = field(default_factory=dict)  # those values
    tune: Axes = field(default_factory=dict)
    candidates: Sequence["Entry[S]"] = ()  # for each point of `tune`; `parameters` has the first
    origin: str = ""  # the module and name of a class that the study gives by its path
    # These spare the driver a look at `parameters`, whose class it may never load.
    values: dict[str, Any] = field(default_factory=dict)  # as JSON
    limits: dict[str, set[Any]] = field(default_factory=dict)  # the ends of each tuned one's range

    def resolved(self) -> dict[str, Any]:
        """The entry as a study file would have it with every default written out."""
        values = {key: value for key, value in self.values.items() if key not in self.tune}
        tune = {"tune": self.tune} if self.tune else {}
        return {"kind": self.kind, "name": self.label, **values, **tune}


def long_form(written: Any) -> Any:
    """`ucb` is short for `{kind: ucb}`."""
    return {"kind": written} if isinstance(written, str) else written


def default_label(kind: str) -> str:
    return kind.rpartition(":")[2] if is_path(kind) else kind.lower()


def require_key(values: dict[Any, Any], key: str, place: Place) -> None:
    """For a key that decides which other keys are valid, and so is needed before they are."""
    if key in values:
        return
    if typo := nearest(key, map(str, values)):
        raise place.at(typo).error(unknown("key", typo, [key]))
    raise place.error(f"the key {key!r} is missing.")


def read_entries(written: Any, group: str, place: Place) -> list[Entry[Any]]:
    values = long_form(written)
    if not isinstance(values, dict):
        raise place.error("write a kind here, or {kind: ..., parameter: value}.")
    if len(values) == 1 and not nearest("kind", map(str, values)):
        ((key, rest),) = values.items()
        fix = f"{key}:{rest}, with no space" if isinstance(rest, str) else f"{{kind: {key}, ...}}"
        if is_path(str(key)) or key in registry.kinds(group):
            raise place.error(f"write this as {fix}.")
    require_key(values, "kind", place)
    fixed = {key: value for key, value in values.items() if key not in _Heading.model_fields}
    heading = place.validate(_Heading, {key: values[key] for key in values if key not in fixed})
    origin = ""
    if is_path(heading.kind):
        with place.at("kind").blamed():
            named, kind = load_class(heading.kind, place.at("kind").folder)
        origin = f"{named.module}:{named.name}"
    with place.blamed():
        if is_path(heading.kind):
            model = registry.adopt(group, named)
        else:
            model = registry.load(group, kind := heading.kind.lower())
        require_known_keys(fixed, [*model.written_keys(), *_Heading.model_fields])
    _check_axes(heading, fixed, place)
    name = heading.name or default_label(kind)

    def entry(point: dict[str, Any], elsewhere: dict[str, Keys]) -> Entry[Any]:
        here = replace(place, elsewhere=elsewhere)
        with users_code(f"the check of {name}'s parameters"):
            parameters = here.validate(model, fixed | point)
        # A default in a user's class can be anything at all, and their code supplies it again.
        dumped = parameters.model_dump(mode="json", exclude_unset=is_path(kind))
        return Entry(
            _label(name, point), kind, parameters, here, name, point, origin=origin, values=dumped
        )

    entries, limits = [], {name: _limits(model, name) for name in heading.tune}
    for point, at in _points(heading.grid, (*place.keys, "grid")):
        tuned = _points(heading.tune, (*place.keys, "tune"))
        first, *_ = candidates = [entry(point | values, at | where) for values, where in tuned]
        if heading.tune:
            first = replace(first, label=_label(name, point), point=point)
            first = replace(first, tune=heading.tune, candidates=candidates, limits=limits)
        entries.append(first)
    return entries


def _limits(model: type[Settings], name: str) -> set[Any]:
    rules = model.model_fields[name].metadata if name in model.model_fields else []
    return {getattr(rule, end, None) for rule in rules for end in ("ge", "le")}


def _points(axes: Axes, keys: Keys) -> Iterator[tuple[dict[str, Any], dict[str, Keys]]]:
    """Each combination of values, and where each was written."""
    for indices in itertools.product(*(range(len(axis)) for axis in axes.values())):
        chosen = list(zip(axes, indices, strict=True))
        yield {key: axes[key][i] for key, i in chosen}, {key: (*keys, key, i) for key, i in chosen}


def _check_axes(heading: _Heading, fixed: dict[str, Any], place: Place) -> None:
    if (points := math.prod(map(len, [*heading.grid.values(), *heading.tune.values()]))) > MAX_GRID:
        here = place.at("grid" if heading.grid else "tune")
        raise here.error(f"this grid has {points:,} points, and the limit is {MAX_GRID:,}.")
    given = dict.fromkeys(fixed, "fixed")
    for part, axes, role in ("grid", heading.grid, "in the grid"), ("tune", heading.tune, "tuned"):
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
    return ", ".join(f"{key}={spell(value)}" for key, value in point.items())


def spell(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(spell, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
