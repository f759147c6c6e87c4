from seedsweep.hashing import restart_with_fixed_hashes


def start() -> None:
    restart_with_fixed_hashes()
    from seedsweep.cli import main

    main(prog_name="seedsweep")


if __name__ == "__main__":
    start()
