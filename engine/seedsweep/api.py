"""seedsweep from Python. The command line is a thin layer over this."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from seedsweep.core.cells import CPU
from seedsweep.core.errors import UserError
from seedsweep.execution.checking import outcomes
from seedsweep.execution.dispatch import Compute
from seedsweep.planning.generation import plan_generation
from seedsweep.planning.plan import Plan, make_plan
from seedsweep.planning.sealing import plan_safely
from seedsweep.presentation import terminal
from seedsweep.results import Results
from seedsweep.runner import generate_plan, run_plan
from seedsweep.storage.folder import Folder
from seedsweep.studies import registry
from seedsweep.studies.study import open_study

Source = str | Path | Mapping[str, Any]
"""A study file, a shipped study's name, or the same keys in a dict."""


class ReplicasFailed(UserError):
    """The run has ended, and `results` has the cells that didn't fail."""

    def __init__(self, results: Results) -> None:
        super().__init__(results.failure_report())
        self.results = results


def run(
    study: Source,
    out: str | Path | None = None,
    *,
    seeds: int | None = None,
    changes: Sequence[str] = (),
    workers: int | None = None,
    address: str | None = None,
    wait: float = 60,
    device: str = CPU,
    quiet: bool = False,
) -> Results:
    """Runs what `out` lacks of the study. The options are those of `seedsweep run`.

    `changes` are written as for `--set`, such as "rounds=5000".
    """
    if device != CPU and not address:
        registry.device(device).count()  # which raises if there is none
    plan, folder = prepare(study, out, seeds, changes, wait, quiet, device)
    run_plan(
        plan, folder, Compute(workers, address, wait), terminal.console(stderr=True, quiet=quiet)
    )
    if (results := Results(folder)).failure_report():
        raise ReplicasFailed(results)
    return results


def generate(
    study: Source,
    out: str | Path | None = None,
    *,
    seeds: int | None = None,
    changes: Sequence[str] = (),
    workers: int | None = None,
    address: str | None = None,
    wait: float = 60,
    quiet: bool = False,
) -> str:
    """Writes the rounds that the study's replicas meet, and returns the folder of their files."""
    plan, folder = prepare(study, out, seeds, changes, wait, quiet, generating=True)
    generate_plan(
        plan, folder, Compute(workers, address, wait), terminal.console(stderr=True, quiet=quiet)
    )
    if report := folder.failure_report():
        raise UserError(report)
    return str(folder.root / "rows")


def prepare(
    study: Source,
    out: str | Path | None,
    seeds: int | None,
    changes: Sequence[str],
    wait: float,
    quiet: bool,
    device: str = CPU,
    generating: bool = False,
) -> tuple[Plan, Folder]:
    if device != CPU:
        registry.device(device)  # which raises if there is no such device
    document, say = open_study(study, changes, seeds), terminal.console(True, quiet=quiet).print
    plan = plan_safely(plan_generation if generating else make_plan, document, device, wait, say)
    return plan, Folder(out or Path("outputs", plan.study.name + "-generated" * generating))


def check(policy: str | type, study: Any = None, **parameters: Any) -> None:
    """Raises a UserError unless the policy keeps the contract that the built-in ones keep.

    With a study, as `run` takes one, it is tried on that study's world and not on made-up ones.
    """
    for clause, why in outcomes(policy, parameters, study):
        if why:
            raise UserError(f"the policy fails the check that it {clause}: {why}")
