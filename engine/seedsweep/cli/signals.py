"""Ctrl-C, a scheduler's SIGTERM and a closed terminal, for the command line."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


def exit_on_interrupt() -> None:
    """Makes Ctrl-C exit at once with no traceback, for while there is nothing to clean up."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))


class Interrupted(BaseException):
    """A signal has stopped the command. `status` is the exit status that a shell expects."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def interruptible() -> Iterator[None]:
    """Lets SIGINT, SIGTERM or SIGHUP unwind the block, and then raises `Interrupted`."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        yield
    except SystemExit:  # Ray replaces the handler of SIGTERM with one that exits
        raise Interrupted(signal.SIGTERM) from None
    except BaseException:  # a library may have turned the KeyboardInterrupt into an ImportError
        if not received:
            raise
        raise Interrupted(received[0]) from None
