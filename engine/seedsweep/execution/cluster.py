"""Joining a Ray cluster that the user has named."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from seedsweep.core import units
from seedsweep.core.errors import UserError
from seedsweep.execution.local_ray import QUIET, environment_with, require_unconnected
from seedsweep.execution.ray_patches import forget_token, reread_loopback_switch

# Ray retries an address for many minutes, in calls that nothing interrupts. So another process
# tries it first.
_PROBE = """
import os, sys, ray
try:
    ray.init(address=sys.argv[1], log_to_driver=False)
    ray.shutdown()
except Exception as error:
    print(f"{type(error).__name__}: {error}", flush=True)
    os._exit(1)
"""


@contextmanager
def joined(address: str, wait: float) -> Iterator[None]:
    """Connects to the cluster, and disconnects on leaving. Raises a UserError if it can't."""
    if "://" in address or address == "local":
        raise UserError(
            f"--address takes the HOST:PORT that `ray start --head` prints, or auto, not {address}."
            " To start a run from outside the cluster, use `ray job submit`."
        )
    require_unconnected()
    with environment_with(QUIET):
        _probe(address, wait)
        import ray

        # An earlier local run in this process has left its token and its loopback switch in Ray.
        forget_token()
        reread_loopback_switch()
        try:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
            yield
        finally:
            ray.shutdown()


def _probe(address: str, wait: float) -> None:
    """Raises a UserError unless a child process can join the cluster within `wait` seconds."""
    command = [sys.executable, "-P", "-c", _PROBE, address]
    try:
        probe = subprocess.run(command, capture_output=True, text=True, timeout=wait, check=False)
    except subprocess.TimeoutExpired:
        raise UserError(
            f"no Ray cluster took this run at {address} within {units.duration(wait)}. Check the "
            "address and its port (usually 6379), and that this machine is one of its nodes."
        ) from None
    if probe.returncode:
        reason = probe.stdout.strip() or probe.stderr.strip().rpartition("\n")[2]
        raise UserError(f"the Ray cluster at {address} can't be joined. {' '.join(reason.split())}")
