"""`--set KEY=VALUE`: changing a study from the command line."""

from typing import Any

from ruamel.yaml.error import YAMLError

from seedsweep.core.documents import Document, parse
from seedsweep.core.errors import UserError, unknown
from seedsweep.studies.entries import default_label, long_form

_SWEEPS = ("grid", "tune")


def override(document: Document, assignment: str, option: str | None = None) -> None:
    """Applies `key=value`, `world.key=value` or `policies.label.key=value`.

    Errors about the new value will name `option` in place of a line of the file.
    """
    option = option or f"--set {assignment}"
    target, value = split_assignment(assignment, option)
    study = document.values
    section, dot, rest = target.partition(".")
    label, _, key = rest.rpartition(".")
    if not dot:
        study[section] = value
        document.overridden[(section,)] = option
    elif section in ("world", "precision") and not label:
        study[section] = _changed(study.get(section) or {}, key, value)
        document.overridden[section, key] = option
    elif section == "policies" and label:
        _override_policy(document, label, key, value, option)
    else:
        raise UserError(f"{option}: write KEY, world.KEY or policies.NAME.KEY before the '='.")


def _override_policy(document: Document, label: str, key: str, value: Any, option: str) -> None:
    written = document.values.get("policies", [])
    policies = written if isinstance(written, list) else [written]
    document.values["policies"] = policies
    labels = [_label(entry) for entry in policies]
    if label not in labels:
        raise UserError(f"{option}: {unknown('policy', label, labels)}")
    for index, entry in enumerate(policies):
        if labels[index] == label:
            policies[index] = _changed(entry, key, value)
            document.overridden["policies", index, key] = option


def split_assignment(assignment: str, option: str) -> tuple[str, Any]:
    """Returns the key and the parsed value of `KEY=VALUE`. An error names the `option`."""
    target, equals, text = assignment.partition("=")
    if not equals:
        raise UserError(f"{option}: write KEY=VALUE, such as seeds=100.")
    try:
        return target.strip(), parse(text)
    except (YAMLError, RecursionError, ValueError, TypeError):
        raise UserError(f"{option}: the value is not valid YAML.") from None


def _label(written: Any) -> str:
    entry = long_form(written)
    if not isinstance(entry, dict):
        return str(entry)
    return str(entry.get("name", default_label(str(entry.get("kind")))))


def _changed(written: Any, key: str, value: Any) -> Any:
    """Returns a copy of an entry, as it was written, with one key set."""
    entry = long_form(written)
    if not isinstance(entry, dict):
        return written  # reading the study reports it
    entry = {**entry, key: value}
    # The new value wins, whether it fixes a parameter that was swept or sweeps a fixed one.
    taken = set(value) if key in _SWEEPS and isinstance(value, dict) else {key}
    for sweep in _SWEEPS:
        if sweep != key and isinstance(entry.get(sweep), dict):
            entry[sweep] = {name: axis for name, axis in entry[sweep].items() if name not in taken}
    return {name: item for name, item in entry.items() if name == key or name not in taken}
