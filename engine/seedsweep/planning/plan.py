"""From a study to its cells, what decides their results, and what they will cost."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from seedsweep import units
from seedsweep.devices import CPU, is_gpu_simulated
from seedsweep.errors import UserError
from seedsweep.interface import Cell, Estimate, Experiment, Policy, World
from seedsweep.planning.facts import Facts, file_facts, fingerprint, settings_facts
from seedsweep.planning.sources import Sources
from seedsweep.studies.classes import require_one_meaning
from seedsweep.studies.entries import Entry
from seedsweep.studies.study import Study

MAX_REPLICA_MEMORY = 2e9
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
    experiments = prepare(study)
    pairings = [
        Pairing(world, features, policy)
        for world in study.worlds
        for features in experiments[world.label].features
        for policy in study.policies
    ]
    return plan_cells(study, experiments, Sources(), range(study.seeds), pairings)


def prepare(study: Study) -> dict[str, Experiment]:
    experiments = {}
    for world in study.worlds:
        with world.place.blamed():
            experiments[world.label] = study.workload.prepare(world.parameters)
            experiments[world.label].check(range(study.seeds))
            if study.precision and experiments[world.label].about.has_groups:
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
    pairings: Iterable[Pairing],
) -> Plan:
    """Refuses a cell that wouldn't fit in memory."""
    estimates, facts, origins = {}, {}, {}
    world_modules = {world.label: world.parameters.modules() for world in study.worlds}
    for pairing in pairings:
        world, features, policy = pairing
        experiment = experiments[world.label]
        cell = Cell(world.label, features, policy.label, policy.parameters)
        more = experiment.gpu_modules(cell) if study.device != CPU else ()
        cell = replace(cell, device=study.device if more else CPU)
        device = f"simulated {cell.device}" if more and is_gpu_simulated() else cell.device
        known = (
            settings_facts("world", world)
            | file_facts(experiment.about.inputs | policy.parameters.inputs())
            | {"features": features, "device": device, **experiment.facts}
            | settings_facts("policy", policy)
            | sources.facts(*world_modules[world.label], *policy.parameters.modules(), *more)
        )
        cell = replace(
            cell, fingerprint=fingerprint(known), logs_steps=study.workload.log == "steps"
        )
        origins[cell] = pairing
        with policy.place.blamed():
            estimates[cell], facts[cell] = experiment.estimate(cell), known
        if (memory := estimates[cell].memory) > MAX_REPLICA_MEMORY:
            raise policy.place.error(
                f"one replica of {cell} needs {units.size(memory)} of memory, "
                f"and the limit is {units.size(MAX_REPLICA_MEMORY)}. {experiment.remedy}"
            )
    require_one_meaning(sources.users_own())
    return Plan(study, experiments, sources, seeds, estimates, facts, origins)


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
