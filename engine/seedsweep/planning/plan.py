"""From a study to its cells, what decides their results, and what they will cost."""

import secrets
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from seedsweep.core import units
from seedsweep.core.cells import CPU, Cell
from seedsweep.core.errors import UserError
from seedsweep.core.isolation.child import users_code
from seedsweep.core.kinds import Policy
from seedsweep.core.packages import is_ours
from seedsweep.core.shards import Estimate
from seedsweep.core.sources import Sources
from seedsweep.core.streams import TUNING
from seedsweep.core.workloads import Experiment, World
from seedsweep.planning.facts import Facts, file_facts, fingerprint, settings_facts
from seedsweep.studies import registry
from seedsweep.studies.classes import require_one_meaning
from seedsweep.studies.entries import Entry
from seedsweep.studies.study import Study

_IDLE_WORKER_MEMORY = 400e6


class CellSpec(NamedTuple):
    """What a cell is made from."""

    world: Entry[World]
    features: str
    policy: Entry[Policy]


@dataclass(frozen=True)
class Plan:
    study: Study
    experiments: Mapping[str, Experiment]  # by the world's label
    sources: Sources
    seeds: range
    estimates: Mapping[Cell, Estimate]  # every cell, in the order of the study
    facts: Mapping[Cell, Facts]
    specs: Mapping[Cell, CellSpec]
    inputs: Mapping[Cell, Mapping[str, str]]  # the SHA-256 of each file that it rests on
    tuning: "Plan | None" = None  # a study of its own, in which each candidate is a policy
    candidates: "Plan | None" = None  # the same cells, as they would be in this study

    @property
    def replicas(self) -> int:
        return len(self.estimates) * len(self.seeds)

    @property
    def seconds(self) -> float:
        return sum(estimate.seconds for estimate in self.estimates.values()) * len(self.seeds)

    @property
    def disk(self) -> float:
        return sum(estimate.disk for estimate in self.estimates.values()) * len(self.seeds)

    def worker_memory(self, device: str = CPU) -> float:
        """The host's memory that a worker for that device needs."""
        each = (e.memory * e.stack for cell, e in self.estimates.items() if cell.device == device)
        return _IDLE_WORKER_MEMORY + max(each, default=0)


def make_plan(study: Study) -> Plan:
    """A policy that is to be tuned has its first candidate's parameters for now."""
    sources = Sources()
    experiments = prepare(study, sources)
    specs = [
        CellSpec(world, features, policy)
        for world in study.worlds
        for features in experiments[world.label].features
        for policy in study.policies
    ]
    plan = plan_cells(study, experiments, sources, range(study.seeds), specs)
    specs = [each._replace(policy=other) for each in specs for other in each.policy.candidates]
    if not specs:
        return plan
    seeds = range(TUNING, TUNING + study.tune_seeds)
    for world in study.worlds:
        with world.place.blamed():
            experiments[world.label].check(seeds)
    return replace(
        plan,
        tuning=plan_cells(_tuning_study(study), experiments, sources, seeds, specs),
        candidates=plan_cells(study, experiments, sources, plan.seeds, specs),
    )


def _tuning_study(study: Study) -> Study:
    candidates = [each for policy in study.policies for each in policy.candidates]
    return replace(
        study,
        policies=candidates,
        workload=study.workload.model_copy(update={"log": "curves"}),
        seeds=study.tune_seeds,
        baseline=candidates[0].label,
        precision=None,
    )


def prepare(study: Study, sources: Sources) -> dict[str, Experiment]:
    experiments = {}
    for world in study.worlds:
        step = f"the first look at the world {world.label}"
        with world.place.blamed():
            with users_code(step):
                modules = world.parameters.modules()
            sources.facts(*modules)  # read before the code runs, not after
            with nullcontext() if all(map(is_ours, modules)) else users_code(step):
                experiment = experiments[world.label] = study.workload.prepare(world.parameters)
            experiment.check(range(study.seeds))
            if study.precision and experiment.about.has_groups:
                raise UserError(
                    "every seed tests the same users, so they limit the precision, and more seeds "
                    "can't reach it. Remove 'precision'."
                )
    return experiments


def plan_cells(
    study: Study,
    experiments: Mapping[str, Experiment],
    sources: Sources,
    seeds: range,
    specs: Iterable[CellSpec],
) -> Plan:
    """Refuses a cell that wouldn't fit in memory."""
    estimates, facts, origins, inputs = {}, {}, {}, {}
    world_modules = {world.label: world.parameters.modules() for world in study.worlds}
    world_inputs = {world.label: world.parameters.inputs() for world in study.worlds}
    backend = None if study.device == CPU else registry.device(study.device)
    for spec in specs:
        world, features, policy = spec
        experiment = experiments[world.label]
        cell = Cell(world.label, features, policy.label, policy.parameters)
        modules = [*world_modules[world.label], *policy.parameters.modules()]
        device, estimate = CPU, experiment.estimate
        if backend and (kernels := backend.modules(experiment, cell)):
            cell, modules = replace(cell, device=study.device), [*modules, *kernels]
            device, estimate = backend.label, partial(backend.estimate, experiment)
        code = sources.facts(*modules)
        files = experiment.about.inputs | world_inputs[world.label]
        if policy.family in study.untried:  # its files are unknown, so no result is reused
            code = code | {"the trial": f"cut short ({secrets.token_hex(4)})"}
        else:
            with policy.place.blamed(), users_code(f"the trial of {cell}", policy.family):
                files |= experiment.inputs(cell)
        known = (
            settings_facts("world", world)
            | file_facts(files)
            | {"features": features, "device": device, **experiment.facts}
            | settings_facts("policy", policy)
            | code
        )
        cell = replace(
            cell, fingerprint=fingerprint(known), logs_steps=study.workload.log == "steps"
        )
        origins[cell], inputs[cell] = spec, files
        with policy.place.blamed(), users_code(f"the estimate of {cell}"):
            estimates[cell], facts[cell] = estimate(cell), known
        # A device runs one cell at a time, and a user's code that hangs must block no other.
        if cell.device != CPU or not all(map(is_ours, policy.parameters.modules())):
            estimates[cell] = estimates[cell]._replace(alone=True)
        if (memory := estimates[cell].memory) > experiment.memory_limit:
            raise policy.place.error(
                f"one replica of {cell} needs {units.size(memory)} of memory, "
                f"and the limit is {units.size(experiment.memory_limit)}. {experiment.memory_advice}"
            )
    require_one_meaning(sources.users_own())
    return Plan(study, experiments, sources, seeds, estimates, facts, origins, inputs)
