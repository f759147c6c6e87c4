"""Ctrl-C, a scheduler's SIGTERM and a closed terminal, for the command line."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


def exit_on_interrupt() -> None:
    """At once, and with no traceback, until there is something to put in order first."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def interruptible() -> Iterator[None]:
    """Each signal unwinds the block, which then raises `Interrupted`."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        yield
    except SystemExit:  # Ray's own handler takes the place of ours
        raise Interrupted(signal.SIGTERM) from None
    except BaseException:  # a library that was being imported may have made an ImportError of it
        if not received:
            raise
        raise Interrupted(received[0]) from None
