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

from seedsweep.core.cells import CPU, Cell
from seedsweep.core.errors import UserError
from seedsweep.core.seed_sets import SeedSet, seed_set
from seedsweep.core.shards import Progress, Shard
from seedsweep.core.sources import installation
from seedsweep.core.tables import Chunk
from seedsweep.execution.cluster import joined
from seedsweep.execution.local_ray import private_ray
from seedsweep.execution.memory import workers_that_fit
from seedsweep.execution.modules import Shipment
from seedsweep.execution.progress import ProgressBar
from seedsweep.execution.queue import Queue
from seedsweep.execution.retries import Retries
from seedsweep.execution.shard import Failed, Lost, Stalled
from seedsweep.planning.plan import Plan
from seedsweep.planning.sharding import make_shards
from seedsweep.storage.manifest import Failure
from seedsweep.storage.store import Attempt
from seedsweep.studies import registry

if TYPE_CHECKING:
    from seedsweep.execution.pool import Pool

_COMMITTERS = 8  # a commit mostly waits, for a disk or for S3
_NEWS_SECONDS = 2.0

Record = Callable[[list[Failure], list[str]], None]


@dataclass(frozen=True)
class Compute:
    """Where replicas run."""

    workers: int | None = None  # None for one on each core
    address: str | None = None  # None for a private Ray on this machine
    wait: float = 60.0

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise UserError(f"workers should be 1 or more, not {self.workers}.")


class Dispatcher:
    """Starts Ray, or joins it, only once there is something to run."""

    def __init__(
        self, plans: Sequence[Plan], compute: Compute, scratch: Path, say: Callable[[str], None]
    ) -> None:
        """`plans` are of one study, and bound what it may run."""
        self._plans, self._compute, self._scratch, self._say = plans, compute, scratch, say
        self._pool: Pool | None = None
        self._ray = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ray.close()

    def connect(self) -> "Pool":
        if self._pool:
            return self._pool
        plan = max(self._plans, key=Plan.worker_memory)
        devices = {cell.device for each in self._plans for cell in each.estimates}
        workers, address, wait = self._compute.workers, self._compute.address, self._compute.wait
        # Ray tells of lost workers on standard output, which is for tables.
        self._ray.enter_context(redirect_stdout(io.StringIO()))
        self._ray.callback(random.setstate, random.getstate())  # Ray draws its ports from it
        if address:
            self._ray.enter_context(joined(address, wait))
        else:
            workers = workers_that_fit(plan, workers, max(each.replicas for each in self._plans))
            gpus = sum(registry.device(device).count() for device in devices - {CPU})
            self._ray.enter_context(private_ray(workers, self._scratch, gpus))

        from seedsweep.execution.pool import Needs, Pool  # imports Ray, which must be set up first

        memory = {d: max(each.worker_memory(d) for each in self._plans) for d in devices}
        needs = Needs(workers, memory if address else {}, wait)
        inputs = (path for each in self._plans for files in each.inputs.values() for path in files)
        shipment = Shipment.of(plan.sources, set(inputs) if address else ())
        versions = installation(plan.sources.libraries)
        self._pool = Pool(plan.experiments, versions, shipment, needs, self._say)
        return self._pool

    def run(
        self,
        plan: Plan,
        missing: Mapping[Cell, SeedSet],
        attempt: Callable[[], Attempt],
        bar: ProgressBar,
        record: Record,
    ) -> None:
        """Runs the missing replicas. `record` is given the failures and stalls, as they change."""
        pool = self.connect()
        queue = Queue(
            shard
            for device in {cell.device for cell in missing}
            for shard in make_shards(
                plan.estimates,
                {c: missing[c] for c in missing if c.device == device},
                pool.size(device),
            )
        )
        retries = Retries(queue, {c for c in missing if missing[c] != seed_set(plan.seeds)})
        attempts: dict[Shard, Attempt] = defaultdict(attempt)
        commits: deque[Future[None]] = deque()
        news = _News(retries, record)

        def discard(shard: Shard) -> None:
            if shard in attempts:
                attempts.pop(shard).discard()
            bar.discard(shard)

        with ThreadPoolExecutor(_COMMITTERS) as committers:
            for shard, event in pool.run(queue, plan.estimates):
                if isinstance(event, Chunk):
                    attempts[shard].append(event)
                elif isinstance(event, Progress):
                    bar.advance(shard, event.share)
                elif isinstance(event, Stalled):
                    if not (event.is_hopeless or event.suspects in retries.stalls):
                        bar.note_stall(event)
                    if retries.note_stall(shard, event):
                        pool.abandon(shard)
                        discard(shard)
                    news.record()
                elif isinstance(event, Failed | Lost):
                    discard(shard)
                    retries.note_failure(shard, event)
                    if isinstance(event, Lost):
                        bar.note_loss()
                else:
                    commits.append(committers.submit(attempts.pop(shard).commit))
                    bar.finish(shard)
                    retries.note_success(shard)
                while commits and (commits[0].done() or len(commits) > 4 * _COMMITTERS):
                    commits.popleft().result()
                news.record(after=_NEWS_SECONDS)
        for commit in commits:
            commit.result()
        news.record()


class _News:
    """Passes failures and stalls on when they have changed."""

    def __init__(self, retries: Retries, record: Record) -> None:
        self._retries, self._record = retries, record
        self._latest: tuple[int, list[str]] = 0, []
        self._recorded_at = 0.0

    def record(self, after: float = 0) -> None:
        """No sooner than that many seconds `after` the last time."""
        failures, stalls = self._retries.failures, list(self._retries.stalls.values())
        is_due = time.monotonic() - self._recorded_at >= after
        if is_due and (len(failures), stalls) != self._latest:
            self._record(failures, stalls)
            self._latest, self._recorded_at = (len(failures), stalls), time.monotonic()
