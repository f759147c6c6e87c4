"""A study that is given as a dict, with classes, frames and arrays among its values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seedsweep.core.frames import Frame, is_frame
from seedsweep.studies.classes import path_of


def plain(value: Any) -> Any:
    """Returns Python values as a file would give them: lists, numbers, text, and a class's path."""
    if isinstance(value, type):
        return path_of(value)
    if is_frame(value):
        return Frame.of(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return plain(value.tolist()) if hasattr(value, "tolist") else value
