"""Which packages are seedsweep's own: the engine, and those that its entry points lead to."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def our_packages() -> list[str]:
    """Returns the names of seedsweep's own top-level packages."""
    from importlib.metadata import distribution  # `--help` has no need of it

    points = distribution("seedsweep").entry_points
    return sorted({point.module.partition(".")[0] for point in points})


def our_folders() -> list[Path]:
    """Returns the folders of seedsweep's own packages."""
    specs = map(find_spec, our_packages())
    return [Path(spec.origin).parent for spec in specs if spec and spec.origin]


def is_ours(module: str) -> bool:
    """Returns whether the module is in one of seedsweep's own packages."""
    return module.partition(".")[0] in our_packages()
