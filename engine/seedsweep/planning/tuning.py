"""Choosing a policy's parameters, for each world and feature set, on seeds of their own."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from seedsweep.interface import TUNING, Policy
from seedsweep.labels import Key, Labelled
from seedsweep.planning.plan import Plan, plan_cells
from seedsweep.studies.entries import Entry


class Choice(Labelled, frozen=True):
    values: dict[str, Any]
    edges: list[str]  # the parameters whose best value may lie beyond their grid
    mean: float  # of the primary metric on the tuning seeds, which flatters a winner


def plan_tuning(plan: Plan) -> Plan | None:
    """A study of its own, in which each candidate is a policy."""
    study = plan.study
    if not (candidates := [each for policy in study.policies for each in policy.candidates]):
        return None
    seeds = range(TUNING, TUNING + study.tune_seeds)
    for world in study.worlds:
        with world.place.blamed():
            plan.experiments[world.label].check(seeds)
    study = replace(
        study,
        policies=candidates,
        workload=study.workload.model_copy(update={"log": "curves"}),
        seeds=len(seeds),
        baseline=candidates[0].label,
        precision=None,
    )
    pairings = [
        pairing._replace(policy=candidate)
        for pairing in plan.pairings.values()
        for candidate in pairing.policy.candidates
    ]
    return plan_cells(study, plan.experiments, plan.sources, seeds, pairings)


def choose(plan: Plan, means: Mapping[Key, float]) -> list[Choice]:
    """The best mean wins, and the first of equals. A candidate that failed has none."""
    study, choices = plan.study, []
    better = next(each.better for each in study.workload.metrics if each.name == study.metric)
    for cell, (_, _, policy) in plan.pairings.items():
        keys = {(cell.world, cell.features, each.label): each for each in policy.candidates}
        if finished := [key for key in keys if key in means]:
            best = (max if better == "higher" else min)(finished, key=means.__getitem__)
            values = {name: keys[best].point[name] for name in policy.tune}
            edges = [name for name, value in values.items() if _is_edge(policy, name, value)]
            choices.append(Choice(**cell.labels, values=values, edges=edges, mean=means[best]))
    return choices


def settle(plan: Plan, choices: Iterable[Choice]) -> Plan:
    """The plan with the chosen parameters, where they are among its candidates."""
    chosen, pairings = {choice.key: choice.values for choice in choices}, []
    for cell, pairing in plan.pairings.items():
        policy = pairing.policy
        point = policy.point | chosen.get(cell.key, {})
        winner = next((each for each in policy.candidates if each.point == point), policy)
        pairings.append(pairing._replace(policy=replace(policy, parameters=winner.parameters)))
    return plan_cells(plan.study, plan.experiments, plan.sources, plan.seeds, pairings)


def _is_edge(policy: Entry[Policy], name: str, value: Any) -> bool:
    axis = policy.tune[name]
    if len(axis) < 2 or not all(type(each) in (int, float) for each in axis):
        return False
    field = type(policy.parameters).model_fields.get(name)
    rules = field.metadata if field else []
    limits = {getattr(rule, end, None) for rule in rules for end in ("ge", "le")}
    return value in (min(axis), max(axis)) and value not in limits
