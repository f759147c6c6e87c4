"""Holding a policy to its workload's contract."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from seedsweep.core.cells import Cell
from seedsweep.core.documents import Document, Place
from seedsweep.core.errors import UserError, failure_of
from seedsweep.core.isolation.child import users_code
from seedsweep.core.isolation.parent import isolated
from seedsweep.core.kinds import Policy
from seedsweep.core.sources import Sources
from seedsweep.core.workloads import Clause
from seedsweep.planning.plan import prepare
from seedsweep.studies import registry
from seedsweep.studies.entries import Entry, read_entries
from seedsweep.studies.python_values import plain
from seedsweep.studies.study import names_users_code, open_study, read_study


def outcomes(
    policy: str | type, parameters: dict[str, Any], study: Any = None, wait: float = 60
) -> Iterator[tuple[str, str]]:
    """Each clause of the contract, and why it is broken, if it is."""
    values = plain({"kind": policy, **parameters})
    document = None if study is None else open_study(study)
    if names_users_code({"policies": values}) or (document and names_users_code(document.values)):
        say = partial(print, file=sys.stderr)
        return isolated(_outcomes, values, document, wait=wait, say=say)
    return _outcomes(values, document)


def _outcomes(values: dict[str, Any], document: Document | None) -> Iterator[tuple[str, str]]:
    groups = registry.groups_with(str(values["kind"]).lower())
    groups += registry.kinds(registry.ADAPTERS).keys() - {registry.WORLDS}
    experiments = {}
    if document:
        experiments = prepare(study := read_study(document), Sources())
        groups = [study.workload.policy_group]
    entries: list[Entry[Policy]] = read_entries(values, groups[0], Place(Document(values, "check")))
    for candidate in (each for entry in entries for each in entry.candidates or [entry]):
        if not isinstance(candidate.parameters, Policy):
            raise UserError(f"{candidate.label} is not a policy.")
        clauses: list[Clause] = []
        for label, experiment in list(experiments.items())[:1]:
            cell = Cell(label, experiment.features[0], candidate.label, candidate.parameters)
            clauses += experiment.contract(cell)
        for clause, test in clauses or registry.contract(candidate.parameters):
            with users_code(f"the check that {candidate.label} {clause}"):
                problem = _failure(test)
            yield clause, problem
            if problem:
                return


def _failure(test: Callable[[], object]) -> str:
    try:
        test()
    except (Exception, SystemExit) as error:
        return failure_of(error)
    return ""
