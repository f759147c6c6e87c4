"""Kinds of world and policy, found through entry points and imported only when used."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import Any

from seedsweep.core.cells import CPU
from seedsweep.core.devices import Device
from seedsweep.core.errors import UserError, unknown
from seedsweep.core.isolation.child import users_code
from seedsweep.core.kinds import Policy
from seedsweep.core.packages import is_ours
from seedsweep.core.settings import Settings
from seedsweep.core.workloads import Clause
from seedsweep.studies.classes import Named

WORLDS = "seedsweep.worlds"
ADAPTERS = "seedsweep.adapters"
"""By the name of a group, a function that makes a kind of it from a user's plain class."""
CONTRACTS = "seedsweep.contracts"
"""By the name of a group, a function that gives the clauses for `seedsweep check` of a policy."""
DEVICES = "seedsweep.devices"


@cache
def _points() -> list[EntryPoint]:
    found = entry_points()
    groups = (group for group in sorted(found.groups) if group.startswith("seedsweep."))
    return [point for group in groups for point in found.select(group=group)]


def plug_ins() -> set[str]:
    """The kinds that other packages provide."""
    return {point.name for point in _points() if not is_ours(point.module)}


def groups_with(kind: str) -> list[str]:
    """Those of policies."""
    return [
        point.group
        for point in _points()
        if point.name == kind and point.group not in (WORLDS, DEVICES)
    ]


@cache
def kinds(group: str) -> dict[str, str]:
    """Each kind's name and import path."""
    return dict(sorted((each.name, each.value) for each in _points() if each.group == group))


def load(group: str, kind: str) -> Any:
    if kind not in kinds(group):
        own = " A class of your own is written as mine.py:Name." * ("." in kind)
        raise UserError(unknown("kind", kind, kinds(group)) + own, "kind")
    if kind not in plug_ins():
        return resolve_name(kinds(group)[kind])
    with users_code(f"the import of {kinds(group)[kind]}"):
        return resolve_name(kinds(group)[kind])


def adopt(group: str, named: Named) -> Any:
    if issubclass(named.target, Settings):
        return named.target
    if group not in kinds(ADAPTERS):
        raise UserError(f"this study takes no plain class such as {named.name}.", "kind")
    return load(ADAPTERS, group)(named.target, named.module, named.name)


def contract(policy: Policy) -> Iterable[Clause]:
    """Returns what must be true of the policy on any world."""
    if policy.group not in kinds(CONTRACTS):
        raise UserError("there is nothing to check of this sort of policy.")
    clauses: Iterable[Clause] = load(CONTRACTS, policy.group)(policy)
    return clauses


@cache
def device(name: str) -> Device:
    """Returns the back end for a device other than the CPU."""
    if name not in kinds(DEVICES):
        raise UserError(unknown("device", name, [CPU, *kinds(DEVICES)]))
    backend: Device = load(DEVICES, name)()
    return backend
