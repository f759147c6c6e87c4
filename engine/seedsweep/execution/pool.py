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
from seedsweep.core.cells import CPU, Cell
from seedsweep.core.errors import UserError
from seedsweep.core.isolation.hashing import FIXED_HASHES
from seedsweep.core.shards import Estimate, Progress, Shard
from seedsweep.core.tables import Chunk
from seedsweep.core.workloads import Experiment
from seedsweep.execution.modules import Shipment
from seedsweep.execution.nodes import Nodes
from seedsweep.execution.queue import Queue
from seedsweep.execution.shard import Failed, Lost, Stalled
from seedsweep.execution.vitals import Identity, Vitals, from_outside
from seedsweep.execution.watch import Watch

_TICK = 1.0  # seconds between looks at the nodes, and at workers that have been silent
_CHUNKS_IN_FLIGHT = 8  # a worker waits when it is this far ahead of the driver's disk
_REPORTS = 100  # of progress, in a second, from all the workers of a large pool
_ALL_GONE = 10  # times `wait`, for new nodes to replace those of a run that was under way


class Finished(NamedTuple):
    """The shard's last chunk has arrived."""


Event = Chunk | Progress | Finished | Failed | Lost | Stalled


class Needs(NamedTuple):
    workers: int | None  # None for one on each processor, however many there come to be
    memory: Mapping[str, float]  # on a cluster, by device: bytes that Ray sets aside for each
    wait: float  # seconds after which a worker that doesn't answer, or start, is given up


def _actor_class() -> Any:
    """Defined in a function, it is sent whole, and so can answer from a node without seedsweep."""

    class Worker:
        def greet(self, *arguments: Any) -> Any:
            """Its `Identity`, or if this node can't be used, the node's id and the reason."""
            node = ray.get_runtime_context().get_node_id()
            try:
                from seedsweep.execution.worker import identity, set_up

                problem = set_up(*arguments)
                return (node, problem) if problem else identity(node)
            except Exception as error:
                return node, f"this version of seedsweep is not installed there ({error})"

        def ping(self) -> Any:
            """Answers from a second thread, even in the middle of a shard."""
            from seedsweep.execution.vitals import tracker

            return tracker().from_within()

        def run(self, *arguments: Any) -> Any:
            from seedsweep.execution.worker import events

            yield from events(*arguments)

    return Worker


@dataclass(eq=False)
class _Worker:
    actor: Any
    device: str
    watch: Watch
    identity: Identity | None = None
    shard: Shard | None = None
    ping: Any = None  # while it is unanswered
    probe: Any = None


