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
_own_pid = os.getpid()


class Step(NamedTuple):
    """A stretch of the user's code, which the parent times, and names if it goes wrong."""

    what: str  # such as "the import of mine"
    optional: str | None = None  # for a step that can be left out, the name to leave it out by


@contextmanager
def users_code(what: str, optional: str | None = None) -> Iterator[None]:
    """Marks a block as running the user's code, so that the parent can time it and name it.

    It also undoes any change of the current folder. See `Step` for the arguments.
    """
    _send("start", Step(what, optional))
    try:
        with chdir("."):
            yield
    except BaseException as error:
        if not isinstance(error, Exception):  # and so meant to end the process
            _send("stopped", f"raised {summary_of(error)}.")
        elif _parent and not isinstance(error, UserError) and own_frames(error):
            raise UserError(f"{what} failed: {failure_of(error)}") from None
        raise
    finally:
        _send("finish", None)


def note_progress() -> None:
    """Tells the parent that the current step is getting on, which restarts its time limit."""
    _send("progress", None)


def _send(kind: str, value: object) -> None:
    if _parent and os.getpid() == _own_pid:  # and not a fork of it
        _parent.send((kind, value))


def serve(socket: int, stack: str) -> None:
    """Runs the generator that the parent sends over `socket`, and sends back what it yields.

    On a crash, or when the parent asks with SIGUSR2, the stack is written to the file `stack`.
    """
    global _parent
    _parent = Connection(socket)
    sys.dont_write_bytecode = True
    os.set_inheritable(socket, False)
    file = os.open(stack, os.O_WRONLY)
    faulthandler.enable(file, all_threads=False)
    faulthandler.register(signal.SIGUSR2, file, all_threads=False)
    signal.signal(signal.SIGINT, lambda *_: None)  # the parent gets it too, and ends this process
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    try:
        function, arguments = _parent.recv()
        for item in function(*arguments):
            _send("item", item)
    except UserError as error:
        _send("error", error)
    except OSError as error:
        _send("error", OSError(error.errno, error.strerror or str(error), error.filename))
    except SystemExit:  # that of a fork, or one that `users_code` has reported
        raise
    except BaseException:
        _send("error", RuntimeError(traceback.format_exc()))
    else:
        _send("end", None)


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
