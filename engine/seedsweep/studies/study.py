"""The study file, read and checked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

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
_MAX_PAIRS = 5_000


class Precision(Settings):
    """Asks for more seeds, until each difference is known to ± `half_width`.

    The study's own `seeds` are the pilot, from which the number is worked out.
    """

    metric: str | None = Field(
        default=None, description="The metric to be precise about. By default, the primary one."
    )
    half_width: float = Field(
        gt=0, description="Half the width to reach, for each difference from the baseline."
    )
    max_seeds: Whole = Field(default=10_000, le=MAX_SEEDS, description="The most seeds to run.")


class _CommonKeys(Settings):
    """The keys that every study has. Any others belong to the world's workload."""

    world: Any = Field(description="The world that the policies are tried in.")
    policies: Several[Any] = Field(min_length=1, description="The policies to compare.")
    seeds: Whole = Field(
        default=30, ge=1, le=MAX_SEEDS, description="How many seeds to run, counted from 0."
    )
    baseline: Name | None = Field(
        default=None, description="The label of the policy to compare with. By default, the first."
    )
    metric: str | None = Field(
        default=None, description="The primary metric, which names the best and judges tuning."
    )
    margin: Any = Field(
        default=None, description="A difference too small to matter: one number, or one by metric."
    )
    precision: Precision | None = Field(
        default=None, description="Adds seeds until the differences are known closely enough."
    )
    tune_seeds: Whole = Field(
        default=10, ge=1, le=MAX_SEEDS, description="How many seeds each candidate is tuned on."
    )


class _Margin(Settings):
    margin: float = Field(gt=0, description="A difference too small to matter.")


@dataclass(frozen=True)
class Study:
    """A checked study, with its grids expanded and its defaults filled in."""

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
    # The families of policies that get no trial run, which would find the files that they read.
    untried: frozenset[str] = frozenset()

    @property
    def logs_steps(self) -> bool:
        """Whether every decision is stored."""
        return self.workload.log == "steps"

    def without_steps(self) -> Self:
        """Returns the same study with no log of every decision."""
        return replace(self, workload=self.workload.model_copy(update={"log": "curves"}))

    def resolved(self) -> dict[str, Any]:
        """Returns the study as JSON values, with grids expanded and defaults written out."""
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
    """Opens and checks a study. Any user's code that it names is imported in this process."""
    return read_study(open_study(source, assignments, seeds))


def open_study(
    source: str | Path | Mapping[str, Any],
    assignments: Sequence[str] = (),
    seeds: int | None = None,
) -> Document:
    """Returns a study's unchecked values, changed by the command line's `--set` and `--seeds`."""
    if isinstance(source, Mapping):
        document = Document(plain(source), "study")
    else:
        document = _open_file(str(source))
    if isinstance(assignments, str):
        assignments = [assignments]
    for assignment in assignments:
        override(document, assignment)
    if seeds is not None:
        override(document, f"seeds={seeds}", f"--seeds {seeds}")
    return document


def names_users_code(values: Mapping[str, Any]) -> bool:
    """Returns whether a study's values name any code that isn't seedsweep's. It imports nothing.

    A kind can name some, and so can a world's parameter of the form `module:name`.
    """
    world = values.get("world")
    policies = values.get("policies")
    if not isinstance(policies, list):
        policies = [policies]
    for entry in world, *policies:
        kind = str(entry.get("kind") if isinstance(entry, dict) else entry)
        if is_path(kind) or kind.lower() in registry.plug_ins():
            return True
    return any(re.fullmatch(r"[\w.-]+:[\w./-]+", text) for text in texts_in(world))


