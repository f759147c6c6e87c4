"""Holding a policy to its workload's contract."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from seedsweep.core.cells import Cell
from seedsweep.core.documents import Document, Place
from seedsweep.core.errors import UserError, failure_of
from seedsweep.core.isolation.child import users_code
from seedsweep.core.isolation.parent import isolated
from seedsweep.core.kinds import Policy
from seedsweep.core.sources import Sources
from seedsweep.core.workloads import Clause, Experiment
from seedsweep.planning.plan import prepare_worlds
from seedsweep.studies import registry
from seedsweep.studies.entries import Entry, read_entries
from seedsweep.studies.python_values import plain
from seedsweep.studies.study import names_users_code, open_study, read_study


def outcomes(
    policy: str | type, parameters: dict[str, Any], study: Any = None, wait: float = 60
) -> Iterator[tuple[str, str]]:
    """Yields each clause of the contract, up to the first broken one, and why it is broken."""
    values = plain({"kind": policy, **parameters})
    document = None if study is None else open_study(study)
    if names_users_code({"policies": values}) or (document and names_users_code(document.values)):
        say = partial(print, file=sys.stderr)
        return isolated(_outcomes, values, document, wait=wait, say=say)
    return _outcomes(values, document)


def _outcomes(values: dict[str, Any], document: Document | None) -> Iterator[tuple[str, str]]:
    # A registered policy belongs to its own group, and a user's class to the first with an adapter.
    groups = registry.groups_with(str(values["kind"]).lower())
    groups += registry.kinds(registry.ADAPTERS).keys() - {registry.WORLDS}
    experiments = {}
    if document:
        study = read_study(document)
        experiments = prepare_worlds(study, Sources())
        groups = [study.workload.policy_group]
    entries: list[Entry[Policy]] = read_entries(values, groups[0], Place(Document(values, "check")))
    candidates = [each for entry in entries for each in entry.candidates or [entry]]
    for candidate in candidates:
        if not isinstance(candidate.parameters, Policy):
            raise UserError(f"{candidate.label} is not a policy.")
        for clause, test in _clauses(candidate, experiments):
            with users_code(f"the check that {candidate.label} {clause}"):
                problem = _failure(test)
            yield clause, problem
            if problem:
                return


def _clauses(policy: Entry[Policy], experiments: Mapping[str, Experiment]) -> Iterable[Clause]:
    """Returns the first world's own checks of the policy, or if it has none, the usual ones."""
    if experiments:
        world, experiment = next(iter(experiments.items()))
        cell = Cell(world, experiment.features[0], policy.label, policy.parameters)
        if clauses := list(experiment.contract(cell)):
            return clauses
    return registry.contract(policy.parameters)


def _failure(test: Callable[[], object]) -> str:
    """Runs a test, and returns why it failed, or "" if it passed."""
    try:
        test()
    except (Exception, SystemExit) as error:
        return failure_of(error)
    return ""
