"""Ray actors that each run one shard at a time, on nodes that may come, go or freeze."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from seedsweep.core import units
from seedsweep.core.cells import CPU, AnyCell
from seedsweep.core.errors import UserError
from seedsweep.core.isolation.hashing import FIXED_HASHES
from seedsweep.core.shards import Estimate, Progress, Shard
from seedsweep.core.tables import Chunk
from seedsweep.core.workloads import Experiment
from seedsweep.execution.code_bundle import CodeBundle
from seedsweep.execution.demand import Demand, workers_worth
from seedsweep.execution.heartbeat import Heartbeat, WorkerId, heartbeat_from_outside
from seedsweep.execution.nodes import Nodes
from seedsweep.execution.queue import ShardQueue
from seedsweep.execution.shard import Failed, Lost, Stalled, Unwritable
from seedsweep.execution.watchdog import Watchdog
from seedsweep.storage.drafts import Drafts

_TICK = 1.0  # seconds between checks on the nodes, and on workers that have been silent
_CHUNKS_IN_FLIGHT = 4  # a worker waits when it is this far ahead of the driver's disk
_MOST_REPORTS = 100  # of progress, in a second, from all the workers of a large pool
_MOST_POLLS = 10_000  # of calls, in a second. Each poll of the pool looks at all of them
_NEW_NODE_PATIENCE = 10  # times `wait`, for nodes to start or to replace others


class Finished(NamedTuple):
    """The shard's last chunk has arrived."""


Event = Chunk | Drafts | Progress | Finished | Failed | Unwritable | Lost | Stalled


class PoolOptions(NamedTuple):
    """How many workers a pool may have, what each needs, and how long to wait for one."""

    workers: int | None  # None for one on each CPU, however many there come to be
    memory: Mapping[str, float]  # by device, bytes that Ray sets aside for each. Only on a cluster
    wait: float  # seconds after which a worker that doesn't answer, or start, is given up

    @property
    def is_cluster(self) -> bool:
        """Whether the pool is on a cluster that the user named, and not on a private Ray."""
        return bool(self.memory)


def _actor_class() -> Any:
    """Returns the actors' class.

    A class that is defined in a function is sent whole, so it can answer from a node that lacks
    seedsweep. For the same reason, it imports seedsweep only within its methods.
    """

    class Worker:
        def set_up(self, *arguments: Any) -> Any:
            """Returns its `WorkerId`, or if this node can't be used, the node's id and why not."""
            node = ray.get_runtime_context().get_node_id()
            try:
                from seedsweep.execution.worker import set_up, worker_id

                problem = set_up(*arguments)
                return (node, problem) if problem else worker_id(node)
            except Exception as error:
                return node, f"this version of seedsweep is not installed there ({error})"

        def ping(self) -> Any:
            """Returns its `Heartbeat` from a second thread, even in the middle of a shard."""
            from seedsweep.execution.heartbeat import shard_monitor

            return shard_monitor().heartbeat()

        @ray.method(_generator_backpressure_num_objects=_CHUNKS_IN_FLIGHT)
        def run(self, *arguments: Any) -> Any:
            """Runs a shard, and yields its events."""
            from seedsweep.execution.worker import events

            yield from events(*arguments)

    return Worker


@dataclass(eq=False)
class _Worker:
    """The driver's record of one actor."""

    actor: Any
    device: str
    watchdog: Watchdog
    id: WorkerId | None = None  # once it is set up
    shard: Shard | None = None
    ping: Any = None  # an unanswered call for its heartbeat
    probe: Any = None  # the same, to its node


