"""Keeping users' code from saying twice what it says once in a plain script."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO, cast


@contextmanager
def muted() -> Iterator[None]:
    """Discards what is printed meanwhile. Code that keeps `sys.stdout` is heard afterwards."""
    stream = _Muted(sys.stdout)
    hook, sys.breakpointhook = sys.breakpointhook, lambda *_, **__: None  # no one could see it
    try:
        with redirect_stdout(cast(TextIO, stream)):
            yield
    finally:
        stream.is_muted, sys.breakpointhook = False, hook


class _Muted:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self.is_muted = stream, True

    def write(self, text: str) -> int:
        return len(text) if self.is_muted else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def same_handlers() -> Iterator[None]:
    """Keeps a second import from adding a twin of each logging handler that the first added."""
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    before = {each: list(each.handlers) for each in loggers if isinstance(each, logging.Logger)}
    try:
        yield
    finally:
        for logger, handlers in before.items():
            if set(handlers) < set(logger.handlers):
                logger.handlers = handlers
