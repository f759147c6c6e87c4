"""A whole run: tuning, the study's seeds, those that its precision adds, and the conclusions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from rich.console import Console

from seedsweep.analysis.comparisons import COLUMNS, stein_seeds
from seedsweep.analysis.study import Analysis
from seedsweep.core import units
from seedsweep.execution.dispatch import Compute, Dispatcher
from seedsweep.execution.progress import ProgressBar
from seedsweep.planning.plan import Plan
from seedsweep.planning.tuning import Choice, choose, settle
from seedsweep.presentation.formats import to_csv
from seedsweep.presentation.plan_summary import describe_plan, explain
from seedsweep.presentation.report import Report
from seedsweep.storage.folder import COMPARISONS, REPORT, SUMMARY, Folder, Writer
from seedsweep.storage.manifest import CellRecord, Command, Failure, Manifest, describe
from seedsweep.storage.parquet import LABELS
from seedsweep.storage.resume import ResumePlan


def run_plan(plan: Plan, folder: Folder, compute: Compute, console: Console) -> None:
    """Replicas that fail are recorded in the manifest."""
    precision, tuning = plan.study.precision, plan.tuning
    widest = replace(plan, seeds=range(precision.max_seeds)) if precision else plan
    with _start([plan, widest, *filter(None, [tuning])], folder, "run", compute, console) as run:
        choices, failures = run.tune(plan, tuning) if tuning else ([], [])
        plan = settle(plan, choices) if tuning else plan
        manifest = describe(plan).model_copy(update={"choices": choices, "failures": failures})
        run.fill(plan, manifest, keep=widest.seeds)
        if precision and precision.metric:
            pilot = Analysis(folder, manifest)
            needed = stein_seeds(
                pilot.replicas, pilot.question(), precision.metric, precision.half_width
            )
            manifest.seeds_needed = max(needed, manifest.seeds)
            manifest.seeds = min(manifest.seeds_needed, precision.max_seeds)
            console.print(
                f"For its precision, the study goes to {units.count(manifest.seeds, 'seed')}."
            )
            manifest.failures = failures  # the pilot's own are missing, and so are tried again
            run.fill(replace(plan, seeds=range(manifest.seeds)), manifest)

        analysis = Analysis(folder, manifest)
        run.writer.write(COMPARISONS, to_csv(analysis.comparisons().select(COLUMNS)).encode())
        run.writer.write(SUMMARY, to_csv(analysis.summary).encode())
        run.writer.write(REPORT, Report(analysis).html().encode())


def generate_plan(plan: Plan, folder: Folder, compute: Compute, console: Console) -> None:
    with _start([plan], folder, "generate", compute, console) as run:
        run.fill(plan, describe(plan, "generate"))


@dataclass
class _Run:
    writer: Writer
    earlier: Manifest | None
    dispatcher: Dispatcher
    console: Console

    def fill(
        self,
        plan: Plan,
        manifest: Manifest,
        keep: range | None = None,
        first: Callable[[], None] | None = None,
    ) -> None:
        """Keeps what still holds and runs the rest. `first` comes before any replica is run.

        Nothing in the folder changes until the disk and the cluster have been found fit.
        """
        folder, known = self.writer.folder, manifest.failures
        arrangement = ResumePlan(folder.store, plan, keep)
        for line in explain(arrangement, plan, self.earlier):
            self.console.print(line)
        folder.require_room(arrangement.disk_left)

        def record(failures: list[Failure], stalls: list[str]) -> None:
            manifest.failures, manifest.stalls = known + failures, stalls
            self.writer.write_manifest(manifest)

        with ProgressBar(plan, arrangement.missing, self.console) as bar:
            if arrangement.replicas_left:
                self.dispatcher.connect()
                if first:
                    first()
            self.writer.begin(manifest, keep_earlier=arrangement.supersedes)
            arrangement.apply(self.writer.attempt)
            if arrangement.replicas_left:
                self.dispatcher.run(plan, arrangement.missing, self.writer.attempt, bar, record)
        self.earlier = None

    def tune(self, plan: Plan, tuning: Plan) -> tuple[list[Choice], list[Failure]]:
        folder, manifest = self.writer.folder.tuning, describe(tuning)
        run = replace(
            self, writer=replace(self.writer, folder=folder), earlier=folder.earlier_run("run")
        )
        self.console.print("Tuning", style="bold")
        run.fill(tuning, manifest, first=partial(self.writer.begin, _unsettled(plan), True))
        summary = Analysis(folder, manifest).summary
        run.writer.write(SUMMARY, to_csv(summary).encode())
        means = summary.filter(metric=plan.study.metric).select(*LABELS, "mean").rows()
        choices = choose(plan, {row[:3]: row[3] for row in means})
        self.console.print("The study", style="bold")

        failures, chosen = list(manifest.failures), {choice.key for choice in choices}
        for cell, spec in plan.specs.items():
            if spec.policy.tune and cell.key not in chosen:
                lack = {"seed": tuning.seeds.start, "error": "every candidate failed in tuning"}
                failures.append(Failure.model_validate(cell.labels | lack))
        return choices, failures


def _unsettled(plan: Plan) -> Manifest:
    """While candidates run, no stored result belongs to a tuned cell."""
    manifest = describe(plan).model_copy(update={"is_tuning": True})
    for index, (cell, spec) in enumerate(plan.specs.items()):
        if spec.policy.tune:
            manifest.cells[index] = CellRecord(**cell.labels, fingerprint="", facts={})
    return manifest


@contextmanager
def _start(
    plans: list[Plan], folder: Folder, command: Command, compute: Compute, console: Console
) -> Iterator[_Run]:
    earlier = folder.earlier_run(command)
    with (
        folder.claimed() as writer,
        Dispatcher(plans, compute, writer.scratch, console.print) as pool,
    ):
        for line in describe_plan(plans[0], command):
            console.print(line)
        yield _Run(writer, earlier, pool, console)
