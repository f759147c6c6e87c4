"""Choosing a policy's parameters, for each world and feature set, on seeds of their own."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from seedsweep.core.cells import Key, Labelled
from seedsweep.core.kinds import Policy
from seedsweep.planning.plan import Plan
from seedsweep.studies.entries import Entry


class Choice(Labelled, frozen=True):
    values: dict[str, Any]
    edges: list[str]  # the parameters whose best value may lie beyond their grid
    mean: float  # of the primary metric on the tuning seeds, which flatters a winner


def choose(plan: Plan, means: Mapping[Key, float]) -> list[Choice]:
    """The best mean wins, and the first of equals. A candidate that failed has none."""
    study, choices = plan.study, []
    better = next(each.better for each in study.workload.metrics if each.name == study.metric)
    for cell, (_, _, policy) in plan.specs.items():
        keys = {(cell.world, cell.features, each.label): each for each in policy.candidates}
        if finished := [key for key in keys if key in means]:
            best = (max if better == "higher" else min)(finished, key=means.__getitem__)
            values = {name: keys[best].point[name] for name in policy.tune}
            edges = [name for name, value in values.items() if _is_edge(policy, name, value)]
            choices.append(Choice(**cell.labels, values=values, edges=edges, mean=means[best]))
    return choices


def settle(plan: Plan, choices: Iterable[Choice]) -> Plan:
    """The plan with the chosen parameters, where they are among its candidates."""
    assert plan.candidates
    chosen, planned = {choice.key: choice.values for choice in choices}, plan.candidates
    by_key = {cell.key: cell for cell in planned.estimates}
    estimates, facts, specs, inputs = {}, {}, {}, {}
    for cell, spec in plan.specs.items():
        policy, origin, source = spec.policy, cell, plan
        for each in policy.candidates:
            if each.point == policy.point | chosen.get(cell.key, {}):
                origin, source = by_key[cell.world, cell.features, each.label], planned
        settled = replace(origin, policy=cell.policy)
        estimates[settled], facts[settled] = source.estimates[origin], source.facts[origin]
        specs[settled], inputs[settled] = spec, source.inputs[origin]
    return replace(plan, estimates=estimates, facts=facts, specs=specs, inputs=inputs)


def _is_edge(policy: Entry[Policy], name: str, value: Any) -> bool:
    axis = policy.tune[name]
    if len(axis) < 2 or not all(type(each) in (int, float) for each in axis):
        return False
    return value in (min(axis), max(axis)) and value not in policy.limits[name]
