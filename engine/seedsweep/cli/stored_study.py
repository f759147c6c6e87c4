"""Rebuilding the study of one stored cell from its folder's manifest."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from seedsweep.core.documents import Document
from seedsweep.core.errors import UserError
from seedsweep.core.files import texts_in
from seedsweep.storage.folder import MANIFEST, Folder
from seedsweep.storage.manifest import CellRecord, Manifest
from seedsweep.studies.study import Study, read_study


def study_of_cell(folder: Folder, manifest: Manifest, cell: CellRecord) -> Study:
    """Returns the stored study, cut down to the cell's world and policy, and logging every step."""
    stored = manifest.study
    values = {key: stored[key] for key in stored if key not in ("worlds", "baseline", "precision")}
    values["world"] = _entry_named(stored["worlds"], cell.world)
    values["policies"] = [_policy_entry(folder, manifest, cell)]
    values["log"] = "steps"
    study_folder = _find_study_folder(Path(manifest.folder), values, folder)
    values = _with_paths_moved(values, manifest.folder, str(study_folder))
    return read_study(Document(values, str(folder.root / MANIFEST), study_folder))


def _policy_entry(folder: Folder, manifest: Manifest, cell: CellRecord) -> dict[str, Any]:
    """Returns the cell's policy as a study would list it, with any values that tuning chose."""
    policy = _entry_named(manifest.study["policies"], cell.policy)
    if "tune" not in policy:
        return policy
    for choice in manifest.choices:
        if choice.key == cell.key:
            return policy | choice.values | {"tune": {}}
    raise UserError(f"{cell.policy} hasn't been tuned. Its candidates are in {folder.tuning}.")


def _entry_named(entries: Iterable[dict[str, Any]], label: str) -> dict[str, Any]:
    return next(entry for entry in entries if entry["name"] == label)


def _find_study_folder(original: Path, values: dict[str, Any], results: Folder) -> Path:
    """Returns the folder that now has the files that the study names, or else the original one.

    If the study's folder has moved, the results have likely moved with it, so the folders above
    them are tried. The current folder comes last: it is where a user's package is looked for.
    """
    without_class_names = (re.sub(r"(?<=\.py):\w+$", "", text) for text in texts_in(values))
    paths = map(Path, without_class_names)
    files = [path.relative_to(original) for path in paths if path.is_relative_to(original)]

    candidates = [original]
    if files and results.root.local:
        candidates += results.root.local.parents
    candidates.append(Path.cwd())
    for candidate in candidates:
        if candidate.is_dir() and all((candidate / file).exists() for file in files):
            return candidate
    return original


def _with_paths_moved(value: Any, old: str, new: str) -> Any:
    """Returns the value with each path under `old` put under `new`. Names stay as they are."""
    if isinstance(value, dict):
        return {
            key: item if key == "name" else _with_paths_moved(item, old, new)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_with_paths_moved(item, old, new) for item in value]
    if isinstance(value, str) and value.startswith(f"{old}/"):
        return new + value.removeprefix(old)
    return value
