"""The study file, read and checked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from seedsweep.core.cells import CPU
from seedsweep.core.documents import Document, Place
from seedsweep.core.errors import UserError, did_you_mean, listing, unknown
from seedsweep.core.files import texts_in
from seedsweep.core.kinds import Policy
from seedsweep.core.settings import Name, Settings, Several, Whole, require_known_keys
from seedsweep.core.streams import TUNING
from seedsweep.core.workloads import Workload, World
from seedsweep.studies import registry
from seedsweep.studies.classes import forget_classes, is_path
from seedsweep.studies.entries import Entry, read_entries, require_key
from seedsweep.studies.overrides import override
from seedsweep.studies.python_values import plain
from seedsweep.studies.shipped import shipped_studies

MAX_SEEDS = TUNING
MAX_PAIRS = 5_000


class Precision(Settings):
    """`seeds` is the pilot. More follow, until each difference is known to ± `half_width`."""

    metric: str | None = None
    half_width: float = Field(gt=0)
    max_seeds: Whole = Field(default=10_000, le=MAX_SEEDS)


class _Outline(Settings):
    """The keys that every study has. Any others belong to the world's workload."""

    world: Any
    policies: Several[Any] = Field(min_length=1)
    seeds: Whole = Field(default=30, ge=1, le=MAX_SEEDS)
    baseline: Name | None = None
    metric: str | None = None
    margin: Any = None
    precision: Precision | None = None
    tune_seeds: Whole = Field(default=10, ge=1, le=MAX_SEEDS)


class _Margin(Settings):
    margin: float = Field(gt=0)


@dataclass(frozen=True)
class Study:
    name: str
    worlds: Sequence[Entry[World]]
    policies: Sequence[Entry[Policy]]
    workload: Workload
    seeds: int
    baseline: str
    metric: str  # the primary one
    margins: dict[str, float]  # by metric: a difference this small doesn't matter
    precision: Precision | None
    tune_seeds: int
    written: dict[str, Any]  # as the file and the command line gave it
    folder: Path  # what its paths are relative to
    device: str = CPU  # for the cells that can run on it
    untried: frozenset[str] = frozenset()  # the families of policies that are spared their trial

    def resolved(self) -> dict[str, Any]:
        return {
            "worlds": [world.resolved() for world in self.worlds],
            "policies": [policy.resolved() for policy in self.policies],
            "seeds": self.seeds,
            "baseline": self.baseline,
            "metric": self.metric,
            "margin": self.margins,
            "precision": self.precision and self.precision.model_dump(),
            "tune_seeds": self.tune_seeds,
            **self.workload.model_dump(mode="json"),
        }


def load_study(
    source: str | Path | Mapping[str, Any],
    assignments: Sequence[str] = (),
    seeds: int | None = None,
) -> Study:
    return read_study(open_study(source, assignments, seeds))


def open_study(
    source: str | Path | Mapping[str, Any],
    assignments: Sequence[str] = (),
    seeds: int | None = None,
) -> Document:
    """A file or a shipped study, changed by the command line's `--set` and `--seeds`."""
    document = (
        Document(plain(source), "study") if isinstance(source, Mapping) else _open(str(source))
    )
    for assignment in [assignments] if isinstance(assignments, str) else assignments:
        override(document, assignment)
    if seeds is not None:
        override(document, f"seeds={seeds}", f"--seeds {seeds}")
    return document


def names_users_code(values: Mapping[str, Any]) -> bool:
    """By a kind, or by a world's parameter such as `id: mine:Shop-v0`. It imports nothing."""
    policies = values.get("policies")
    entries = [values.get("world"), *(policies if isinstance(policies, list) else [policies])]
    kinds = [str(each.get("kind") if isinstance(each, dict) else each) for each in entries]
    return any(is_path(kind) or kind.lower() in registry.plug_ins() for kind in kinds) or any(
        re.fullmatch(r"[\w.-]+:[\w./-]+", text) for text in texts_in(values.get("world"))
    )


