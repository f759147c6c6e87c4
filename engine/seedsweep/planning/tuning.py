"""Choosing a policy's parameters, for each world and feature set, on seeds of their own."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from seedsweep.core.cells import Cell, CellLabels, Key
from seedsweep.core.kinds import Policy
from seedsweep.planning.plan import Plan
from seedsweep.studies.entries import Entry


class Choice(CellLabels, BaseModel, frozen=True):
    """The parameters that tuning chose for one cell."""

    values: dict[str, Any]
    edges: list[str]  # the parameters whose best value may lie beyond their grid
    mean: float  # of the primary metric on the tuning seeds, which flatters a winner


def choose(plan: Plan, means: Mapping[Key, float]) -> list[Choice]:
    """Returns each tuned cell's choice: the candidate with the best mean, or the first of equals.

    A candidate that failed has no mean, and a cell whose candidates all failed gets no choice.
    """
    study = plan.study
    metric = next(each for each in study.workload.metrics if each.name == study.metric)
    best_of = max if metric.better == "higher" else min
    choices = []
    for cell, spec in plan.specs.items():
        policy = spec.policy
        candidates = {_candidate_key(cell, each): each for each in policy.candidates}
        if finished := [key for key in candidates if key in means]:
            best = best_of(finished, key=lambda key: means[key])
            values = {name: candidates[best].point[name] for name in policy.tune}
            edges = [name for name, value in values.items() if _is_edge(policy, name, value)]
            outcome = {"values": values, "edges": edges, "mean": means[best]}
            choices.append(Choice.model_validate(cell.labels | outcome))
    return choices


def apply_choices(plan: Plan, choices: Iterable[Choice]) -> Plan:
    """Returns the plan with the chosen parameters, where they are among its candidates."""
    assert plan.candidates
    chosen = {choice.key: choice.values for choice in choices}
    candidates = {each.cell.key: each for each in plan.candidates.planned_cells()}
    cells = []
    for planned in plan.planned_cells():
        cell = planned.cell
        policy = planned.spec.policy
        winner = planned
        for candidate in policy.candidates:
            if candidate.point == policy.point | chosen.get(cell.key, {}):
                winner = candidates[_candidate_key(cell, candidate)]
        relabelled = replace(winner.cell, policy=cell.policy)
        cells.append(winner._replace(cell=relabelled, spec=planned.spec))
    return plan.with_cells(cells)


def _candidate_key(cell: Cell, candidate: Entry[Policy]) -> Key:
    return cell.world, cell.features, candidate.label


def _is_edge(policy: Entry[Policy], name: str, value: Any) -> bool:
    """Returns whether the value ends its list of numbers, though the parameter could go further."""
    axis = policy.tune[name]
    if len(axis) < 2 or not all(type(each) in (int, float) for each in axis):
        return False
    return value in (min(axis), max(axis)) and value not in policy.limits[name]
