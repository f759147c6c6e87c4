"""What happens inside an actor."""

import gc
import os
import signal
import time
from collections import defaultdict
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
from seedsweep.execution.code_bundle import CodeBundle
from seedsweep.execution.heartbeat import WorkerId, shard_monitor
from seedsweep.execution.shard import ONE_THREAD, Failed, Unwritable, run_shard
from seedsweep.storage.drafts import Drafts
from seedsweep.studies import registry

_LARGE_CHUNK = 4 << 20  # bytes. Each message has a fixed cost for the driver
_LARGE_BLOCK = 16 << 20


def set_up(expected: Mapping[str, str], bundle: tuple[Any, ...], device: str = CPU) -> str | None:
    """Makes this process compute what the driver would. Returns the reason if it can't.

    `expected` has the driver's versions, and `bundle` the fields of a `CodeBundle`.
    """
    os.environ.update(ONE_THREAD)
    threadpool_limits(1)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it gives
    # each array's pages back to the kernel, and a cheap replica spends a tenth of its time on that.
    bytes(_LARGE_BLOCK)
    CodeBundle(*bundle).install()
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


def worker_id(node: str) -> WorkerId:
    """Returns what the driver needs to check on this worker."""
    return WorkerId(node, os.getpid(), shard_monitor().progress_file)


def events(
    experiment: Experiment, shard: Shard, interval: float, drafts: Drafts | None = None
) -> Iterator[Chunk | Drafts | Progress | Failed | Unwritable]:
    """Yields a shard's files, its progress at most once in `interval` seconds, and any error.

    If it can reach the `drafts`, it spares the driver by writing the files there.
    """
    if drafts and not drafts.is_within_reach():
        drafts = None
    # A local Ray's workers inherit its block on SIGTERM, and so would a user's subprocesses.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    share = 0.0
    reported_at = time.monotonic()
    try:
        for event in _in_large_chunks(run_shard(experiment, shard, shard_monitor().note_finished)):
            if isinstance(event, Chunk):
                if not drafts:
                    yield event
                elif problem := _write(event, drafts):
                    yield problem
                    return
                continue
            share += event.share
            if time.monotonic() - reported_at > interval:
                yield Progress(share)
                share = 0.0
                reported_at = time.monotonic()
    except GeneratorExit:
        raise
    except BaseException as error:  # users' code can raise any
        failed = Failed.of(error)
    else:
        if drafts:
            yield drafts
        return
    gc.collect()  # an error's frames may hold a whole stack of replicas, and the retry needs room
    yield failed


def _write(chunk: Chunk, drafts: Drafts) -> Unwritable | None:
    try:
        drafts.append(chunk)
    except OSError as error:
        return Unwritable(error)
    return None


def _in_large_chunks(events: Iterator[Chunk | Progress]) -> Iterator[Chunk | Progress]:
    """Passes events on, with each table's small chunks joined."""
    pending: dict[str, bytearray] = defaultdict(bytearray)
    for event in events:
        if isinstance(event, Progress):
            yield event
            continue
        pending[event.table] += event.data
        if len(pending[event.table]) >= _LARGE_CHUNK:
            yield Chunk(event.table, bytes(pending.pop(event.table)))
    for table, data in pending.items():
        yield Chunk(table, bytes(data))
