"""The studies and world descriptions that are installed with seedsweep."""

from importlib.resources import files
from pathlib import Path

FOLDER = Path(str(files("seedsweep_configs")))


def shipped_files(pattern: str = "**/*.yaml") -> dict[str, Path]:
    """Returns the files by name: `quickstart` for a study, `worlds/routes` for a description."""
    found = {
        file.relative_to(FOLDER).with_suffix("").as_posix(): file for file in FOLDER.glob(pattern)
    }
    return dict(sorted(found.items()))


def shipped_studies() -> dict[str, Path]:
    """Returns the files that are studies, by name."""
    return shipped_files("*.yaml")
