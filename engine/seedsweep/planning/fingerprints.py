"""Fingerprints: hashes of everything that decides a cell's results, and what has changed in it."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from seedsweep.core.packages import is_ours
from seedsweep.core.privacy import secrets_in
from seedsweep.studies.classes import is_path
from seedsweep.studies.entries import Entry

Provenance = dict[str, Any]
"""The settings, file hashes, code hashes and versions that decide a cell's results.

They are JSON values, under names that a message can use. Labels and paths are never among them.
The manifest keeps them under the key `facts`.
"""

_FILE = "sha256:"


def settings_provenance(owner: str, entry: Entry[Any]) -> Provenance:
    """Returns an entry's kind and parameters, named after its `owner`: "world" or "policy"."""
    parameters = entry.parameters
    fields = {name for name in parameters.written_keys().values() if _counts_by_value(entry, name)}
    values = parameters.model_dump(mode="json", include=fields)
    return {owner: _kind_name(entry)} | {f"{owner}.{key}": value for key, value in values.items()}


def files_provenance(inputs: Mapping[str, str]) -> Provenance:
    """Returns files' hashes under numbers, so that moving a file changes no fingerprint."""
    return {f"file {number}": _FILE + digest for number, digest in enumerate(inputs.values(), 1)}


def fingerprint(provenance: Provenance) -> str:
    """Returns the hash under which results with this provenance are stored."""
    return hashlib.sha256(json.dumps(provenance, sort_keys=True).encode()).hexdigest()[:32]


def changes(old: Provenance, new: Provenance, inputs: Mapping[str, str]) -> list[str]:
    """Returns a phrase for each difference. `inputs` has the hash of each file that is read now."""
    for owner in ("world", "policy"):
        if old.get(owner) != new.get(owner):
            return [f"the {owner} is of another kind"]
    return list(dict.fromkeys(_differences(old, new, inputs)))


def _kind_name(entry: Entry[Any]) -> str:
    """Returns the name of the entry's class, with its module unless that is seedsweep's."""
    if entry.origin:
        return entry.origin
    model = type(entry.parameters)
    if is_ours(model.__module__):
        return model.__qualname__
    return f"{model.__module__}:{model.__qualname__}"


def _counts_by_value(entry: Entry[Any], name: str) -> bool:
    """Returns whether a parameter's own value goes into the fingerprint.

    A file counts by its contents instead. A default in a user's class may be no JSON value, and
    then counts as part of their code.
    """
    value = getattr(entry.parameters, name)
    if isinstance(value, Path):
        return False
    if name in entry.parameters.model_fields_set or not is_path(entry.kind):
        return True
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int | str | None)


def _differences(old: Provenance, new: Provenance, inputs: Mapping[str, str]) -> Iterator[str]:
    files = {_FILE + digest: path for path, digest in inputs.items()}
    for name in new | old:
        before, after = old.get(name), new.get(name)
        if before == after:
            continue
        is_secret = any(secrets_in([before, after], name.partition(".")[2]))
        if isinstance(after, str) and after in files:
            yield f"the file {files[after]} has changed"
        elif name.startswith("the code of") or is_secret:
            yield f"{name} has changed"
        elif name not in new:
            yield f"{name} is no longer used"
        else:
            yield f"{name} went from {_shown(before)} to {_shown(after)}"


def _shown(value: Any) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value)
