"""Every use of Ray's private parts. Check each one before widening the bounds on Ray's version.

Ray reads some settings as it is imported, so it is imported here only inside the functions.
"""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain
from typing import Any, NamedTuple

from seedsweep.core.isolation.processes import kill_with_children

# The raylet insists on a process for each agent, so a shell waits there until Ray closes its input.
# A port of −1 is how Ray itself says that a service is absent.
_NO_AGENTS = [
    "--dashboard_agent_command=/bin/sh -c 'read line'",
    "--runtime_env_agent_command=/bin/sh -c 'read line'",
    "--metrics_agent_port=-1",
    "--metrics_export_port=-1",
    "--dashboard_agent_listen_port=-1",
    "--runtime_env_agent_port=-1",
]


class _Patch(NamedTuple):
    owner: object  # a module or a class
    name: str
    replacement: object


@contextmanager
def patched_for_local_run() -> Iterator[None]:
    """Patches Ray until the block ends. Raises AttributeError at once if a target is missing."""
    patches = _patches()
    originals = [getattr(patch.owner, patch.name) for patch in patches]
    try:
        for patch in patches:
            setattr(patch.owner, patch.name, patch.replacement)
        yield
    finally:
        for patch, original in zip(patches, originals, strict=True):
            setattr(patch.owner, patch.name, original)


def _patches() -> list[_Patch]:
    """Returns the patches, each under the reason for it. Times are from a machine of two cores."""
    from ray._private import ray_constants, services
    from ray._private.node import Node

    start_process = _starter(services.start_ray_process, ray_constants.PROCESS_TYPE_RAYLET)
    return [
        # Privacy. The API server asks cloud metadata addresses which cloud this is, and no setting
        # stops it.
        _Patch(Node, "start_api_server", _do_nothing),
        # Privacy. This keeps Ray on loopback. Its environment variable comes too late if the user
        # has already imported Ray.
        _Patch(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Correctness: see `sigterm_blocked`. And speed: a run uses neither metrics nor runtime
        # environments, whose two agents would add 1 s to its start, and 100 MB.
        _Patch(services, "start_ray_process", start_process),
        # Speed. A run uses neither the autoscaler nor the workers' output. Each of these processes
        # would take 0.3 to 0.4 s of CPU time while the workers start, and 50 MB.
        _Patch(Node, "start_monitor", _do_nothing),
        _Patch(Node, "start_log_monitor", _do_nothing),
        # Speed. Ray would wait 2 s in all for its processes to heed the SIGTERM that they block.
        _Patch(Node, "kill_all_processes", _kill_at_once),
    ]


def forget_token() -> None:
    """Makes Ray read its token and authentication mode again. It keeps the first that it finds."""
    core = import_module("ray._raylet")
    core.Config.initialize("")
    core.AuthenticationTokenLoader.instance().reset_cache()


def reread_loopback_switch() -> None:
    """Lets Ray leave loopback, as it would have if a local run hadn't been first to import it."""
    from ray._private import ray_constants

    if ray_constants.ENABLE_RAY_CLUSTER:  # reading it also fails loudly if Ray has renamed it
        return
    switch = os.environ.get(ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR, sys.platform == "linux")
    ray_constants.ENABLE_RAY_CLUSTER = str(switch).lower() in ("1", "true")


def _do_nothing(*_: object, **__: object) -> None:
    pass


def _starter(start: Callable[..., Any], raylet: str) -> Callable[..., Any]:
    """Wraps Ray's way of starting a process: it blocks SIGTERM, and gives the raylet no agents."""

    def start_process(command: list[str], kind: str, **options: Any) -> Any:
        if kind == raylet:
            command = command + _NO_AGENTS
        with sigterm_blocked():
            return start(command, kind, **options)

    return start_process


@contextmanager
def sigterm_blocked() -> Iterator[None]:
    """Blocks SIGTERM in processes that are started meanwhile, as Ray itself blocks Ctrl-C.

    A scheduler sends SIGTERM to all of a job's processes. If Ray's ended first, they would take the
    driver with them before it had put its folder in order.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _kill_at_once(node: Any, **_: object) -> None:
    """Kills a node's processes and their children. They hold nothing that needs saving."""
    for each in chain.from_iterable(node.all_processes.values()):
        if each.process.poll() is None:
            kill_with_children(each.process.pid)
        each.process.wait()
    node.all_processes.clear()
