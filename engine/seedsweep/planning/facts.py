"""Everything that decides a cell's results, and what to say when some of it has changed."""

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

Facts = dict[str, Any]
"""JSON values, under names that a message can use. Labels and paths are never among them."""

_FILE = "sha256:"


def settings_facts(owner: str, entry: Entry[Any]) -> Facts:
    parameters, keys = entry.parameters, entry.parameters.written_keys()

    def counts(name: str) -> bool:
        """A file counts by its contents, and a user's odd default as part of their code."""
        value = getattr(parameters, name)
        is_plain = isinstance(value, int | str | None) or (
            isinstance(value, float) and math.isfinite(value)
        )
        is_given = name in parameters.model_fields_set or not is_path(entry.kind)
        return not isinstance(value, Path) and (is_plain or is_given)

    values = parameters.model_dump(mode="json", include=set(filter(counts, keys.values())))
    named = {f"{owner}.{key}": value for key, value in values.items()}
    model = type(parameters)
    module = "" if is_ours(model.__module__) else f"{model.__module__}:"
    return {owner: entry.origin or module + model.__qualname__} | named


def file_facts(inputs: Mapping[str, str]) -> Facts:
    return {f"file {number}": _FILE + digest for number, digest in enumerate(inputs.values(), 1)}


def fingerprint(facts: Facts) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def changes(old: Facts, new: Facts, inputs: Mapping[str, str]) -> list[str]:
    """A phrase for each difference. `inputs` has the hash of each file that is read now."""
    for owner in ("world", "policy"):
        if old.get(owner) != new.get(owner):
            return [f"the {owner} is of another kind"]
    return list(dict.fromkeys(_differences(old, new, inputs)))


def _differences(old: Facts, new: Facts, inputs: Mapping[str, str]) -> Iterator[str]:
    files = {_FILE + digest: path for path, digest in inputs.items()}
    for name in new | old:
        before, after = old.get(name), new.get(name)
        if before == after:
            continue
        if isinstance(after, str) and after in files:
            yield f"the file {files[after]} has changed"
        elif name.startswith("the code of") or any(
            secrets_in([before, after], name.partition(".")[2])
        ):
            yield f"{name} has changed"
        elif name not in new:
            yield f"{name} is no longer used"
        else:
            yield f"{name} went from {_shown(before)} to {_shown(after)}"


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else "none" if value is None else json.dumps(value)
