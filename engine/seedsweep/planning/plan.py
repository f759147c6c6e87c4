"""From a study to its cells, what decides their results, and what they will cost."""

import secrets
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from seedsweep.core import units
from seedsweep.core.cells import CPU, AnyCell, Cell
from seedsweep.core.errors import UserError
from seedsweep.core.isolation.child import users_code
from seedsweep.core.kinds import Policy
from seedsweep.core.packages import is_ours
from seedsweep.core.shards import Estimate
from seedsweep.core.sources import Sources
from seedsweep.core.streams import TUNING
from seedsweep.core.workloads import Experiment, World
from seedsweep.planning.fingerprints import (
    Provenance,
    files_provenance,
    fingerprint,
    settings_provenance,
)
from seedsweep.studies import registry
from seedsweep.studies.classes import require_distinct_modules
from seedsweep.studies.entries import Entry
from seedsweep.studies.study import Study

_IDLE_WORKER_MEMORY = 400e6


class CellSpec(NamedTuple):
    """What a cell is made from."""

    world: Entry[World]
    features: str
    policy: Entry[Policy]


class PlannedCell(NamedTuple):
    """One cell, with all that a plan knows of it."""

    cell: Cell
    spec: CellSpec
    estimate: Estimate
    provenance: Provenance
    inputs: Mapping[str, str]


@dataclass(frozen=True)
class Plan:
    """A study that is ready to run: its prepared worlds, its seeds, and its cells or row slices."""

    study: Study
    experiments: Mapping[str, Experiment]  # by the world's label
    sources: Sources
    seeds: range
    # These three have every cell or slice, in the order of the study.
    estimates: Mapping[AnyCell, Estimate] = field(default_factory=dict)
    provenance: Mapping[AnyCell, Provenance] = field(default_factory=dict)
    inputs: Mapping[AnyCell, Mapping[str, str]] = field(default_factory=dict)  # files' SHA-256
    specs: Mapping[Cell, CellSpec] = field(default_factory=dict)  # a slice has none
    tuning: "Plan | None" = None  # a study of its own, in which each candidate is a policy
    candidates: "Plan | None" = None  # the same cells, with this study's seeds and log

    @property
    def replicas(self) -> int:
        """The number of cells times the number of seeds."""
        return len(self.estimates) * len(self.seeds)

    @property
    def noun(self) -> str:
        """What messages call one of its replicas."""
        return "replica" if self.specs else "slice"

    @property
    def possible_seeds(self) -> range:
        """Its seeds, and all that the study's `precision` may add to them."""
        return range(self.study.precision.max_seeds) if self.study.precision else self.seeds

    @property
    def seconds(self) -> float:
        """The estimated time of all its replicas, on one worker."""
        return sum(estimate.seconds for estimate in self.estimates.values()) * len(self.seeds)

    @property
    def disk(self) -> float:
        """The estimated bytes of all its files."""
        return sum(estimate.disk for estimate in self.estimates.values()) * len(self.seeds)

    def worker_memory(self, device: str = CPU) -> float:
        """Returns the bytes of the host's memory that a worker for that device needs."""
        needs = (
            estimate.memory * estimate.stack
            for cell, estimate in self.estimates.items()
            if cell.device == device
        )
        return _IDLE_WORKER_MEMORY + max(needs, default=0)

    def planned_cells(self) -> list[PlannedCell]:
        """Returns its cells, each with all that the plan knows of it."""
        return [
            PlannedCell(cell, spec, self.estimates[cell], self.provenance[cell], self.inputs[cell])
            for cell, spec in self.specs.items()
        ]

    def with_cells(self, cells: list[PlannedCell]) -> "Plan":
        """Returns the same plan with these cells in place of its own."""
        return replace(
            self,
            estimates={each.cell: each.estimate for each in cells},
            provenance={each.cell: each.provenance for each in cells},
            inputs={each.cell: each.inputs for each in cells},
            specs={each.cell: each.spec for each in cells},
        )


def make_plan(study: Study) -> Plan:
    """Plans a study's cells, and the tuning that comes before them, if there is any.

    A policy that is to be tuned has its first candidate's parameters for now.
    """
    sources = Sources()
    experiments = prepare_worlds(study, sources)
    specs = [
        CellSpec(world, features, policy)
        for world in study.worlds
        for features in experiments[world.label].features
        for policy in study.policies
    ]
    plan = plan_cells(study, experiments, sources, range(study.seeds), specs)
    candidate_specs = [
        CellSpec(spec.world, spec.features, candidate)
        for spec in specs
        for candidate in spec.policy.candidates
    ]
    if not candidate_specs:
        return plan
    tuning_seeds = range(TUNING, TUNING + study.tune_seeds)
    for world in study.worlds:
        with world.place.locating_errors():
            experiments[world.label].check(tuning_seeds)
    candidates = plan_cells(study, experiments, sources, plan.seeds, candidate_specs)
    return replace(plan, tuning=_tuning_plan(candidates, tuning_seeds), candidates=candidates)