def read_study(document: Document) -> Study:
    forget_classes()
    top, values = Place(document), document.values
    require_key(values, "world", top)
    worlds: list[Entry[World]] = read_entries(values["world"], registry.WORLDS, top.at("world"))
    if worlds[0].tune:
        raise top.at("world", "tune").error("only a policy can be tuned. A world takes 'grid'.")
    if not isinstance(worlds[0].parameters, World):
        raise top.at("world").error(f"{worlds[0].label} is not a world.")
    model = worlds[0].parameters.workload
    with top.blamed():
        require_known_keys(values, [*_Outline.model_fields, *model.model_fields])
    theirs = {key: value for key, value in values.items() if key not in _Outline.model_fields}
    outline = top.validate(_Outline, {key: values[key] for key in values if key not in theirs})
    workload = top.validate(model, theirs)

    policies = _read_policies(outline.policies, model.policy_group, len(worlds), top.at("policies"))
    baseline = outline.baseline or next(iter(policies))
    if baseline not in policies:
        if labels := [entry.label for entry in policies.values() if entry.family == baseline]:
            raise top.at("baseline").error(
                f"{baseline} has a grid. Name one of: {listing(labels)}."
            )
        raise top.at("baseline").error(unknown("baseline", baseline, policies))
    if outline.precision and any(metric.is_resampled for metric in workload.metrics):
        problem = "in this world the data limit the precision, and more seeds can't reach it."
        raise top.at("precision").error(problem)
    scores = [metric.name for metric in workload.metrics if metric.is_score]
    asked = outline.metric or (outline.precision and outline.precision.metric) or scores[0]
    metric = _score(
        asked, scores, top.at("metric") if outline.metric else top.at("precision", "metric")
    )
    return Study(
        Path(document.name).stem,
        worlds,
        list(policies.values()),
        workload,
        outline.seeds,
        baseline,
        metric,
        _read_margins(outline.margin, metric, scores, top.at("margin")),
        _read_precision(outline, metric, scores, len(policies), top.at("precision")),
        outline.tune_seeds,
        values,
        document.folder.absolute(),
    )


def _score(name: str, scores: list[str], place: Place) -> str:
    if str(name).lower() not in scores:
        raise place.error(unknown("metric", name, scores))
    return name.lower()


def _read_margins(written: Any, primary: str, scores: list[str], place: Place) -> dict[str, float]:
    """A single number is the primary metric's."""
    if not isinstance(written, dict):
        given = [] if written is None else [(primary, written, place)]
    else:
        given = [(name, value, place.at(name)) for name, value in written.items()]
    return {
        _score(name, scores, here): replace(here, elsewhere={"margin": here.keys})
        .validate(_Margin, {"margin": value})
        .margin
        for name, value, here in given
    }


def _read_precision(
    outline: _Outline, primary: str, scores: list[str], policies: int, place: Place
) -> Precision | None:
    if not (precision := outline.precision):
        return None
    if policies < 2:
        raise place.error("precision is about differences from the baseline. Add another policy.")
    if outline.seeds < 2:
        raise place.error("precision estimates the spread from the first 'seeds'. Use 2 or more.")
    if precision.max_seeds < outline.seeds:
        problem = (
            f"max_seeds is {precision.max_seeds:,}, but the study starts with {outline.seeds:,}."
        )
        raise place.at("max_seeds").error(problem)
    metric = _score(precision.metric or primary, scores, place.at("metric"))
    return precision.model_copy(update={"metric": metric})


def _open(source: str) -> Document:
    shipped = shipped_studies()
    if Path(source).is_file():
        return Document.read(Path(source))
    if source in shipped:
        # The user's data is not where the study is installed.
        return replace(Document.read(shipped[source]), folder=Path())
    beside = [str(file) for file in Path(source).parent.glob("*.y*ml")]
    hint = did_you_mean(source, [*beside, *shipped]) or f" Shipped studies: {listing(shipped)}."
    raise UserError(f"there is no study file or shipped study called {source!r}.{hint}")


def _read_policies(
    written: list[Any], group: str, worlds: int, place: Place
) -> dict[str, Entry[Policy]]:
    policies: dict[str, Entry[Policy]] = {}
    for index, item in enumerate(written):
        for entry in read_entries(item, group, place.at(index)):
            if entry.label in policies:
                raise entry.place.error(
                    f"two policies are labelled {entry.label!r}. Give one of them another 'name'."
                )
            policies[entry.label] = entry
        if worlds * sum(len(entry.candidates) or 1 for entry in policies.values()) > MAX_PAIRS:
            raise place.error(f"the grids make more than {MAX_PAIRS:,} pairs of world and policy.")
    return policies
