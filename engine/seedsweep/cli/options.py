"""The command-line options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

_Decorator = Callable[[Any], Any]


def _together(*options: _Decorator) -> _Decorator:
    """Returns one decorator that adds all the options, in this order."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _level(text: str) -> float:
    """Parses a confidence level, written as 0.95, 95 or 95%."""
    value = float(text.removesuffix("%"))
    if value > 1 or text.endswith("%"):
        return round(value / 100, 12)
    return value


wait = click.option(
    "--wait",
    type=click.FloatRange(min=1, max=1e6),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for a cluster, a free CPU, a silent worker, or code that seems stuck.",
)

study = _together(
    click.argument("study"),
    click.option(
        "--out",
        metavar="DIR",
        help="A folder or s3:// URI. What it already holds of the study isn't run again.  "
        "[default: under outputs/]",
    ),
    click.option(
        "--seeds", type=int, metavar="N", help="Use seeds 0 to N-1, whatever the study says."
    ),
    click.option(
        "--set",
        "changes",
        multiple=True,
        metavar="KEY=VALUE",
        help="Change the study's KEY, world.KEY or policies.NAME.KEY. May be repeated.",
    ),
    click.option(
        "--workers",
        type=click.IntRange(min=1),
        metavar="N",
        help="Worker processes.  [default: one for each core]",
    ),
    click.option(
        "--address",
        metavar="HOST:PORT",
        help="Run on this Ray cluster, or with `auto` on the one that this machine is in.",
    ),
    wait,
    click.option("--dry-run", is_flag=True, help="Check the study and show its size; run nothing."),
)

analysis = _together(
    click.argument("folder", metavar="DIR"),
    click.option(
        "--level", type=_level, default="0.95", metavar="P", help="The confidence.  [default: 0.95]"
    ),
    click.option(
        "--interval",
        type=click.Choice(["hall", "student", "bootstrap"], case_sensitive=False),
        default="hall",
        help="Hall's, which allows for skew; Student's t; or the bootstrap-t.  [default: hall]",
    ),
    click.option(
        "--baseline", metavar="LABEL", help="The policy or feature set to compare against."
    ),
    click.option(
        "--margin",
        type=click.FloatRange(min=0, min_open=True),
        metavar="X",
        help="A difference this small, on the first metric, counts as equivalent.",
    ),
)
