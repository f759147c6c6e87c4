"""The entry point of `seedsweep` and `python -m seedsweep`."""

from seedsweep.cli.signals import exit_on_interrupt


def start() -> None:
    """Runs the command line. Ctrl-C is handled first, so that it is quiet during imports too."""
    exit_on_interrupt()
    from seedsweep.cli.commands import main

    main(prog_name="seedsweep")


if __name__ == "__main__":
    start()