class Pool:
    def __init__(
        self,
        experiments: Mapping[str, Experiment],
        versions: Mapping[str, str],
        shipment: Shipment,
        needs: Needs,
        say: Callable[[str], None],
    ) -> None:
        self._needs, self._say = needs, say
        self._actor = ray.remote(_actor_class())
        self._greeting = ray.put(versions), ray.put(tuple(shipment))
        self._experiments = {label: ray.put(value) for label, value in experiments.items()}

        self._calls: dict[Any, _Worker] = {}  # by a greeting, ping, probe or shard's stream
        self._starting: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._parked: list[_Worker] = []  # they fill unusable nodes, so that no others go there
        self._nodes = Nodes()
        self._shed = 0  # workers that memory had no room for
        self._have_worked: set[str] = set()  # devices
        self._starved, self._last_error = 0.0, ""

    def size(self, device: str) -> int:
        """How many workers there can be for it now."""
        if device != CPU:
            return max(1, self._nodes.count(device))
        return max(1, (self._needs.workers or self._nodes.count(CPU)) - self._shed)

    def run(
        self, queue: Queue, estimates: Mapping[Cell, Estimate]
    ) -> Iterator[tuple[Shard, Event]]:
        """Until the queue, which the caller may change, is done.

        A shard's last event is `Finished`, `Failed` or `Lost`, unless the caller abandons it.
        """
        ticked = time.monotonic()
        while queue or self._busy:
            for device in sorted(queue.by_device, key=CPU.__eq__):
                self._hand_out(device, queue.by_device[device])
            for call in self._ready_calls():
                yield from self._receive(call)
            if (elapsed := time.monotonic() - ticked) > _TICK:
                # Time in which the driver itself stood still is held against no one.
                yield from self._watch_workers(seconds := min(elapsed, 2 * _TICK), estimates)
                self._watch_starvation(seconds, queue)
                ticked = time.monotonic()

    def abandon(self, shard: Shard) -> None:
        self._end(next(worker for worker in self._busy if worker.shard == shard))

    def _hand_out(self, device: str, shards: deque[Shard]) -> None:
        while shards and (worker := next((w for w in self._idle if w.device == device), None)):
            self._idle.remove(worker)
            shard = worker.shard = shards.popleft()
            worker.watch.note_progress()
            self._have_worked.add(device)
            self._busy.add(worker)
            method = worker.actor.run.options(_generator_backpressure_num_objects=_CHUNKS_IN_FLIGHT)
            interval = max(0.25, self.size(CPU) / _REPORTS)
            call = method.remote(self._experiments[shard.cells[0].world], shard, interval)
            self._calls[call] = worker
        if not shards:
            return
        busy, starting = (
            sum(w.device == device for w in ws) for ws in (self._busy, self._starting)
        )
        for _ in range(min(self.size(device) - busy, len(shards)) - starting):
            # A GPU's worker takes no CPU of Ray's, so that the others can't keep it from starting.
            actor = self._actor.options(
                num_cpus=int(device == CPU),
                num_gpus=int(device != CPU),
                memory=int(self._needs.memory.get(device, 0)),
                max_concurrency=2,
                # A local Ray's workers inherit it, and have no agent to give it to them.
                runtime_env={"env_vars": FIXED_HASHES} if self._needs.memory else None,
            ).remote()
            self._starting.add(worker := _Worker(actor, device, Watch(self._needs.wait)))
            self._calls[actor.greet.remote(*self._greeting, device)] = worker

    def _ready_calls(self) -> list[Any]:
        calls = list(self._calls)
        ray.wait(calls, timeout=_TICK / 4)
        return ray.wait(calls, num_returns=len(calls), timeout=0)[0]

    def _receive(self, call: Any) -> Iterator[tuple[Shard, Event]]:
        if not (worker := self._calls.pop(call, None)):
            return
        is_stream, shard = isinstance(call, ray.ObjectRefGenerator), worker.shard
        answer: Any
        try:
            answer = ray.get(next(call) if is_stream else call, timeout=self._needs.wait)
        except StopIteration:
            answer = Finished()
        except RayError as error:
            if call is worker.probe:  # which says nothing of the worker
                worker.probe = None
                return
            if not (is_stream and isinstance(error, RayTaskError)):
                self._shed += isinstance(error, OutOfMemoryError)
                cause = "ran out of memory" if isinstance(error, OutOfMemoryError) else "died"
                yield from self._lose(worker, Lost(f"its worker process {cause}", str(error)))
                return
            answer = Failed(str(error).strip().splitlines()[-1], str(error))
        if not is_stream:
            self._note_answer(worker, call, answer)
            return
        worker.watch.note_progress()
        assert shard
        if isinstance(answer, Finished | Failed):
            self._busy.remove(worker)
            self._idle.append(worker)
            worker.shard = None
        else:
            self._calls[call] = worker
        yield shard, answer

    def _note_answer(self, worker: _Worker, call: Any, answer: Any) -> None:
        if isinstance(answer, Vitals):
            worker.watch.note_vitals(answer)
        if call is worker.probe:
            worker.probe = None
            return
        worker.ping = None
        if worker not in self._starting:
            return
        self._starting.remove(worker)
        if isinstance(answer, Identity):
            worker.identity = answer
        refusal = None if worker.identity else answer
        (self._parked if refusal else self._idle).append(worker)
        if refusal and refusal[0] not in self._nodes.unusable:
            problem = self._nodes.exclude(*refusal)
            if not (self._nodes.count(worker.device) or self._have_worked):
                raise UserError(f"{problem} Install the same versions on every node.")
            self._say(f"Warning: {problem}")

    def _lose(self, worker: _Worker, loss: Lost) -> Iterator[tuple[Shard, Event]]:
        if worker in self._starting:
            self._last_error = loss.traceback.strip().rpartition("\n")[2]
        self._end(worker)
        # Idle workers may have gone with it. Each must answer before it costs a shard a try.
        idle, self._idle = self._idle, []
        for other in (other for other in idle if other is not worker):
            self._starting.add(other)
            self._ping(other)
        if worker.shard:
            yield worker.shard, loss

    def _end(self, worker: _Worker) -> None:
        ray.kill(worker.actor)
        self._calls = {call: other for call, other in self._calls.items() if other is not worker}
        self._starting.discard(worker)
        self._busy.discard(worker)

    def _ping(self, worker: _Worker) -> None:
        if not worker.ping:
            worker.ping = worker.actor.ping.remote()
            self._calls[worker.ping] = worker

    def _probe(self, worker: _Worker) -> None:
        if worker.probe or not worker.identity:
            return
        if worker.identity.node != ray.get_runtime_context().get_node_id():
            there = NodeAffinitySchedulingStrategy(worker.identity.node, soft=False)
            task: Any = ray.remote(num_cpus=0, max_retries=0)(from_outside)
            worker.probe = task.options(scheduling_strategy=there).remote(worker.identity)
            self._calls[worker.probe] = worker
        elif vitals := from_outside(worker.identity):
            worker.watch.note_vitals(vitals)

    def _watch_workers(
        self, seconds: float, estimates: Mapping[Cell, Estimate]
    ) -> Iterator[tuple[Shard, Event]]:
        wait = self._needs.wait
        for worker in [*self._busy, *(worker for worker in self._starting if worker.ping)]:
            worker.watch.advance(seconds)
            if worker.watch.silence > wait / 8:
                if worker.ping:
                    self._probe(worker)
                self._ping(worker)
            if worker.watch.silence > max(wait, 4 * _TICK):
                silent = f"its worker process gave no sign of life for {units.duration(wait)}"
                yield from self._lose(worker, Lost(silent))
            elif worker.shard and (stall := worker.watch.stall(worker.shard, estimates)):
                yield worker.shard, stall

    def _watch_starvation(self, seconds: float, queue: Queue) -> None:
        self._nodes.look()
        waiting = {device for device, shards in queue.by_device.items() if shards}
        waiting -= {worker.device for worker in (*self._busy, *self._idle)}
        before, self._starved = self._starved, self._starved + seconds if waiting else 0
        is_patient = waiting <= self._have_worked or not self._needs.memory  # or it is no cluster
        limit = self._needs.wait * (_ALL_GONE if is_patient else 1)
        if self._starved > limit:
            device = min(waiting)
            lack = self._nodes.lack(device, self._needs.memory.get(device, 0))
            if self._last_error:
                lack = f"the last one died as it started ({self._last_error})."
            problem = f"no worker could start in {units.duration(limit)}: {lack}"
            raise UserError(f"{problem} To wait longer, use --wait.")
        if before < limit / 3 <= self._starved:
            self._say(f"Waiting for a worker, for {units.duration(limit - self._starved)} more.")
