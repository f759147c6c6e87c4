"""From a study to its cells, what decides their results, and what they will cost."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from seedsweep import units
from seedsweep.devices import CPU, is_gpu_simulated
from seedsweep.errors import UserError
from seedsweep.hashing import call_with_fixed_hashes
from seedsweep.interface import Cell, Estimate, Experiment, Policy, Workload, World
from seedsweep.planning.facts import Facts, file_facts, fingerprint, settings_facts
from seedsweep.planning.sources import Sources
from seedsweep.studies.classes import require_one_meaning
from seedsweep.studies.entries import Entry
from seedsweep.studies.study import Study

_IDLE_WORKER_MEMORY = 400e6


class Pairing(NamedTuple):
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
    pairings: Mapping[Cell, Pairing]
    inputs: Mapping[Cell, Mapping[str, str]]  # the SHA-256 of each file that it rests on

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
    pairings = [
        Pairing(world, features, policy)
        for world in study.worlds
        for features in experiments[world.label].features
        for policy in study.policies
    ]
    return plan_cells(study, experiments, sources, range(study.seeds), pairings)


def prepare(study: Study, sources: Sources) -> dict[str, Experiment]:
    for world in study.worlds:
        with world.place.blamed():
            sources.facts(*world.parameters.modules())  # read before the code runs, not after
    arguments = study.workload, [world.parameters for world in study.worlds]
    runs_users_code = bool(sources.users_own())
    outcomes = (
        call_with_fixed_hashes(_prepared, *arguments) if runs_users_code else _prepared(*arguments)
    )
    experiments = {}
    for world, outcome in zip(study.worlds, outcomes, strict=False):
        with world.place.blamed():
            if isinstance(outcome, UserError):
                raise outcome
            experiments[world.label] = outcome
            outcome.check(range(study.seeds))
            if study.precision and outcome.about.has_groups:
                raise UserError(
                    "every seed tests the same users, so they limit the precision, and more seeds "
                    "can't reach it. Remove 'precision'."
                )
    return experiments


def _prepared(workload: Workload, worlds: list[World]) -> list[Experiment | UserError]:
    """As far as the first that is at fault."""
    outcomes: list[Experiment | UserError] = []
    try:
        for world in worlds:
            outcomes.append(workload.prepare(world))
    except UserError as error:
        outcomes.append(error)
    return outcomes


def plan_cells(
    study: Study,
    experiments: Mapping[str, Experiment],
    sources: Sources,
    seeds: range,
    pairings: Iterable[Pairing],
) -> Plan:
    """Refuses a cell that wouldn't fit in memory."""
    estimates, facts, origins, inputs = {}, {}, {}, {}
    world_modules = {world.label: world.parameters.modules() for world in study.worlds}
    world_inputs = {world.label: world.parameters.inputs() for world in study.worlds}
    for pairing in pairings:
        world, features, policy = pairing
        experiment = experiments[world.label]
        cell = Cell(world.label, features, policy.label, policy.parameters)
        more = experiment.gpu_modules(cell) if study.device != CPU else ()
        cell = replace(cell, device=study.device if more else CPU)
        device = f"simulated {cell.device}" if more and is_gpu_simulated() else cell.device
        code = sources.facts(*world_modules[world.label], *policy.parameters.modules(), *more)
        with policy.place.blamed():
            files = experiment.about.inputs | world_inputs[world.label] | experiment.inputs(cell)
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
        origins[cell], inputs[cell] = pairing, files
        with policy.place.blamed():
            estimates[cell], facts[cell] = experiment.estimate(cell), known
        if (memory := estimates[cell].memory) > experiment.most_memory:
            raise policy.place.error(
                f"one replica of {cell} needs {units.size(memory)} of memory, "
                f"and the limit is {units.size(experiment.most_memory)}. {experiment.remedy}"
            )
    require_one_meaning(sources.users_own())
    return Plan(study, experiments, sources, seeds, estimates, facts, origins, inputs)


def require_memory(plan: Plan, workers: int) -> None:
    """Refuses more workers than this machine's memory can hold at once."""
    cell, _ = max(plan.estimates.items(), key=lambda item: item[1].memory * item[1].stack)
    each, machine = plan.worker_memory(), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if workers * each > machine:
        raise UserError(
            f"{units.count(workers, 'worker')} would need {units.size(workers * each)} of memory "
            f"for {cell}, and this machine has {units.size(machine)}. "
            f"Use --workers {max(1, int(machine // each))}."
        )
