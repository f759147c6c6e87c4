"""seedsweep from Python. The command line is a thin layer over this."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from seedsweep.analysis.study import Analysis
from seedsweep.core.cells import CPU
from seedsweep.core.errors import UserError
from seedsweep.execution.checking import outcomes
from seedsweep.execution.dispatch import Compute
from seedsweep.planning.generation import plan_generation
from seedsweep.planning.isolation import plan_safely
from seedsweep.planning.plan import Plan, make_plan
from seedsweep.presentation import terminal
from seedsweep.results import Results
from seedsweep.runner import generate_plan, run_plan
from seedsweep.storage.folder import Folder
from seedsweep.studies import registry
from seedsweep.studies.study import open_study

Source = str | Path | Mapping[str, Any]
"""A study file, a shipped study's name, or the same keys in a dict."""


class ReplicasFailed(UserError):
    """Some replicas failed in a run that has ended. `results` has the cells that didn't fail."""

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
    """Runs the replicas of the study that `out` lacks, and returns the results.

    The options are those of `seedsweep run`. `changes` are written as for `--set`, such as
    "margin=0.01". It raises `ReplicasFailed` at the end if any replica has failed.
    """
    compute = Compute(workers, address, wait)
    analysis = run_study(study, out, seeds, changes, compute, device, quiet)
    results = Results(analysis.folder)
    if results.failure_report():
        raise ReplicasFailed(results)
    return results


def run_study(
    study: Source,
    out: str | Path | None,
    seeds: int | None,
    changes: Sequence[str],
    compute: Compute,
    device: str,
    quiet: bool = False,
) -> Analysis:
    """Plans and runs the study, and returns its analysis, whether or not replicas have failed."""
    if device != CPU and not compute.address:
        registry.device(device).count()  # raises if this machine has none
    plan, folder = prepare(study, out, seeds, changes, compute.wait, quiet, device)
    return run_plan(plan, folder, compute, terminal.console(stderr=True, quiet=quiet))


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
    """Writes the synthetic data that the study's replicas meet, and returns its folder."""
    plan, folder = prepare(study, out, seeds, changes, wait, quiet, generating=True)
    compute = Compute(workers, address, wait)
    generate_plan(plan, folder, compute, terminal.console(stderr=True, quiet=quiet))
    if report := folder.failure_report():
        raise UserError(report)
    return str(folder.root / "rows")


def prepare(
    study: Source,
    out: str | Path | None,
    seeds: int | None,
    changes: Sequence[str],
    wait: float,
    quiet: bool = False,
    device: str = CPU,
    generating: bool = False,
) -> tuple[Plan, Folder]:
    """Reads and checks the study, and returns its plan and its output folder. It writes nothing."""
    if device != CPU:
        registry.device(device)  # raises if there is no back end of that name
    document = open_study(study, changes, seeds)
    planner = plan_generation if generating else make_plan
    console = terminal.console(stderr=True, quiet=quiet)
    plan = plan_safely(planner, document, device, wait, console.print)
    name = f"{plan.study.name}-generated" if generating else plan.study.name
    return plan, Folder(out or Path("outputs", name))


def check(policy: str | type, study: Any = None, **parameters: Any) -> None:
    """Raises a UserError unless the policy keeps the contract that the built-in ones keep.

    It is tried on made-up worlds, or on the world of `study`, which is given as for `run`.
    """
    for clause, problem in outcomes(policy, parameters, study):
        if problem:
            raise UserError(f"the policy fails the check that it {clause}: {problem}")
