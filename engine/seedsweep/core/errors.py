"""Mistakes that a user can mend, and the wording that helps to mend them."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches

from seedsweep.core.packages import is_ours

Keys = tuple[str | int, ...]
"""The way to a value in nested mappings and lists."""

_MOST_LISTED = 12


class UserError(ValueError):
    """Shown as one message, with no traceback.

    `keys` leads from the settings that were being used to the one at fault, so that a caller who
    knows where they were written can add the file and line.
    """

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys: Keys = keys


def nearest(name: object, valid: Iterable[str]) -> str | None:
    """The valid name that `name` most resembles, if it resembles any."""
    folded = {candidate.casefold(): candidate for candidate in valid}
    matches = get_close_matches(str(name).casefold(), folded, n=1)
    return folded[matches[0]] if matches else None


def did_you_mean(name: object, valid: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no valid name is near."""
    match = nearest(name, valid)
    return f" Did you mean {match!r}?" if match else ""


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """A message for a misspelt name."""
    valid = list(valid)
    choices = f" Choose from: {listing(valid)}." if valid else ""
    return f"unknown {what} {name!r}.{did_you_mean(name, valid) or choices}"


def listing(names: Iterable[str]) -> str:
    """The first few names, and a count of the rest."""
    names = list(names)
    rest = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def summary_of(error: BaseException) -> str:
    """Its type, message and notes. Only a message of several lines gives more than one."""
    notes = getattr(error, "__notes__", [])
    first, *rest = f"{type(error).__name__}: {error}".strip().removesuffix(":").splitlines()
    return "\n".join([" ".join([first, *notes]), *rest])


def own_frames(error: BaseException) -> str:
    """The part of its traceback that lies beyond seedsweep's code."""
    frames: list[str] = []
    for (frame, _), text in zip(
        traceback.walk_tb(error.__traceback__),
        traceback.extract_tb(error.__traceback__),
        strict=True,
    ):
        module = str(frame.f_globals.get("__name__"))
        if is_ours(module):
            frames.clear()
        elif not module.startswith(("importlib", "contextlib")):
            frames += traceback.format_list([text])
    return "".join(frames).rstrip()


def failure_of(error: BaseException) -> str:
    """An error in a user's own code, for a message."""
    return f"{summary_of(error)}\n{own_frames(error)}".rstrip()
