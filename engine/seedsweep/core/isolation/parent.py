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

from seedsweep.core import temporary, units
from seedsweep.core.errors import UserError
from seedsweep.core.isolation.child import Step
from seedsweep.core.isolation.hashing import FIXED_HASHES
from seedsweep.core.isolation.processes import (
    SHORTEST_STALL,
    IdleTimer,
    kill_with_children,
    weighted_cpu_seconds,
)
from seedsweep.core.isolation.stacks import CodeLine, users_line

T = TypeVar("T")

_CHILD = """
import sys
socket, stack, *sys.path[:] = sys.argv[1:]
from seedsweep.core.isolation.child import serve
serve(int(socket), stack)
"""
_TICK = 0.25  # seconds between looks at the child
_MOST_OUTPUT = 10_000  # bytes
_BUSY_PATIENCE = 10  # times `wait`, for code that is using a CPU


class StoppedError(UserError):
    """The child exited, crashed or hung during a step."""

    def __init__(self, step: Step, how: str) -> None:
        super().__init__(f"{step.what} {how}")
        self.step = step


def isolated(
    function: Callable[..., Iterator[T]],
    *arguments: Any,
    wait: float | None,
    say: Callable[[str], None],
) -> Iterator[T]:
    """Yields what the generator `function` yields in a child process.

    A step that hangs for about `wait` seconds is stopped, and what the child prints goes to `say`.
    With no `wait`, the child has the terminal, and no limit of time.
    """
    near, far = Pipe()
    with tempfile.TemporaryDirectory(prefix="seedsweep-call-") as folder, near:
        stack = Path(folder, "stack")
        stack.touch()
        with far:
            child = _start(far, stack, is_detached=bool(wait))
        relay = threading.Thread(target=_relay, args=(child.stdout, say), daemon=True)
        relay.start()
        try:
            with suppress(ConnectionError):  # the supervisor reports its death
                near.send((function, arguments))
            yield from _Supervisor(child, near, stack, wait, say).results()
            with suppress(subprocess.TimeoutExpired):
                child.wait(0 if wait else 5)  # to close the files that the user has come for
        finally:
            _stop(child, is_detached=bool(wait))
            relay.join(1)


def _start(connection: Connection, stack: Path, is_detached: bool) -> subprocess.Popen[bytes]:
    """Starts the child. A detached one has a session of its own, and a pipe for its output."""
    options: dict[str, Any] = {}
    if is_detached:
        options = {
            "start_new_session": True,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
    arguments = map(str, [connection.fileno(), stack, *sys.path])
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-c", _CHILD, *arguments],
        env=os.environ | FIXED_HASHES | {temporary.VARIABLE: str(stack.parent)},
        pass_fds=[connection.fileno()],
        **options,
    )


def _stop(child: subprocess.Popen[bytes], is_detached: bool) -> None:
    """Ends the child, and if it is detached, whatever it has left running."""
    if child.poll() is None:
        kill_with_children(child.pid)
    if is_detached:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()


class _Supervisor:
    """Receives the child's messages, and times the step that it is in."""

    def __init__(
        self,
        child: subprocess.Popen[bytes],
        connection: Connection,
        stack: Path,
        wait: float | None,
        say: Callable[[str], None],
    ) -> None:
        self._child = child
        self._connection = connection
        self._stack = stack
        self._wait = wait
        self._say = say
        self._steps: list[Step] = []  # one inside another, the innermost last
        self._silence = 0.0  # seconds since the last message
        self._idle = IdleTimer()

    def results(self) -> Iterator[Any]:
        """Yields the child's items until it ends, and raises its error if it has one."""
        while True:
            kind, value = self._receive()
            self._silence = 0.0
            self._idle = IdleTimer()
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
        """Waits for the next message. Raises a StoppedError if the child dies or hangs first."""
        with suppress(EOFError, ConnectionError):
            while not self._connection.poll(_TICK):
                if self._child.poll() is not None:  # a process of its own still holds the socket
                    raise EOFError
                if self._steps and self._wait:
                    self._check_time(self._steps[-1], self._wait)
            message: tuple[str, Any] = self._connection.recv()
            return message
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        status = self._child.returncode or 0
        how = f"ended its process, with status {status}"
        if status < 0:
            how = f"crashed or was killed ({signal.strsignal(-status)})"
        step = self._steps[-1] if self._steps else Step("the process that reads the study's code")
        raise StoppedError(step, f"{how}{self._where()}.")

    def _check_time(self, step: Step, wait: float) -> None:
        """Counts one tick, and raises a StoppedError if the step has taken too long."""
        before = self._silence
        self._silence += _TICK
        self._idle.update(weighted_cpu_seconds(self._child.pid, self._child.pid), _TICK)
        limit = wait / 2 if step.optional else wait * _BUSY_PATIENCE
        is_late = self._silence > limit or self._idle.seconds > wait
        if is_late and self._silence > SHORTEST_STALL:
            self._child.send_signal(signal.SIGUSR2)  # which makes it write its stack
            time.sleep(_TICK)
            stuck = f"didn't finish in {units.duration(self._silence)}{self._where()}"
            raise StoppedError(step, f"{stuck}. If it is only slow, raise --wait.")
        if before <= SHORTEST_STALL / 2 < self._silence:
            self._say(f"Waiting for {step.what}.")

    def _where(self) -> str:
        """Returns a clause that names the user's line, from the stack that the child wrote."""
        text = self._stack.read_text(errors="replace")
        frames = re.findall(r'File "(.*)", line (\d+) in (.*)', text)
        line = users_line(CodeLine(file, int(number), name) for file, number, name in frames)
        return f", at {line}" if line else ""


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
