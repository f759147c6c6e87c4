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
from typing import Any

import click

import seedsweep
from seedsweep.cli import options
from seedsweep.cli.signals import Interrupted, interruptible
from seedsweep.core.errors import UserError, unknown
from seedsweep.studies.shipped import shipped_files

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None
        except Interrupted as stop:
            sys.exit(stop.status)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(_explained(error)) from None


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
    # It would complain of a home folder that can't be written, though it does well without one.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII locale has no ±


@main.command()
@options.study
@click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"], case_sensitive=False),
    default="cpu",
    help="With cuda, the cells that can do so run on GPUs, and the rest beside them.",
)
def run(dry_run: bool, **how: Any) -> None:
    """Run STUDY, a file or the name of a shipped study, and print its tables.

    The same command again goes on from where it stopped, and runs only what is missing.
    """
    from seedsweep import api
    from seedsweep.presentation import terminal

    if dry_run:
        return _dry_run("run", **how)
    failure = None
    try:
        with _stoppable():
            results = api.run(**how)
    except api.ReplicasFailed as error:
        results, failure = error.results, error
    folder, console = results.folder, terminal.console(stderr=True)
    console.print(
        f"Results are in {folder}. Open {folder}/report.html to read them.\n", soft_wrap=True
    )
    results.print()
    if failure:
        raise failure


@main.command()
@options.study
def generate(dry_run: bool, **how: Any) -> None:
    """Write the users, conditions and true preferences that STUDY's replicas meet, as Parquet."""
    from seedsweep import api

    if dry_run:
        return _dry_run("generate", **how)
    with _stoppable():
        click.echo(f"The rows are in {api.generate(**how)}")


def _dry_run(
    command: Any, study: str, out: str, seeds: int, changes: list[str], **how: Any
) -> None:
    from seedsweep import api
    from seedsweep.cli.dry_run import print_dry_run

    with interruptible():
        device, generating = how.get("device", "cpu"), command == "generate"
        made = api.prepare(study, out, seeds, changes, how["wait"], False, device, generating)
    print_dry_run(*made, command)


@contextmanager
def _stoppable() -> Iterator[None]:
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
            raise UserError(f"{_explained(error).rstrip('.')}. {kept}") from None
        raise


def _explained(error: OSError) -> str:
    return f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"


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
    "kind",
    type=click.Choice(["text", "markdown", "latex", "csv", "json"], case_sensitive=False),
    default="text",
)
@options.analysis
def table(folder: str, kind: str, **how: Any) -> None:
    """Print the tables of the run in DIR, finished or not. Nothing is run again."""
    results = seedsweep.open(folder)
    damage: list[UserError] = []
    results.folder.store.passed_over = damage
    if kind == "text":
        results.print(**how)
    else:
        sys.stdout.buffer.write(results.table(kind, **how).encode())
        if results.is_partial:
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
    "kind",
    type=click.Choice(["svg", "pdf", "png"], case_sensitive=False),
    default="svg",
    help="That of the saved charts.",
)
@options.analysis
def report(folder: str, kind: str, figures: str | None, **how: Any) -> None:
    """Write the report of the run in DIR again. Nothing is run again."""
    page = seedsweep.open(folder).report(figures=figures, format=kind, **how)
    click.echo(f"Wrote {page}" + f", and its charts to {figures}" * bool(figures))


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
            click.echo(f"{'FAILED' if problem else 'ok':6}  {clause}")
            if problem:
                hint = "\nIf it is made for one world's arms or columns, add --study FILE."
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
    hint = "" if "/" in template else f" Edit it, then: seedsweep run {shlex.quote(str(path))}"
    click.echo(f"Wrote {path}.{hint}")


@main.command(name="list")
def list_() -> None:
    """List the shipped studies, and the worlds and policies with their defaults."""
    from seedsweep.cli.catalogue import catalogue
    from seedsweep.presentation import terminal

    console = terminal.console(wrap=True)
    for part in catalogue():
        console.print(part)
