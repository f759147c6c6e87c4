"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import atexit
import errno
import gc
import io
import logging
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import click

import seedsweep
from seedsweep.cli import options
from seedsweep.cli.signals import Interrupted, interruptible
from seedsweep.core.errors import UserError, unknown
from seedsweep.studies.shipped import shipped_files

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Commands(click.Group):
    """Turns a user's mistake or a failure of the storage into one message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None
        except Interrupted as stop:
            sys.exit(stop.status)
        except BrokenPipeError:
            raise  # click handles it quietly
        except OSError as error:
            raise click.ClickException(_describe_os_error(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="seedsweep")
def main() -> None:
    """Compare recommendation policies over many seeds, with confidence intervals.

    To see it work: seedsweep run quickstart
    """
    # Nearly all objects belong to libraries and live to the end. Searching them for garbage, while
    # they are imported and again on the way out, would take a tenth of a small run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Matplotlib warns if the home folder can't be written, though it works well without it.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII locale has no ±


def _device(name: str) -> str:
    """Checks `--device`. Click makes a ValueError, which a UserError is, a mistake of usage."""
    if name.lower() != "cpu":
        from seedsweep.studies import registry

        registry.device(name.lower())
    return name.lower()


@main.command()
@options.study
@click.option(
    "--device",
    type=_device,
    default="cpu",
    metavar="NAME",
    help="With cuda, the cells that can do so run on GPUs, and the rest beside them.  "
    "[default: cpu]",
)
def run(workers: int | None, address: str | None, wait: float, dry_run: bool, **study: Any) -> None:
    """Run STUDY, a file or the name of a shipped study, and print its tables.

    The same command again goes on from where it stopped, and runs only what is missing.
    """
    from seedsweep import api
    from seedsweep.execution.dispatch import Compute
    from seedsweep.presentation import terminal
    from seedsweep.presentation.views import View

    if dry_run:
        _dry_run("run", wait=wait, **study)
        return
    with _resumable():
        analysis = api.run_study(compute=Compute(workers, address, wait), **study)
    folder = analysis.folder
    terminal.console(stderr=True).print(
        f"Results are in {folder}. Open {folder}/report.html to read them.\n", soft_wrap=True
    )
    View(analysis).print(terminal.console())
    if failures := folder.failure_report():
        raise UserError(failures)


@main.command()
@options.study
def generate(workers: int | None, address: str | None, dry_run: bool, **study: Any) -> None:
    """Write the synthetic data that STUDY's replicas meet, and the truth behind it, as Parquet."""
    from seedsweep import api

    if dry_run:
        _dry_run("generate", **study)
        return
    with _resumable():
        folder = api.generate(workers=workers, address=address, **study)
    click.echo(f"The rows are in {folder}")


def _dry_run(command: Literal["run", "generate"], **study: Any) -> None:
    from seedsweep import api
    from seedsweep.cli.dry_run import print_dry_run

    with interruptible():
        plan, folder = api.prepare(generating=command == "generate", **study)
    print_dry_run(plan, folder, command)


@contextmanager
def _resumable() -> Iterator[None]:
    """Says how to go on after Ctrl-C, a scheduler's SIGTERM, or a failure of the storage."""
    kept = "Finished replicas are kept: run the same command again to go on."
    try:
        with interruptible():
            yield
    except Interrupted:
        click.echo(f"Interrupted. {kept}", err=True)
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
            raise UserError(f"{_describe_os_error(error).rstrip('.')}. {kept}") from None
        raise


def _describe_os_error(error: OSError) -> str:
    reason = error.strerror or str(error)
    return f"{error.filename}: {reason}" if error.filename else reason


@main.command()
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="Show this metric instead of the usual ones. May be repeated.",
)
@click.option(
    "--compare",
    type=click.Choice(["policies", "features"], case_sensitive=False),
    help="Show only the differences, between policies or between feature sets.",
)
@click.option(
    "--format",
    type=click.Choice(["text", "markdown", "latex", "csv", "json"], case_sensitive=False),
    default="text",
    help="The format of the tables.  [default: text]",
)
@options.analysis
def table(
    folder: str,
    metrics: tuple[str, ...],
    compare: str | None,
    format: str,
    interval: Any,
    **analysis_options: Any,
) -> None:
    """Print the tables of the run in DIR, finished or not. Nothing is run again."""
    from seedsweep.analysis.study import Analysis
    from seedsweep.presentation import terminal
    from seedsweep.presentation.views import View
    from seedsweep.storage.folder import Folder

    results = Folder(folder)
    # A damaged file is skipped, and reported only after the tables of the rest.
    damage: list[UserError] = []
    results.store.passed_over = damage
    manifest = results.read_results_manifest()
    view = View(Analysis(results, manifest, method=interval, **analysis_options), metrics, compare)
    if format == "text":
        view.print(terminal.console())
    else:
        sys.stdout.buffer.write(view.text(format).encode())
        if view.analysis.is_partial:
            click.echo("These results are partial.", err=True)
    if damage:
        raise damage[0]
    if failures := results.failure_report():
        raise UserError(failures)


