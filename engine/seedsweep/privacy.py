"""What a page or a log that gets passed on must not hold: keys, and the machine's folders."""

import re
from collections.abc import Iterator
from typing import Any

_SECRET_NAME = re.compile(
    r"(token|secret|passw(or)?d|passphrase|pwd|credentials?|auth(orization)?|bearer|cookie"
    r"|(api|access|secret|private|license|licence|auth|account)[ _-]?key(_id)?)$|^key$",
    re.IGNORECASE,
)
_IN_A_URL = re.compile(
    r"(?<=://)[^/@\s]+(?=@)|(?<=[?&])(?:\w*(?:token|key|sig|signature)=[^&\s]+)", re.I
)
_FOLDERS = re.compile(r"""(?<=File ")/[^"]*/|(?<![\w.:/)\]])~?/(?:[^/\s'"]+/)+""")
_SHORTEST = 4  # characters. Hiding a shorter text wherever it stands would garble the rest
HIDDEN = "(hidden)"


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """The texts that stand under names such as `token`, or in a URL's place for a password."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from secrets_in(item, name if _SECRET_NAME.search(name) else str(key))
    elif isinstance(value, list):
        for item in value:
            yield from secrets_in(item, name)
    elif isinstance(value, str) and len(value) >= _SHORTEST:
        yield from [value] if _SECRET_NAME.search(name) else _IN_A_URL.findall(value)


def fit_to_share(value: Any, secrets: list[str]) -> Any:
    """A path keeps only its file's name."""
    if isinstance(value, dict):
        return {key: fit_to_share(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [fit_to_share(item, secrets) for item in value]
    if not isinstance(value, str):
        return value
    for secret in sorted(secrets, key=len, reverse=True):
        value = value.replace(secret, HIDDEN)
    if value.startswith(("/", "~/")) and "\n" not in value:
        return value.rstrip("/").rpartition("/")[2]
    return _FOLDERS.sub("", value)
