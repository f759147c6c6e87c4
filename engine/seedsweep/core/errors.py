"""Mistakes that a user can mend, and the wording that helps to mend them."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches

from seedsweep.core.packages import is_ours

Keys = tuple[str | int, ...]
"""The path to a value in nested mappings and lists."""

_MOST_LISTED = 12


class UserError(ValueError):
    """A mistake that the user can mend. It is shown as one message, with no traceback.

    `keys` leads from the settings that were being used to the one at fault, so that a caller who
    knows where they were written can add the file and line.
    """

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys: Keys = keys


def nearest(name: object, valid: Iterable[str]) -> str | None:
    """Returns the valid name that `name` most resembles, if it resembles any."""
    folded = {candidate.casefold(): candidate for candidate in valid}
    matches = get_close_matches(str(name).casefold(), folded, n=1)
    return folded[matches[0]] if matches else None


def did_you_mean(name: object, valid: Iterable[str]) -> str:
    """Returns a sentence to append to a message, or nothing when no valid name is near."""
    match = nearest(name, valid)
    return f" Did you mean {match!r}?" if match else ""


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Returns the message for a misspelt name, with the nearest valid one or else a list."""
    valid = list(valid)
    choices = f" Choose from: {listing(valid)}." if valid else ""
    return f"unknown {what} {name!r}.{did_you_mean(name, valid) or choices}"


def listing(names: Iterable[str]) -> str:
    """Returns the first few names, and a count of the rest."""
    names = list(names)
    shown = ", ".join(names[:_MOST_LISTED])
    rest = len(names) - _MOST_LISTED
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def summary_of(error: BaseException) -> str:
    """Returns an error's type, message and notes, on one line unless the message has several."""
    notes = getattr(error, "__notes__", [])
    first, *rest = f"{type(error).__name__}: {error}".strip().removesuffix(":").splitlines()
    return "\n".join([" ".join([first, *notes]), *rest])


def own_frames(error: BaseException) -> str:
    """Returns the part of an error's traceback that is in the user's own code."""
    frames: list[str] = []
    stack = traceback.walk_tb(error.__traceback__)
    summaries = traceback.extract_tb(error.__traceback__)
    for (frame, _), summary in zip(stack, summaries, strict=True):
        module = str(frame.f_globals.get("__name__"))
        if is_ours(module):
            frames.clear()
        elif not module.startswith(("importlib", "contextlib")):
            frames += traceback.format_list([summary])
    return "".join(frames).rstrip()


def failure_of(error: BaseException) -> str:
    """Returns a message for an error in the user's own code, with their part of the traceback."""
    return f"{summary_of(error)}\n{own_frames(error)}".rstrip()