class Pool:
    """Starts actors as shards need them, hands the shards out, and replaces lost actors."""

    def __init__(
        self,
        experiments: Mapping[str, Experiment],
        versions: Mapping[str, str],
        bundle: CodeBundle,
        options: PoolOptions,
        say: Callable[[str], None],
    ) -> None:
        self._options = options
        self._say = say
        self._actor = ray.remote(_actor_class())
        # The bundle goes as a plain tuple, which a node that lacks seedsweep can load too.
        self._set_up_arguments = ray.put(versions), ray.put(tuple(bundle))
        self._experiments = {label: ray.put(value) for label, value in experiments.items()}

        self._calls: dict[Any, _Worker] = {}  # by a set-up, ping, probe or shard's stream
        self._starting: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._parked: list[_Worker] = []  # they fill unusable nodes, so that no others go there
        self._nodes = Nodes()
        self._worth: dict[str, int] = {}  # by device, the workers that the study could use
        self._demands: dict[str, Demand] = {}
        self._polled_at = 0.0
        self._killed_for_memory = 0  # workers, which the pool then does without
        self._have_worked: set[str] = set()  # devices
        self._starved = 0.0  # seconds for which some shards have had no worker at all
        self._last_error = ""  # of a worker that died as it started

    def expect(self, device: str, seconds: float) -> None:
        """Notes how much work is coming, so that a cluster that autoscales can see the demand."""
        if self._options.is_cluster:
            self._worth[device] = workers_worth(seconds)
            self._demands.setdefault(device, Demand(device))

    def size(self, device: str) -> int:
        """Returns how many workers the pool wants for the device, even if there is no room yet."""
        if device == CPU and self._options.workers:
            wanted = self._options.workers
        else:
            wanted = max(self._nodes.count(device), self._worth.get(device, 0))
        return max(1, wanted)

    def _room(self, device: str) -> int:
        """Returns how many of those it can have now."""
        room = min(self.size(device), self._nodes.count(device))
        if device == CPU and room:
            return max(1, room - self._killed_for_memory)
        return room

    def run(
        self,
        queue: ShardQueue,
        estimates: Mapping[AnyCell, Estimate],
        drafts_for: Callable[[Shard], Drafts],
    ) -> Iterator[tuple[Shard, Event]]:
        """Yields shards' events until the queue, which the caller may change, is done.

        A shard's last event is `Finished`, `Failed` or `Lost`, unless the caller abandons it.
        """
        ticked = time.monotonic()
        while queue or self._busy:
            for device in sorted(queue.by_device, key=lambda device: device == CPU):  # GPUs first
                self._hand_out(device, queue.by_device[device], drafts_for)
                self._start_workers(device, len(queue.by_device[device]))
            for call in self._ready_calls():
                yield from self._receive(call)
            if (elapsed := time.monotonic() - ticked) > _TICK:
                # Time in which the driver itself stood still is held against no one.
                seconds = min(elapsed, 2 * _TICK)
                yield from self._check_workers(seconds, estimates)
                self._check_starvation(seconds, queue)
                self._show_demand(queue)
                ticked = time.monotonic()
        self._show_demand(queue)

    def abandon(self, shard: Shard) -> None:
        """Kills the worker that is running the shard. The shard has no more events."""
        self._kill(next(worker for worker in self._busy if worker.shard == shard))

    def _hand_out(
        self, device: str, shards: deque[Shard], drafts_for: Callable[[Shard], Drafts]
    ) -> None:
        """Gives the next shards to the device's idle workers."""
        for worker in [worker for worker in self._idle if worker.device == device]:
            if not shards:
                return
            shard = worker.shard = shards.popleft()
            worker.watchdog.note_progress()
            self._idle.remove(worker)
            self._busy.add(worker)
            self._have_worked.add(device)
            experiment, interval = self._experiments[shard.cells[0].world], self._report_interval()
            call = worker.actor.run.remote(experiment, shard, interval, drafts_for(shard))
            self._calls[call] = worker

    def _report_interval(self) -> float:
        """Returns the seconds between a worker's reports of its progress."""
        return max(0.25, self._room(CPU) / _MOST_REPORTS)

    def _start_workers(self, device: str, waiting: int) -> None:
        """Starts a worker for each waiting shard, as far as there is room."""
        if not waiting:
            return
        busy = sum(worker.device == device for worker in self._busy)
        starting = sum(worker.device == device for worker in self._starting)
        for _ in range(min(self._room(device) - busy, waiting) - starting):
            # A GPU's worker takes no CPU of Ray's, so that the others can't keep it from starting.
            actor = self._actor.options(
                num_cpus=1 if device == CPU else 0,
                num_gpus=0 if device == CPU else 1,
                memory=int(self._options.memory.get(device, 0)),
                max_concurrency=2,  # a shard and a ping
                # A local Ray's workers inherit these, and have no agent to set them.
                runtime_env={"env_vars": FIXED_HASHES} if self._options.is_cluster else None,
            ).remote()
            worker = _Worker(actor, device, Watchdog(self._options.wait))
            self._starting.add(worker)
            self._calls[actor.set_up.remote(*self._set_up_arguments, device)] = worker

    def _show_demand(self, queue: ShardQueue) -> None:
        """Asks for the room that waiting shards lack, unless new nodes might be unusable too."""
        for device, demand in self._demands.items():
            busy = sum(worker.device == device for worker in self._busy)
            wanted = min(self.size(device), busy + len(queue.by_device[device]))
            lacking = max(0, wanted - self._nodes.count(device))
            demand.set(0 if self._nodes.unusable else lacking)

    def _ready_calls(self) -> list[Any]:
        """Waits briefly for any call to have an answer, and returns all that have one."""
        calls = list(self._calls)
        if not calls:  # it is waiting for a node
            time.sleep(_TICK / 4)
            return []
        time.sleep(max(0, self._polled_at + len(calls) / _MOST_POLLS - time.monotonic()))
        ray.wait(calls, timeout=_TICK / 4)
        ready, _ = ray.wait(calls, num_returns=len(calls), timeout=0)
        self._polled_at = time.monotonic()
        return ready

    def _receive(self, call: Any) -> Iterator[tuple[Shard, Event]]:
        """Takes a call's answer, and yields what it means for a shard, if anything."""
        worker = self._calls.pop(call, None)
        if not worker:  # it has been killed since
            return
        try:
            if isinstance(call, ray.ObjectRefGenerator):
                yield self._receive_event(worker, call)
                while call in self._calls and call.next_ready():
                    del self._calls[call]
                    yield self._receive_event(worker, call)
            else:
                self._note_answer(worker, call, ray.get(call, timeout=self._options.wait))
        except RayError as error:
            if call is worker.probe:  # whose failure says nothing of the worker
                worker.probe = None
                return
            cause = "died"
            if isinstance(error, OutOfMemoryError):
                self._killed_for_memory += 1
                cause = "ran out of memory"
            yield from self._lose(worker, Lost(f"its worker process {cause}", str(error)))

    def _receive_event(self, worker: _Worker, stream: Any) -> tuple[Shard, Event]:
        """Returns the worker's shard and its next event. After the last one, the worker is idle."""
        shard = worker.shard
        assert shard
        event: Event
        try:
            event = ray.get(next(stream), timeout=self._options.wait)
        except StopIteration:
            event = Finished()
        except RayTaskError as error:
            event = Failed(str(error).strip().splitlines()[-1], str(error))
        worker.watchdog.note_progress()
        if isinstance(event, Finished | Failed):
            self._busy.remove(worker)
            self._idle.append(worker)
            worker.shard = None
        else:
            self._calls[stream] = worker
        return shard, event

    def _note_answer(self, worker: _Worker, call: Any, answer: Any) -> None:
        """Takes the answer to a set-up, a ping or a probe."""
        if isinstance(answer, Heartbeat):
            worker.watchdog.note_heartbeat(answer)
        if call is worker.probe:
            worker.probe = None
            return
        worker.ping = None
        if worker not in self._starting:
            return
        self._starting.remove(worker)
        if isinstance(answer, WorkerId):
            worker.id = answer
        if worker.id:
            self._idle.append(worker)
        else:
            self._park(worker, *answer)

    def _park(self, worker: _Worker, node: str, problem: str) -> None:
        """Leaves a worker on its unusable node. Raises a UserError if no node was ever usable."""
        self._parked.append(worker)
        if node in self._nodes.unusable:
            return
        message = self._nodes.exclude(node, problem)
        if not (self._nodes.count(worker.device) or self._have_worked):
            raise UserError(f"{message} Install the same versions on every node.")
        self._say(f"Warning: {message}")

    def _lose(self, worker: _Worker, loss: Lost) -> Iterator[tuple[Shard, Event]]:
        """Gives a worker up, and yields the loss for its shard, if it had one."""
        if worker in self._starting:
            self._last_error = loss.traceback.strip().rpartition("\n")[2]
        self._kill(worker)
        # Idle workers may have gone with it. Each must answer before it costs a shard a try.
        for other in self._idle:
            if other is not worker:
                self._starting.add(other)
                self._ping(other)
        self._idle = []
        if worker.shard:
            yield worker.shard, loss

    def _kill(self, worker: _Worker) -> None:
        ray.kill(worker.actor)
        self._calls = {call: other for call, other in self._calls.items() if other is not worker}
        self._starting.discard(worker)
        self._busy.discard(worker)

    def _ping(self, worker: _Worker) -> None:
        """Asks the worker for its heartbeat."""
        if not worker.ping:
            worker.ping = worker.actor.ping.remote()
            self._calls[worker.ping] = worker

    def _probe(self, worker: _Worker) -> None:
        """Asks the worker's node for its heartbeat, when the worker itself doesn't answer."""
        if worker.probe or not worker.id:
            return
        node, pid, progress_file = worker.id
        if node != ray.get_runtime_context().get_node_id():
            there = NodeAffinitySchedulingStrategy(node, soft=False)
            task: Any = ray.remote(num_cpus=0, max_retries=0)(heartbeat_from_outside)
            worker.probe = task.options(scheduling_strategy=there).remote(pid, progress_file)
            self._calls[worker.probe] = worker
        elif heartbeat := heartbeat_from_outside(pid, progress_file):
            worker.watchdog.note_heartbeat(heartbeat)

    def _check_workers(
        self, seconds: float, estimates: Mapping[AnyCell, Estimate]
    ) -> Iterator[tuple[Shard, Event]]:
        """Pings silent workers, and yields the shards of those that are lost or stalled."""
        wait = self._options.wait
        usual_silence = max(wait / 8, min(1.5 * self._report_interval(), wait / 2))
        for worker in [*self._busy, *(worker for worker in self._starting if worker.ping)]:
            worker.watchdog.advance(seconds)
            if worker.watchdog.silence > usual_silence:
                if worker.ping:
                    self._probe(worker)
                self._ping(worker)
            if worker.watchdog.silence > max(wait, 4 * _TICK):
                silent = f"its worker process gave no sign of life for {units.duration(wait)}"
                yield from self._lose(worker, Lost(silent))
            elif worker.watchdog.silence > usual_silence + 2 * _TICK:
                continue  # it may be frozen, which is no fault of its replica
            elif worker.shard and (stall := worker.watchdog.stall(worker.shard, estimates)):
                yield worker.shard, stall

    def _check_starvation(self, seconds: float, queue: ShardQueue) -> None:
        """Warns, and in the end raises a UserError, if no worker starts for waiting shards."""
        waiting = {device for device, shards in queue.by_device.items() if shards}
        room = sum(map(self._nodes.count, waiting))
        self._nodes.refresh()
        if sum(map(self._nodes.count, waiting)) > room:  # a new node's workers need time too
            self._starved = 0
        waiting -= {worker.device for worker in (*self._busy, *self._idle)}
        before = self._starved
        self._starved = before + seconds if waiting else 0
        limit = self._options.wait
        needs_new_nodes = waiting <= self._have_worked or self._nodes.are_awaited(waiting)
        if needs_new_nodes or not self._options.is_cluster:
            limit *= _NEW_NODE_PATIENCE
        if self._starved > limit:
            device = min(waiting)
            reason = self._nodes.shortage(device, self._options.memory.get(device, 0))
            if self._last_error:
                reason = f"the last one died as it started ({self._last_error})."
            problem = f"no worker could start in {units.duration(limit)}: {reason}"
            raise UserError(f"{problem} To wait longer, use --wait.")
        warn_after = self._options.wait / 3 if self._options.is_cluster else limit / 3
        if before < warn_after <= self._starved:
            self._say(f"Waiting for a worker, for {units.duration(limit - self._starved)} more.")
