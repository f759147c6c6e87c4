"""A private Ray on this machine: it listens on loopback, contacts nothing and joins nothing."""

import logging
import os
import secrets
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any
from unittest import mock

from seedsweep.core.errors import UserError
from seedsweep.core.isolation.hashing import FIXED_HASHES
from seedsweep.core.isolation.processes import kill_with_children
from seedsweep.core.temporary import VARIABLE
from seedsweep.execution.shard import ONE_THREAD

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # Otherwise, under `uv run`, Ray copies the working folder and rebuilds the environment.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Otherwise Ray answers a scheduler's SIGTERM with a dump of its stack, as if it had crashed.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}
_PRIVATE = {
    # Otherwise Ray finds its address by way of a public DNS server, and listens there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Keeps out the machine's other users, with no token file left in the home folder.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}

# Inside another cluster's job, these would ask for that job's runtime environment here too.
_RUNTIME_ENVIRONMENT = "RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_RUNTIME_ENV_HOOK"
# Ray's two agents serve metrics and runtime environments. A run has neither, and they would take a
# second to start. Ray insists on a process for each, so a shell waits there until Ray closes its
# input. A port of −1 is how Ray itself says that a service is absent.
_NO_AGENTS = [
    "--dashboard_agent_command=/bin/sh -c 'read line'",
    "--runtime_env_agent_command=/bin/sh -c 'read line'",
    "--metrics_agent_port=-1",
    "--metrics_export_port=-1",
    "--dashboard_agent_listen_port=-1",
    "--runtime_env_agent_port=-1",
]


def require_unconnected() -> None:
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        raise UserError("this process is already connected to Ray. Call ray.shutdown() first.")


def forget_token() -> None:
    """Ray keeps the first token, and way of checking it, that it finds in a process."""
    core = import_module("ray._raylet")
    core.Config.initialize("")
    core.AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def private_ray(workers: int, scratch: Path, gpus: int = 0) -> Iterator[None]:
    """Starts Ray, with its files in `scratch`, and stops it on leaving."""
    require_unconnected()
    settings = QUIET | _PRIVATE | ONE_THREAD | FIXED_HASHES | {VARIABLE: str(scratch)}
    with mock.patch.dict(os.environ, settings):
        for name in _RUNTIME_ENVIRONMENT:
            os.environ.pop(name, None)
        import ray
        from ray._private import node, ray_constants, services

        forget_token()
        start = services.start_ray_process

        def without_agents(command: list[str], kind: str, **options: Any) -> Any:
            is_raylet = kind == ray_constants.PROCESS_TYPE_RAYLET
            with _sigterm_blocked():
                return start(command + _NO_AGENTS * is_raylet, kind, **options)

        try:
            with (
                # The API server asks cloud metadata addresses which cloud this is, and no setting
                # stops it. These patches raise, before anything starts, if Ray renames the target.
                mock.patch.object(node.Node, "start_api_server"),
                mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
                # Nothing needs the autoscaler or the workers' output, and each is slow to start.
                mock.patch.object(node.Node, "start_monitor"),
                mock.patch.object(node.Node, "start_log_monitor"),
                mock.patch.object(services, "start_ray_process", without_agents),
            ):
                ray.init(
                    address="local",
                    num_cpus=workers,
                    num_gpus=gpus,
                    include_dashboard=False,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                    _temp_dir=str(scratch),
                )
            yield
        finally:
            with mock.patch.object(node.Node, "kill_all_processes", _kill_all):
                ray.shutdown()


@contextmanager
def _sigterm_blocked() -> Iterator[None]:
    """Processes started meanwhile never get it, as Ray's never get Ctrl-C.

    A scheduler sends it to all of a job's processes. If Ray's ended first, they would take the
    driver with them, before it had put its folder in order.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _kill_all(node: Any, **_: object) -> None:
    """Ray would give its processes a second to end in good order. They hold nothing to save."""
    for each in chain.from_iterable(node.all_processes.values()):
        if each.process.poll() is None:
            kill_with_children(each.process.pid)
        each.process.wait()
    node.all_processes.clear()
