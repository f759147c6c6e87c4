"""A described world's settings, and what it prepares once for a study."""

import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, cast

from pydantic import BeforeValidator, Field, PlainSerializer

from seedsweep.interface import (
    About,
    InputFile,
    Name,
    Reference,
    Several,
    UserError,
    count,
    read_settings,
    unknown,
)
from seedsweep_workloads.numerics.variables import Variable
from seedsweep_workloads.online.features import FeatureSet
from seedsweep_workloads.online.workload import Built, require_rounds
from seedsweep_workloads.online.worlds.one_step import OneStepWorld
from seedsweep_workloads.online.worlds.routes.description import Description
from seedsweep_workloads.online.worlds.routes.environment import CEILING_ROUNDS, RoutesEnvironment
from seedsweep_workloads.online.worlds.routes.pictures import pictures
from seedsweep_workloads.online.worlds.routes.population import Population

_NOISE = 0.05


@cache
def _shipped_descriptions() -> dict[str, Path]:
    folder = Path(str(files("seedsweep_configs")), "worlds")
    return {f"worlds/{file.stem}": file for file in folder.glob("*.yaml")}


def _shipped(value: object) -> object:
    return _shipped_descriptions().get(value, value) if isinstance(value, str) else value


def _portable(path: Path) -> str:
    """Names a shipped file by its short name, so that a manifest outlives the installation."""
    return next((name for name, file in _shipped_descriptions().items() if file == path), str(path))


_Description = Annotated[InputFile, BeforeValidator(_shipped), PlainSerializer(_portable)]


class Described(OneStepWorld):
    """Users, conditions, arms and fuzzy rules, from a YAML file of your own."""

    description: _Description = Field(
        description="A YAML file of arms, users, conditions and rules, or a shipped one's name."
    )
    feedback: Literal["click", "score"] = Field(
        default="click", description="`click` pays 0 or 1, and `score` pays the preference itself."
    )
    truth: Literal["fuzzy", "fitted"] = Field(
        default="fuzzy",
        description="The preferences of the fuzzy rules, or a linear model `fitted` to them.",
    )
    noise: float = Field(
        default=_NOISE,
        ge=0,
        description="With `truth: fitted`, the standard deviation of the noise.",
    )
    hide: Several[Name] = Field(
        default=[],
        description="Attributes or conditions that act on the user, but that no policy sees.",
    )

    def build(self, feature_sets: Sequence[FeatureSet], rounds: int | None) -> Built:
        rounds = require_rounds(rounds)
        if self.noise != _NOISE and self.truth != "fitted":
            raise UserError("noise applies only with 'truth: fitted'.", "noise")
        population, text = _read(self.description)
        about = About(inputs={_portable(self.description): hashlib.sha256(text).hexdigest()})
        about.details["description"] = population.description.model_dump(mode="json")
        about.pictures += pictures(population.description)
        about.notes.append(
            f"{count(len(population.description.segments), 'segment')} and "
            f"{count(population.rules.verdicts.size, 'rule')}; {self.truth} truth, "
            f"{self.feedback} feedback" + "".join(f", {name} hidden" for name in self.hide)
        )

        shared = RoutesEnvironment(population, self._visible(population), self.feedback == "click")
        environments: dict[FeatureSet, RoutesEnvironment] = dict.fromkeys(feature_sets, shared)
        known = "the segments' means and the rules"
        if self.truth == "fitted":
            environments = {
                name: shared.with_fitted_truth(name, self.noise) for name in feature_sets
            }
            known = "the fitted model"
            about.details["fitted"] = {
                name: each.model.fit.models for name, each in environments.items() if each.model
            }
            if len(feature_sets) > 1:
                about.comparable_features = False
                about.caveats.append(
                    "The truth is fitted anew for each feature set, so the columns are different "
                    "worlds. Compare policies within a column only."
                )

        ceilings = {each: each.ceiling(rounds) for each in set(environments.values())}
        meaning = f"it knows {known}. Estimated on {CEILING_ROUNDS:,} rounds."
        values = {str(name): ceilings[each] for name, each in environments.items()}
        about.references.append(Reference("ceiling", meaning, values))
        return Built(environments, rounds, about)

    def _visible(self, population: Population) -> list[Variable]:
        names = [*population.description.attributes, *population.description.conditions]
        for index, name in enumerate(self.hide):
            if name not in names:
                raise UserError(unknown("attribute or condition", name, names), "hide", index)
        return [variable for variable in population.variables if variable.name not in self.hide]


class Routes(Described):
    """Travellers choose a mode of transport, swayed by weather and traffic."""

    description: _Description = Field(
        default=cast(Path, "worlds/routes"),
        validate_default=True,
        description="A YAML file, or a shipped one's name, to use in place of the routes.",
    )


def _read(path: Path) -> tuple[Population, bytes]:
    """Returns a description's population, and the text that it was made from."""
    try:
        with read_settings(path, Description) as (description, text):
            return Population(description), text
    except UserError as error:
        raise UserError(f"in {error}", "description") from None
