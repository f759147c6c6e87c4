from seedsweep.cli.signals import exit_on_interrupt


def start() -> None:
    exit_on_interrupt()
    from seedsweep.cli.commands import main

    main(prog_name="seedsweep")


if __name__ == "__main__":
    start()
