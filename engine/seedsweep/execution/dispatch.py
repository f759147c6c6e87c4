"""Shards go out to the actors, and their files come back to the store."""

import io
import random
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from seedsweep.core.cells import CPU, AnyCell
from seedsweep.core.errors import UserError
from seedsweep.core.seed_sets import SeedSet, seed_set
from seedsweep.core.shards import Progress, Shard
from seedsweep.core.sources import installation
from seedsweep.core.tables import Chunk
from seedsweep.execution.cluster import joined
from seedsweep.execution.code_bundle import CodeBundle
from seedsweep.execution.local_ray import private_ray
from seedsweep.execution.memory import workers_that_fit
from seedsweep.execution.progress import ProgressBar
from seedsweep.execution.queue import ShardQueue
from seedsweep.execution.retries import Retries
from seedsweep.execution.shard import Failed, Lost, Stalled, Unwritable
from seedsweep.planning.plan import Plan
from seedsweep.planning.sharding import make_shards, total_seconds
from seedsweep.storage.drafts import Drafts
from seedsweep.storage.manifest import Failure
from seedsweep.storage.store import Attempt
from seedsweep.studies import registry

if TYPE_CHECKING:
    from seedsweep.execution.pool import Pool

_COMMITTERS = 32  # a commit mostly waits, for a disk or for S3
_MOST_PENDING_COMMITS = 4 * _COMMITTERS
_RECORD_SECONDS = 2.0  # between writes of the manifest, while failures keep coming

RecordProblems = Callable[[list[Failure], list[str]], None]
"""Stores the failures and the stalls so far."""


@dataclass(frozen=True)
class Compute:
    """Where replicas run."""

    workers: int | None = None  # None for one on each core
    address: str | None = None  # None for a private Ray on this machine
    wait: float = 60.0  # seconds, for a worker or a cluster that doesn't answer

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise UserError(f"workers should be 1 or more, not {self.workers}.")


class Dispatcher:
    """Runs a study's missing replicas on Ray, which it starts or joins only once it is needed."""

    def __init__(
        self, plans: Sequence[Plan], compute: Compute, scratch: Path, say: Callable[[str], None]
    ) -> None:
        """`plans` are all that the study may come to run. The pool is sized for each."""
        self._plans = plans
        self._compute = compute
        self._scratch = scratch
        self._say = say
        self._pool: Pool | None = None
        self._ray = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ray.close()

    def connect(self) -> "Pool":
        """Returns the pool of workers. The first call starts Ray, or joins the cluster."""
        if self._pool:
            return self._pool
        largest = max(self._plans, key=Plan.worker_memory)
        devices = {cell.device for plan in self._plans for cell in plan.estimates}
        # Ray tells of lost workers on standard output, which is for tables.
        self._ray.enter_context(redirect_stdout(io.StringIO()))
        self._ray.callback(random.setstate, random.getstate())  # Ray draws its ports from it
        workers = self._compute.workers
        memory = {}
        inputs: set[str] = set()
        if self._compute.address:
            self._ray.enter_context(joined(self._compute.address, self._compute.wait))
            for device in devices:
                memory[device] = max(plan.worker_memory(device) for plan in self._plans)
            for plan in self._plans:
                inputs.update(*plan.inputs.values())
        else:
            workers = workers_that_fit(largest, workers, max(plan.replicas for plan in self._plans))
            gpus = sum(registry.device(device).count() for device in devices - {CPU})
            self._ray.enter_context(private_ray(workers, self._scratch, gpus))

        from seedsweep.execution.pool import Pool, PoolOptions  # only now may Ray be imported

        self._pool = Pool(
            largest.experiments,
            installation(largest.sources.libraries),
            CodeBundle.of(largest.sources, inputs),
            PoolOptions(workers, memory, self._compute.wait),
            self._say,
        )
        return self._pool

    def run(
        self,
        plan: Plan,
        missing: Mapping[AnyCell, SeedSet],
        new_attempt: Callable[[], Attempt],
        bar: ProgressBar,
        record: RecordProblems,
    ) -> None:
        """Runs the missing replicas. `record` is given the failures and stalls, as they change."""
        pool = self.connect()
        queue = _make_queue(plan, missing, pool)
        have_results = {cell for cell, seeds in missing.items() if seeds != seed_set(plan.seeds)}
        retries = Retries(queue, have_results)
        problems = _ProblemRecorder(retries, record)
        with _ShardFiles(new_attempt) as files:
            for shard, event in pool.run(queue, plan.estimates, files.drafts):
                if isinstance(event, Chunk):
                    files.append(shard, event)
                elif isinstance(event, Drafts):
                    files.adopt(shard, event)
                elif isinstance(event, Unwritable):
                    raise event.error
                elif isinstance(event, Progress):
                    bar.advance(shard, event.share)
                elif isinstance(event, Stalled):
                    if not (event.is_hopeless or event.suspects in retries.stalls):
                        bar.note_stall(event)
                    if retries.note_stall(shard, event):
                        pool.abandon(shard)
                        files.discard(shard)
                        bar.discard(shard)
                    problems.record()
                elif isinstance(event, Failed | Lost):
                    files.discard(shard)
                    bar.discard(shard)
                    retries.note_failure(shard, event)
                    if isinstance(event, Lost):
                        bar.note_loss()
                else:  # it has finished
                    files.commit(shard)
                    bar.finish(shard)
                    retries.note_success(shard)
                files.check_commits()
                problems.record(at_most_every=_RECORD_SECONDS)
        problems.record()