def read_study(document: Document) -> Study:
    """Checks a study's values and imports its kinds. A UserError names the line of a mistake."""
    forget_classes()
    top = Place(document)
    worlds = _read_worlds(top)
    common, workload = _read_keys(worlds[0].parameters.workload, top)
    policies = _read_policies(
        common.policies, workload.policy_group, len(worlds), top.at("policies")
    )
    baseline = _read_baseline(common.baseline, policies, top.at("baseline"))
    if common.precision and any(metric.is_resampled for metric in workload.metrics):
        problem = "in this world the data limit the precision, and more seeds can't reach it."
        raise top.at("precision").error(problem)
    scores = [metric.name for metric in workload.metrics if metric.is_score]
    metric = _read_primary_metric(common, scores, top)
    return Study(
        name=Path(document.name).stem,
        worlds=worlds,
        policies=list(policies.values()),
        workload=workload,
        seeds=common.seeds,
        baseline=baseline,
        metric=metric,
        margins=_read_margins(common.margin, metric, scores, top.at("margin")),
        precision=_read_precision(common, metric, scores, len(policies), top.at("precision")),
        tune_seeds=common.tune_seeds,
        written=document.values,
        folder=document.folder.absolute(),
    )


def _read_worlds(top: Place) -> list[Entry[World]]:
    values = top.document.values
    require_key(values, "world", top)
    worlds: list[Entry[World]] = read_entries(values["world"], registry.WORLDS, top.at("world"))
    if worlds[0].tune:
        raise top.at("world", "tune").error("only a policy can be tuned. A world takes 'grid'.")
    if not isinstance(worlds[0].parameters, World):
        raise top.at("world").error(f"{worlds[0].label} is not a world.")
    return worlds


def _read_keys(model: type[Workload], top: Place) -> tuple[_CommonKeys, Workload]:
    """Returns the study's top-level keys, split into the engine's and the workload's."""
    values = top.document.values
    with top.locating_errors():
        require_known_keys(values, [*_CommonKeys.model_fields, *model.model_fields])
    common = {key: value for key, value in values.items() if key in _CommonKeys.model_fields}
    others = {key: value for key, value in values.items() if key not in common}
    return top.validate(_CommonKeys, common), top.validate(model, others)


def _read_baseline(label: str | None, policies: Mapping[str, Entry[Policy]], place: Place) -> str:
    if not label:
        return next(iter(policies))
    if label in policies:
        return label
    if labels := [entry.label for entry in policies.values() if entry.family == label]:
        raise place.error(f"{label} has a grid. Name one of: {listing(labels)}.")
    raise place.error(unknown("baseline", label, policies))


def _read_primary_metric(common: _CommonKeys, scores: list[str], top: Place) -> str:
    if common.metric:
        return _score(common.metric, scores, top.at("metric"))
    if common.precision and common.precision.metric:
        return _score(common.precision.metric, scores, top.at("precision", "metric"))
    return scores[0]


def _score(name: str, scores: list[str], place: Place) -> str:
    """Returns the name in lower case, or raises unless policies are compared on that metric."""
    if str(name).lower() not in scores:
        raise place.error(unknown("metric", name, scores))
    return name.lower()


def _read_margins(written: Any, primary: str, scores: list[str], place: Place) -> dict[str, float]:
    """Returns the margin of each metric that has one. A single number is the primary metric's."""
    if written is None:
        return {}
    if not isinstance(written, dict):
        return {primary: _read_margin(written, place)}
    return {
        _score(name, scores, place.at(name)): _read_margin(value, place.at(name))
        for name, value in written.items()
    }


def _read_margin(value: Any, place: Place) -> float:
    here = replace(place, elsewhere={"margin": place.keys})
    return here.validate(_Margin, {"margin": value}).margin


def _read_precision(
    common: _CommonKeys, primary: str, scores: list[str], policies: int, place: Place
) -> Precision | None:
    if not (precision := common.precision):
        return None
    if policies < 2:
        raise place.error("precision is about differences from the baseline. Add another policy.")
    if common.seeds < 2:
        raise place.error("precision estimates the spread from the first 'seeds'. Use 2 or more.")
    if precision.max_seeds < common.seeds:
        raise place.at("max_seeds").error(
            f"max_seeds is {precision.max_seeds:,}, but the study starts with {common.seeds:,}."
        )
    metric = _score(precision.metric or primary, scores, place.at("metric"))
    return precision.model_copy(update={"metric": metric})


def _open_file(source: str) -> Document:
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
        variants = sum(len(entry.candidates) or 1 for entry in policies.values())
        if worlds * variants > _MAX_PAIRS:
            raise place.error(f"the grids make more than {_MAX_PAIRS:,} pairs of world and policy.")
    return policies
