"""A private Ray on this machine: it listens on loopback, contacts nothing and joins nothing."""

import logging
import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from seedsweep.core import temporary
from seedsweep.core.errors import UserError
from seedsweep.core.isolation.hashing import FIXED_HASHES
from seedsweep.execution.ray_patches import forget_token, patched_for_local_run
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


@contextmanager
def private_ray(workers: int, scratch: Path, gpus: int = 0) -> Iterator[None]:
    """Starts Ray, with its files in `scratch`, and stops it on leaving."""
    require_unconnected()
    variables = QUIET | _PRIVATE | ONE_THREAD | FIXED_HASHES | {temporary.VARIABLE: str(scratch)}
    with environment_with(variables):
        for name in _RUNTIME_ENVIRONMENT:
            os.environ.pop(name, None)
        import ray

        forget_token()
        with patched_for_local_run():
            try:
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
                ray.shutdown()


def require_unconnected() -> None:
    """Raises a UserError if this process is already connected to Ray."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        raise UserError("this process is already connected to Ray. Call ray.shutdown() first.")


@contextmanager
def environment_with(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets environment variables, and on leaving undoes every change, Ray's own included."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
