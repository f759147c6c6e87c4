"""What a page or a log that gets passed on must not hold: keys, and the machine's folders."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

_WORDS = "token|secret|passw(?:or)?d|passphrase|pwd|credentials?|auth|authorization|(?<!item_)key"
_SECRET_NAME = re.compile(f"(?:{_WORDS}|key_id|bearer|cookie)$", re.IGNORECASE)
# Before a URL's host, or after `password=` in a URL or a connection string.
_WITHIN_TEXT = re.compile(rf"://([^/@\s]+)@|(?:{_WORDS}|sig|signature)=([^&;\s]+)", re.IGNORECASE)
# The folders of an absolute path: in quotes, after a URL's scheme, or standing alone.
_FOLDERS = re.compile(
    r"""(?<=['"])/[^'"\n]*/|(?<=://)/+(?:[^/\n]+/)+|(?<![\w.:/)\]])~?/(?:[^/\s'"]+/)+"""
)
_SHORTEST = 6  # characters. Hiding a shorter text wherever it stands would garble the rest
_HIDDEN = "(hidden)"


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """Yields the values under names such as `token`, and passwords within URLs and other texts."""
    if isinstance(value, dict):
        for key, item in value.items():
            # Everything inside a secret mapping is secret, whatever its own key.
            yield from secrets_in(item, name if _SECRET_NAME.search(name) else str(key))
    elif isinstance(value, list):
        for item in value:
            yield from secrets_in(item, name)
    elif _SECRET_NAME.search(name) and type(value) is not bool and value not in (None, ""):
        yield str(value)
    elif isinstance(value, str):
        yield from map("".join, _WITHIN_TEXT.findall(value))


def fit_to_share(value: Any, secrets: list[str], folders: Iterable[str]) -> Any:
    """Returns the value with its secrets hidden, and each path cut down to its file's name.

    `folders` are known to be this machine's, so they are found even if they have spaces.
    """
    if isinstance(value, dict):
        return {key: fit_to_share(item, secrets, folders) for key, item in value.items()}
    if isinstance(value, list):
        return [fit_to_share(item, secrets, folders) for item in value]
    if not isinstance(value, str):
        return _HIDDEN if len(str(value)) >= _SHORTEST and str(value) in secrets else value
    return _text_to_share(value, secrets, folders)


def _text_to_share(text: str, secrets: list[str], folders: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST or text == secret:
            text = text.replace(secret, _HIDDEN)
    if text.startswith(("/", "~/")) and "\n" not in text:
        return text.rstrip("/").rpartition("/")[2]
    for folder in folders:  # a space in one would end the pattern's match
        text = text.replace(folder, folder.replace(" ", "_"))
    return _FOLDERS.sub("", text)