def prepare_worlds(study: Study, sources: Sources) -> dict[str, Experiment]:
    """Returns each world's experiment by its label, once its inputs are read and checked."""
    experiments = {}
    for world in study.worlds:
        step = f"the first look at the world {world.label}"
        with world.place.locating_errors():
            with users_code(step):
                modules = world.parameters.modules()
            sources.facts(*modules)  # read before the code runs, not after
            with nullcontext() if all(map(is_ours, modules)) else users_code(step):
                experiment = study.workload.prepare(world.parameters)
            experiment.check(range(study.seeds))
            if study.precision and experiment.about.has_groups:
                raise UserError(
                    "every seed tests the same users, so they limit the precision, and more seeds "
                    "can't reach it. Remove 'precision'."
                )
        experiments[world.label] = experiment
    return experiments


def plan_cells(
    study: Study,
    experiments: Mapping[str, Experiment],
    sources: Sources,
    seeds: range,
    specs: Iterable[CellSpec],
) -> Plan:
    """Returns a plan of these cells, or raises a UserError if one wouldn't fit in memory."""
    planner = _CellPlanner(study, experiments, sources)
    cells = [planner.plan(spec) for spec in specs]
    require_distinct_modules(sources.users_own())
    return Plan(study, experiments, sources, seeds).with_cells(cells)


class _CellPlanner:
    """Gives a study's cells their devices, fingerprints and estimates."""

    def __init__(
        self, study: Study, experiments: Mapping[str, Experiment], sources: Sources
    ) -> None:
        self._study = study
        self._experiments = experiments
        self._sources = sources
        self._world_modules = {world.label: world.parameters.modules() for world in study.worlds}
        self._world_inputs = {world.label: world.parameters.inputs() for world in study.worlds}
        self._backend = None if study.device == CPU else registry.device(study.device)

    def plan(self, spec: CellSpec) -> PlannedCell:
        """Plans one cell. That may take a trial run of its policy."""
        world, features, policy = spec
        experiment = self._experiments[world.label]
        cell = Cell(world.label, features, policy.label, policy.parameters)
        modules = [*self._world_modules[world.label], *policy.parameters.modules()]
        device_label = CPU
        if self._backend and (kernels := self._backend.modules(experiment, cell)):
            cell = replace(cell, device=self._study.device)
            modules += kernels
            device_label = self._backend.label
        code = self._sources.facts(*modules)
        inputs = experiment.about.inputs | self._world_inputs[world.label]
        if policy.family in self._study.untried:  # its files are unknown, so no result is reused
            code = code | {"the trial": f"cut short ({secrets.token_hex(4)})"}
        else:
            with policy.place.locating_errors(), users_code(f"the trial of {cell}", policy.family):
                inputs |= experiment.inputs(cell)
        provenance = (
            settings_provenance("world", world)
            | files_provenance(inputs)
            | {"features": features, "device": device_label, **experiment.facts}
            | settings_provenance("policy", policy)
            | code
        )
        cell = replace(cell, fingerprint=fingerprint(provenance), logs_steps=self._study.logs_steps)
        return PlannedCell(cell, spec, _estimate(experiment, cell, policy), provenance, inputs)


def _estimate(experiment: Experiment, cell: Cell, policy: Entry[Policy]) -> Estimate:
    """Returns a replica's cost on the cell's device, or raises if it needs too much memory."""
    with policy.place.locating_errors(), users_code(f"the estimate of {cell}"):
        if cell.device == CPU:
            estimate = experiment.estimate(cell)
        else:
            estimate = registry.device(cell.device).estimate(experiment, cell)
    if estimate.memory > experiment.memory_limit:
        raise policy.place.error(
            f"one replica of {cell} needs {units.size(estimate.memory)} of memory, "
            f"and the limit is {units.size(experiment.memory_limit)}. {experiment.memory_advice}"
        )
    # A device runs one cell at a time, and a user's code that hangs must block no other.
    if cell.device != CPU or not all(map(is_ours, policy.parameters.modules())):
        return estimate._replace(alone=True)
    return estimate


def _tuning_plan(candidates: Plan, seeds: range) -> Plan:
    """Returns the candidates as a study of their own, on those seeds and with no log of steps."""
    policies = [each for policy in candidates.study.policies for each in policy.candidates]
    study = replace(
        candidates.study.without_steps(),
        policies=policies,
        seeds=len(seeds),
        baseline=policies[0].label,
        precision=None,
    )
    plan = replace(candidates, study=study, seeds=seeds)
    if not candidates.study.logs_steps:
        return plan
    cells = []
    for planned in plan.planned_cells():  # the log changes a cell's cost, but not its fingerprint
        cell = replace(planned.cell, logs_steps=False)
        estimate = _estimate(plan.experiments[cell.world], cell, planned.spec.policy)
        cells.append(planned._replace(cell=cell, estimate=estimate))
    return plan.with_cells(cells)