@main.command()
@click.option("--metric", metavar="NAME", help="Judge on this, not the study's metric.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="Where to write the page.  [default: DIR/report.html]",
)
@click.option(
    "--figures",
    type=click.Path(file_okay=False),
    metavar="FOLDER",
    help="Also save each chart here.",
)
@click.option(
    "--format",
    type=click.Choice(["svg", "pdf", "png"], case_sensitive=False),
    default="svg",
    help="The format of the saved charts.  [default: svg]",
)
@options.analysis
def report(folder: str, figures: str | None, **report_options: Any) -> None:
    """Write the report of the run in DIR again. Nothing is run again."""
    page = seedsweep.open(folder).report(figures=figures, **report_options)
    if figures:
        click.echo(f"Wrote {page}, and its charts to {figures}")
    else:
        click.echo(f"Wrote {page}")


@main.command()
@click.argument("policy")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="One of its parameters.")
@click.option("--study", metavar="STUDY", help="Try it on this study's world, not on made-up ones.")
@options.wait
def check(policy: str, changes: tuple[str, ...], study: str | None, wait: float) -> None:
    """Test POLICY, such as mine.py:Greedy, for valid choices and repeatable results."""
    from seedsweep.execution.checking import outcomes
    from seedsweep.studies.overrides import split_assignment

    parameters = dict(split_assignment(change, f"--set {change}") for change in changes)
    with interruptible():
        for clause, problem in outcomes(policy, parameters, study, wait):
            outcome = "FAILED" if problem else "ok"
            click.echo(f"{outcome:6}  {clause}")
            if problem:
                hint = "\nIf it is made for one particular world, add --study FILE."
                raise UserError(problem if study else problem + hint)


@main.command()
@click.argument("folder", metavar="DIR")
def status(folder: str) -> None:
    """Show how far the run in DIR has got, and whether it is still at work."""
    from seedsweep.cli.status import report_status
    from seedsweep.storage.folder import Folder

    for line in report_status(Folder(folder)):
        click.echo(line)


@main.command()
@click.argument("folder", metavar="DIR")
@click.option("--seed", type=click.IntRange(min=0), required=True, metavar="N")
@click.option("--policy", metavar="LABEL", help="Needed if the study has several.")
@click.option("--features", metavar="NAME", help="Needed if the study has several.")
@click.option("--world", metavar="LABEL", help="Needed if the study has several.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A new Parquet file.  [default: replay-POLICY-seed-N.parquet]",
)
def replay(folder: str, seed: int, out: Path | None, **labels: str | None) -> None:
    """Run one replica of DIR's study again, with no Ray, and write its every decision."""
    from seedsweep.cli.replay import replay_safely

    with interruptible():
        for line in replay_safely(folder, labels, seed, out):
            click.echo(line)


@main.command()
@click.argument("name")
@click.option(
    "--from",
    "template",
    default="starter",
    show_default=True,
    help="The shipped study or world description to copy.",
)
def init(name: str, template: str) -> None:
    """Write NAME.yaml, a commented study to edit."""
    templates = shipped_files()
    if template not in templates:
        raise UserError(unknown("shipped file", template, templates))
    path = Path(name if name.lower().endswith((".yaml", ".yml")) else f"{name}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(templates[template].read_bytes())
    except FileExistsError:
        raise UserError(f"{path} already exists. Choose another name.") from None
    is_study = "/" not in template  # a world's description is in a subfolder
    if is_study:
        click.echo(f"Wrote {path}. Edit it, then: seedsweep run {shlex.quote(str(path))}")
    else:
        click.echo(f"Wrote {path}.")


@main.command(name="list")
@click.argument("kind", required=False)
def list_(kind: str | None) -> None:
    """List the shipped studies, and the worlds and policies with their defaults.

    With KIND, describe that world or policy and each of its settings.
    """
    from seedsweep.cli.catalogue import catalogue, describe_kind
    from seedsweep.presentation import terminal

    parts = catalogue() if kind is None else describe_kind(kind)
    console = terminal.console(wrap=True)
    for part in parts:
        console.print(part)
