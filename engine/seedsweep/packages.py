"""Which packages are seedsweep's own: the engine, and those that its entry points lead to."""

from functools import cache


@cache
def our_packages() -> list[str]:
    from importlib.metadata import distribution  # `--help` has no need of it

    points = distribution("seedsweep").entry_points
    return sorted({point.module.partition(".")[0] for point in points})


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in our_packages()
