"""Holding a policy to its workload's contract."""

from collections.abc import Iterator
from typing import Any

from seedsweep import registry
from seedsweep.errors import UserError, failure_of
from seedsweep.interface import Cell, Policy
from seedsweep.planning.plan import prepare
from seedsweep.planning.sources import Sources
from seedsweep.studies.classes import forget_classes
from seedsweep.studies.document import Document, Place, plain
from seedsweep.studies.entries import Entry, read_entries
from seedsweep.studies.study import load_study


def check(policy: str | type, study: Any = None, **parameters: Any) -> None:
    """Raises a UserError unless the policy keeps the contract that the built-in ones keep.

    With a study, as `run` takes one, it is tried on that study's world and not on made-up ones.
    """
    for clause, why in outcomes(policy, parameters, study):
        if why:
            raise UserError(f"the policy fails the check that it {clause}: {why}")


def outcomes(
    policy: str | type, parameters: dict[str, Any], study: Any = None
) -> Iterator[tuple[str, str]]:
    """Each clause of the contract, and why it is broken, if it is."""
    forget_classes()
    experiments = {} if study is None else prepare(load_study(study), Sources())
    values = plain({"kind": policy, **parameters})
    (group,) = registry.kinds(registry.ADAPTERS).keys() - {registry.WORLDS}
    entries: list[Entry[Policy]] = read_entries(values, group, Place(Document(values, "check")))
    for candidate in (each for entry in entries for each in entry.candidates or [entry]):
        clauses = candidate.parameters.contract()
        for label, experiment in list(experiments.items())[:1]:
            clauses = experiment.contract(
                Cell(label, experiment.features[0], candidate.label, candidate.parameters)
            )
        for clause, test in clauses:
            try:
                test()
            except (Exception, SystemExit) as error:
                yield clause, failure_of(error)
                return
            yield clause, ""
