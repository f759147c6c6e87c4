"""The process that runs users' code. It tells its parent of each step, and then of the result."""

import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from multiprocessing.connection import Connection
from typing import NamedTuple

from seedsweep.core.errors import UserError, failure_of, own_frames, summary_of

_parent: Connection | None = None
_server = os.getpid()


class Step(NamedTuple):
    what: str  # such as "the import of mine"
    optional: str | None = None  # for a step that can be left out, the name to leave it out by


@contextmanager
def users_code(what: str, optional: str | None = None) -> Iterator[None]:
    """Around a step that runs it, so that the parent can time the step, and name it."""
    _tell("start", Step(what, optional))
    try:
        with chdir("."):  # which undoes any change of folder
            yield
    except BaseException as error:
        if not isinstance(error, Exception):  # and so meant to end the process
            _tell("stopped", f"raised {summary_of(error)}.")
        elif _parent and not isinstance(error, UserError) and own_frames(error):
            raise UserError(f"{what} failed: {failure_of(error)}") from None
        raise
    finally:
        _tell("finish", None)


def note_progress() -> None:
    """Within a step, this starts its time anew."""
    _tell("progress", None)


def _tell(kind: str, value: object) -> None:
    if _parent and os.getpid() == _server:  # and not a fork of it
        _parent.send((kind, value))


def serve(socket: int, stack: str) -> None:
    global _parent
    _parent, sys.dont_write_bytecode = Connection(socket), True
    os.set_inheritable(socket, False)
    file = os.open(stack, os.O_WRONLY)
    faulthandler.enable(file, all_threads=False)
    faulthandler.register(signal.SIGUSR2, file, all_threads=False)
    signal.signal(signal.SIGINT, lambda *_: None)  # the parent gets it too, and ends this process
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    try:
        function, arguments = _parent.recv()
        for item in function(*arguments):
            _tell("item", item)
    except UserError as error:
        _tell("error", error)
    except OSError as error:
        _tell("error", OSError(error.errno, error.strerror or str(error), error.filename))
    except SystemExit:  # that of a fork, or one that has been told of
        raise
    except BaseException:
        _tell("error", RuntimeError(traceback.format_exc()))
    else:
        _tell("end", None)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
