"""What happens inside an actor."""

import gc
import os
import signal
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from seedsweep.core.cells import CPU
from seedsweep.core.errors import UserError
from seedsweep.core.shards import Progress, Shard
from seedsweep.core.sources import installation
from seedsweep.core.tables import Chunk
from seedsweep.core.workloads import Experiment
from seedsweep.execution.modules import install
from seedsweep.execution.shard import ONE_THREAD, Failed, failure, run_shard
from seedsweep.execution.vitals import Identity, tracker
from seedsweep.studies import registry


def set_up(expected: Mapping[str, str], shipment: tuple[Any, ...], device: str = CPU) -> str | None:
    """Makes this process compute what the driver would, or says why it can't."""
    os.environ.update(ONE_THREAD)
    threadpool_limits(1)
    install(*shipment)
    # Ray would keep every line on the node's disk. To see them, there is `seedsweep replay`.
    with Path(os.devnull).open("w") as nowhere:
        for stream in 1, 2:
            os.dup2(nowhere.fileno(), stream)
    if device != CPU:
        try:
            registry.device(device).count()
        except UserError as error:
            return str(error).rstrip(".")
    found = installation(expected.keys() - {"seedsweep"})
    differences = [
        f"{name} {found[name]}, where the driver has {version}"
        for name, version in expected.items()
        if found[name] != version
    ]
    return f"it has {'; '.join(differences)}" if differences else None


def identity(node: str) -> Identity:
    return Identity(node, os.getpid(), tracker().counter)


def events(
    experiment: Experiment, shard: Shard, interval: float
) -> Iterator[Chunk | Progress | Failed]:
    """The shard's files, and its progress at most once in `interval` seconds."""
    # A local Ray hands its block on, and a user's own subprocesses would then ignore the signal.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    share, reported = 0.0, time.monotonic()
    try:
        for event in run_shard(experiment, shard, tracker().note):
            if isinstance(event, Chunk):
                yield event
                continue
            share += event.share
            if time.monotonic() - reported > interval:
                yield Progress(share)
                share, reported = 0.0, time.monotonic()
    except GeneratorExit:
        raise
    except BaseException as error:  # users' code can raise any
        failed = failure(error)
    else:
        return
    gc.collect()  # an error's frames may hold a whole stack of replicas, and the retry needs room
    yield failed