def _make_queue(plan: Plan, missing: Mapping[AnyCell, SeedSet], pool: "Pool") -> ShardQueue:
    """Returns the missing replicas in shards that suit each device's number of workers."""
    shards = []
    for device in {cell.device for cell in missing}:
        of_device = {cell: seeds for cell, seeds in missing.items() if cell.device == device}
        seconds = total_seconds(plan.estimates, of_device)
        pool.expect(device, seconds)
        shards += make_shards(plan.estimates, of_device, pool.size(device))
    return ShardQueue(shards)


class _ShardFiles:
    """Drafts each running shard's files, and commits those of finished ones in other threads."""

    def __init__(self, new_attempt: Callable[[], Attempt]) -> None:
        self._attempts: dict[Shard, Attempt] = defaultdict(new_attempt)
        self._threads = ThreadPoolExecutor(_COMMITTERS)
        self._commits: deque[Future[None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._threads.shutdown()  # which lets the commits finish, even after Ctrl-C
        if error_type is None:
            self.check_commits()

    def drafts(self, shard: Shard) -> Drafts:
        """Starts a try at the shard, and returns where its files go."""
        return self._attempts[shard].drafts

    def append(self, shard: Shard, chunk: Chunk) -> None:
        """Adds bytes to the shard's drafts."""
        self._attempts[shard].append(chunk)

    def adopt(self, shard: Shard, drafts: Drafts) -> None:
        """Takes the drafts that the shard's worker has written itself."""
        self._attempts[shard].drafts = drafts

    def discard(self, shard: Shard) -> None:
        """Deletes the shard's drafts, if it has any."""
        if shard in self._attempts:
            self._attempts.pop(shard).drafts.delete()

    def commit(self, shard: Shard) -> None:
        """Starts publishing the shard's drafts, and returns at once."""
        self._commits.append(self._threads.submit(self._attempts.pop(shard).commit))

    def check_commits(self) -> None:
        """Raises the error of a commit that has failed, and waits if too many are pending."""
        commits = self._commits
        while commits and (commits[0].done() or len(commits) > _MOST_PENDING_COMMITS):
            commits.popleft().result()


class _ProblemRecorder:
    """Passes the failures and stalls on to be stored, when they have changed."""

    def __init__(self, retries: Retries, record: RecordProblems) -> None:
        self._retries = retries
        self._record = record
        self._failure_count = 0  # failures are only ever added
        self._stalls: list[str] = []
        self._recorded_at = 0.0

    def record(self, at_most_every: float = 0) -> None:
        """Records any change, unless the last was recorded within that many seconds."""
        if time.monotonic() - self._recorded_at < at_most_every:
            return
        failures = self._retries.failures
        stalls = list(self._retries.stalls.values())
        if len(failures) != self._failure_count or stalls != self._stalls:
            self._record(failures, stalls)
            self._failure_count = len(failures)
            self._stalls = stalls
            self._recorded_at = time.monotonic()
