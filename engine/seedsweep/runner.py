"""A whole run: tuning, the study's seeds, those that its precision adds, and the conclusions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from rich.console import Console
from rich.text import Text

from seedsweep.analysis.comparisons import COMPARISON_COLUMNS, stein_seeds
from seedsweep.analysis.study import Analysis
from seedsweep.core import units
from seedsweep.core.cells import Cell
from seedsweep.execution.dispatch import Compute, Dispatcher
from seedsweep.execution.progress import ProgressBar
from seedsweep.planning.plan import Plan
from seedsweep.planning.tuning import Choice, apply_choices, choose
from seedsweep.presentation.formats import to_csv
from seedsweep.presentation.plan_summary import summarise_plan, summarise_resume
from seedsweep.presentation.report import Report
from seedsweep.storage.folder import COMPARISONS, REPORT, SUMMARY, Folder, Writer
from seedsweep.storage.manifest import Command, Failure, Manifest, make_failure, make_manifest
from seedsweep.storage.parquet import LABELS
from seedsweep.storage.resume import ResumePlan


def run_plan(plan: Plan, folder: Folder, compute: Compute, console: Console) -> Analysis:
    """Runs what the folder lacks of a study, writes its conclusions, and returns their analysis.

    Replicas that fail raise nothing here. They are recorded in the manifest.
    """
    with _start(plan, folder, "run", compute, console) as run:
        choices: list[Choice] = []
        tuning_failures: list[Failure] = []
        if plan.tuning:
            choices, tuning_failures = run.tune(plan, plan.tuning)
            plan = apply_choices(plan, choices)
        manifest = make_manifest(plan)
        manifest.choices = choices
        manifest.failures = tuning_failures
        run.fill(plan, manifest, keep=plan.possible_seeds)
        if plan.study.precision:
            _extend_for_precision(manifest, folder)
            seeds = units.count(manifest.seeds, "seed")
            console.print(f"For its precision, the study goes to {seeds}.")
            manifest.failures = tuning_failures  # the pilot's own are missing, and are tried again
            run.fill(replace(plan, seeds=manifest.seed_range), manifest, verify=False)
        return run.conclude(manifest)


def generate_plan(plan: Plan, folder: Folder, compute: Compute, console: Console) -> None:
    """Generates the slices of rows that the folder lacks."""
    with _start(plan, folder, "generate", compute, console) as run:
        run.fill(plan, make_manifest(plan, "generate"))


def preview(plan: Plan, folder: Folder, command: Command) -> Iterator[Text | str]:
    """Yields lines that say what the command would run and keep. Nothing is written."""
    earlier = folder.earlier_run(command)
    yield from summarise_plan(plan, list_cells=True)
    if plan.tuning:
        resume = ResumePlan(folder.tuning.store, plan.tuning)
        for line in summarise_resume(resume, plan.tuning, folder.tuning.earlier_run("run")):
            yield f"Tuning: {line}"
        if resume.replicas_left or not earlier:
            return  # the rest depends on what tuning chooses
        plan = apply_choices(plan, earlier.choices)
    yield from summarise_resume(ResumePlan(folder.store, plan, plan.possible_seeds), plan, earlier)


@dataclass
class _Run:
    """A run that holds its folder, and the stages that it can go through there."""

    writer: Writer
    earlier: Manifest | None  # the last run's, until this one has written its own
    dispatcher: Dispatcher
    console: Console

    def fill(
        self,
        plan: Plan,
        manifest: Manifest,
        keep: range | None = None,
        verify: bool = True,
        before_running: Callable[[], None] | None = None,
    ) -> None:
        """Keeps the stored replicas that still hold, and runs the rest.

        Nothing in the folder changes until the disk and the cluster have been found fit. For `keep`
        and `verify`, see `ResumePlan`.
        """
        folder = self.writer.folder
        resume = ResumePlan(folder.store, plan, keep, verify)
        for line in summarise_resume(resume, plan, self.earlier):
            self.console.print(line)
        folder.require_room(resume.disk_left)
        known_failures = manifest.failures

        def record(failures: list[Failure], stalls: list[str]) -> None:
            manifest.failures = known_failures + failures
            manifest.stalls = stalls
            self.writer.write_manifest(manifest)

        with ProgressBar(plan, resume.missing, self.console) as bar:
            if resume.replicas_left:
                self.dispatcher.connect()
                if before_running:
                    before_running()
            self.writer.begin(manifest, keep_earlier=resume.supersedes)
            resume.apply(self.writer.new_attempt)
            if resume.replicas_left:
                self.dispatcher.run(plan, resume.missing, self.writer.new_attempt, bar, record)
        self.earlier = None

    def tune(self, plan: Plan, tuning: Plan) -> tuple[list[Choice], list[Failure]]:
        """Runs the candidates in a folder of their own, and returns the choices and failures."""
        folder = self.writer.folder.tuning
        writer = replace(self.writer, folder=folder)
        run = replace(self, writer=writer, earlier=folder.earlier_run("run"))
        manifest = make_manifest(tuning)
        mark_as_tuning = partial(self.writer.begin, _manifest_while_tuning(plan), keep_earlier=True)
        self.console.print("Tuning", style="bold")
        run.fill(tuning, manifest, before_running=mark_as_tuning)

        summary = Analysis(folder, manifest).summary
        writer.write(SUMMARY, to_csv(summary).encode())
        rows = summary.filter(metric=plan.study.metric).select(*LABELS, "mean").rows()
        means = {(world, features, policy): mean for world, features, policy, mean in rows}
        choices = choose(plan, means)
        self.console.print("The study", style="bold")

        chosen = {choice.key for choice in choices}
        without_choice = [
            make_failure(cell, tuning.seeds.start, "every candidate failed in tuning")
            for cell in _tuned_cells(plan)
            if cell.key not in chosen
        ]
        return choices, manifest.failures + without_choice

    def conclude(self, manifest: Manifest) -> Analysis:
        """Writes the comparisons, the summary and the report."""
        analysis = Analysis(self.writer.folder, manifest)
        comparisons = analysis.comparisons().select(COMPARISON_COLUMNS)
        self.writer.write(COMPARISONS, to_csv(comparisons).encode())
        self.writer.write(SUMMARY, to_csv(analysis.summary).encode())
        self.writer.write(REPORT, Report(analysis).html().encode())
        return analysis


@contextmanager
def _start(
    plan: Plan, folder: Folder, command: Command, compute: Compute, console: Console
) -> Iterator[_Run]:
    """Takes the folder's lease, prints the plan, and yields the run."""
    earlier = folder.earlier_run(command)
    plans = [replace(plan, seeds=plan.possible_seeds)]
    if plan.tuning:
        plans.append(plan.tuning)
    with (
        folder.leased() as writer,
        Dispatcher(plans, compute, writer.scratch, console.print) as dispatcher,
    ):
        for line in summarise_plan(plan):
            console.print(line)
        yield _Run(writer, earlier, dispatcher, console)


def _extend_for_precision(manifest: Manifest, folder: Folder) -> None:
    """Raises the manifest's seeds to as many as the finished pilot shows its precision to need."""
    precision = manifest.precision
    assert precision is not None
    assert precision.metric is not None  # reading the study fills it in
    pilot = Analysis(folder, manifest)
    needed = stein_seeds(pilot.replicas, pilot.contrasts(), precision.metric, precision.half_width)
    manifest.seeds_needed = max(needed, manifest.seeds)
    manifest.seeds = min(manifest.seeds_needed, precision.max_seeds)


def _manifest_while_tuning(plan: Plan) -> Manifest:
    """Returns a manifest under which no stored result belongs to a cell that is being tuned."""
    manifest = make_manifest(plan)
    manifest.is_tuning = True
    tuned = {cell.key for cell in _tuned_cells(plan)}
    for index, record in enumerate(manifest.cells):
        if record.key in tuned:
            manifest.cells[index] = record.model_copy(update={"fingerprint": "", "facts": {}})
    return manifest


def _tuned_cells(plan: Plan) -> list[Cell]:
    return [cell for cell, spec in plan.specs.items() if spec.policy.tune]
