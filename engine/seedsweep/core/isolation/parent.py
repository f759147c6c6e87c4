"""Starting and watching the process that runs users' code, which has Python's hashes fixed."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, Any, TypeVar

from seedsweep.core import units
from seedsweep.core.errors import UserError
from seedsweep.core.isolation.child import Step
from seedsweep.core.isolation.hashing import FIXED_HASHES
from seedsweep.core.isolation.processes import SHORTEST_STALL, Activity, kill_with_children, look_at
from seedsweep.core.packages import our_folders
from seedsweep.core.temporary import VARIABLE

T = TypeVar("T")

_CHILD = """
import sys
socket, stack, *sys.path[:] = sys.argv[1:]
from seedsweep.core.isolation.child import serve
serve(int(socket), stack)
"""
_TICK = 0.25
_MOST_OUTPUT = 10_000  # bytes
_BUSY_PATIENCE = 10  # times `wait`, for code that is using a CPU


class StoppedError(UserError):
    def __init__(self, step: Step, how: str) -> None:
        super().__init__(f"{step.what} {how}")
        self.step = step


def isolated(
    function: Callable[..., Iterator[T]],
    *arguments: Any,
    wait: float | None,
    say: Callable[[str], None],
) -> Iterator[T]:
    """What the function yields there. With no `wait`, it has the terminal, and no limit of time."""
    near, far = Pipe()
    with tempfile.TemporaryDirectory(prefix="seedsweep-call-") as folder, near:
        stack = Path(folder, "stack")
        stack.touch()
        streams: dict[str, Any] = {}
        if wait:
            streams = {
                "start_new_session": True,
                "stdin": subprocess.DEVNULL,
                "stdout": subprocess.PIPE,
                "stderr": subprocess.STDOUT,
            }
        with far:
            given = map(str, [far.fileno(), stack, *sys.path])
            child = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", _CHILD, *given],
                env=os.environ | FIXED_HASHES | {VARIABLE: folder},
                pass_fds=[far.fileno()],
                **streams,
            )
        relay = threading.Thread(target=_relay, args=(child.stdout, say), daemon=True)
        relay.start()
        try:
            with suppress(ConnectionError):  # its death is reported below
                near.send((function, arguments))
            yield from _Supervisor(child, near, stack, wait, say).results()
            with suppress(subprocess.TimeoutExpired):
                child.wait(0 if wait else 5)  # to close the files that the user has come for
        finally:
            if child.poll() is None:
                kill_with_children(child.pid)
            if wait:  # and whatever it has left running
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            relay.join(1)


class _Supervisor:
    def __init__(
        self,
        child: subprocess.Popen[bytes],
        connection: Connection,
        stack: Path,
        wait: float | None,
        say: Callable[[str], None],
    ) -> None:
        self._child, self._connection, self._stack = child, connection, stack
        self._wait, self._say = wait, say
        self._steps: list[Step] = []
        self._seconds, self._activity = 0.0, Activity()

    def results(self) -> Iterator[Any]:
        while True:
            kind, value = self._receive()
            self._seconds, self._activity = 0.0, Activity()
            match kind:
                case "start":
                    self._steps.append(value)
                case "finish":
                    self._steps.pop()
                case "stopped":
                    raise StoppedError(self._steps[-1], value)
                case "item":
                    yield value
                case "error":
                    raise value
                case "end":
                    return

    def _receive(self) -> tuple[str, Any]:
        with suppress(EOFError, ConnectionError):
            while not self._connection.poll(_TICK):
                if self._child.poll() is not None:  # a process of its own still holds the socket
                    raise EOFError
                if self._steps and self._wait:
                    self._watch(self._steps[-1], self._wait)
            message: tuple[str, Any] = self._connection.recv()
            return message
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        status = self._child.returncode or 0
        how = f"ended its process, with status {status}"
        if status < 0:
            how = f"crashed or was killed ({signal.strsignal(-status)})"
        step = self._steps[-1] if self._steps else Step("the process that reads the study's code")
        raise StoppedError(step, f"{how}{self._line()}.")

    def _watch(self, step: Step, wait: float) -> None:
        self._seconds += _TICK
        self._activity.note(look_at(self._child.pid, self._child.pid), _TICK)
        limit = wait / 2 if step.optional else wait * _BUSY_PATIENCE
        if self._seconds > SHORTEST_STALL and (
            self._seconds > limit or self._activity.asleep > wait
        ):
            self._child.send_signal(signal.SIGUSR2)
            time.sleep(_TICK)
            stuck = f"didn't finish in {units.duration(self._seconds)}{self._line()}"
            raise StoppedError(step, f"{stuck}. If it is only slow, raise --wait.")
        if self._seconds - _TICK <= SHORTEST_STALL / 2 < self._seconds:
            self._say(f"Waiting for {step.what}.")

    def _line(self) -> str:
        """The user's innermost line, from the stack that the child wrote as it was stopped."""
        frames = re.findall(
            r'File "(.*)", line (\d+) in (.*)', self._stack.read_text(errors="replace")
        )
        ours = our_folders()
        for file, line, function in frames:
            if any(map(Path(file).is_relative_to, ours)):
                break
            if not re.search(r"^<|/lib/python3\.\d+/", file):
                return f", at {file}, line {line}, in {function}"
        return ""


def _relay(output: IO[bytes] | None, say: Callable[[str], None]) -> None:
    """Shows the start of what the code prints, and drains the rest."""
    if output is None:
        return
    with output:
        left = _MOST_OUTPUT
        while left > 0 and (line := output.readline(left)):
            say(line.decode(errors="replace").rstrip())
            left -= len(line)
        if output.read(1):
            say("The rest of what your code prints is left out.")
        while output.read(1 << 16):
            pass
