"""Kinds of world and policy, found through entry points and imported only when used."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import Any

from seedsweep.core.cells import CPU
from seedsweep.core.devices import Device
from seedsweep.core.errors import UserError, listing, unknown
from seedsweep.core.isolation.child import users_code
from seedsweep.core.kinds import Policy
from seedsweep.core.packages import is_ours
from seedsweep.core.settings import Settings
from seedsweep.core.workloads import Clause
from seedsweep.studies.classes import UsersClass

WORLDS = "seedsweep.worlds"
ADAPTERS = "seedsweep.adapters"
"""By the name of a group, a function that makes a kind of it from a user's plain class."""
CONTRACTS = "seedsweep.contracts"
"""By the name of a group, a function that gives the clauses for `seedsweep check` of a policy."""
DEVICES = "seedsweep.devices"


@cache
def _entry_points() -> list[EntryPoint]:
    found = entry_points()
    groups = (group for group in sorted(found.groups) if group.startswith("seedsweep."))
    return [point for group in groups for point in found.select(group=group)]


def plug_ins() -> set[str]:
    """Returns the names of the kinds that other packages provide."""
    return {point.name for point in _entry_points() if not is_ours(point.module)}


def groups_with(kind: str) -> list[str]:
    """Returns the groups of policies that have a kind of this name."""
    return [
        point.group
        for point in _entry_points()
        if point.name == kind and point.group not in (WORLDS, DEVICES)
    ]


@cache
def kinds(group: str) -> dict[str, str]:
    """Returns the name and import path of each kind in a group."""
    return dict(sorted((each.name, each.value) for each in _entry_points() if each.group == group))


def load(group: str, kind: str) -> Any:
    """Imports and returns what is registered under the name, or raises a UserError."""
    if kind not in kinds(group):
        message = unknown("kind", kind, kinds(group))
        if "." in kind:
            message += " A class of your own is written as mine.py:Name."
        raise UserError(message, "kind")
    if kind not in plug_ins():
        return resolve_name(kinds(group)[kind])
    with users_code(f"the import of {kinds(group)[kind]}"):
        return resolve_name(kinds(group)[kind])


def adopt(group: str, found: UsersClass) -> Any:
    """Returns a user's class as a kind of the group, through an adapter if it is a plain class."""
    if issubclass(found.target, Settings):
        return found.target
    if group not in kinds(ADAPTERS):
        raise UserError(f"this study takes no plain class such as {found.name}.", "kind")
    return load(ADAPTERS, group)(found.target, found.module, found.name)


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
        raise UserError(f"unknown device {name!r}. Choose from: {listing([CPU, *kinds(DEVICES)])}.")
    backend: Device = load(DEVICES, name)()
    return backend
