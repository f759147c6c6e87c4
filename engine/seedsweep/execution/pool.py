"""Ray actors that each run one shard at a time, on nodes that may come, go or freeze."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError

from seedsweep import units
from seedsweep.devices import CPU
from seedsweep.errors import UserError
from seedsweep.execution.nodes import Nodes
from seedsweep.execution.queue import Queue
from seedsweep.execution.shard import Chunk, Failed, Lost, Shard
from seedsweep.hashing import FIXED_HASHES
from seedsweep.interface import Experiment, Progress
from seedsweep.planning.sources import Sources, installation

_TICK = 1.0  # seconds between looks at the nodes, and at workers that have been silent
_CHUNKS_IN_FLIGHT = 8  # a worker waits when it is this far ahead of the driver's disk
_REPORTS = 100  # of progress, in a second, from all the workers of a large pool
_ALL_GONE = 10  # times `wait`, for new nodes to replace those of a run that was under way


class Finished(NamedTuple):
    """The shard's last chunk has arrived."""


Event = Chunk | Progress | Finished | Failed | Lost


class Needs(NamedTuple):
    workers: int | None  # None for one on each processor, however many there come to be
    memory: Mapping[str, float]  # on a cluster, by device: bytes that Ray sets aside for each
    wait: float  # seconds after which a worker that doesn't answer, or start, is given up


def _actor_class() -> Any:
    """Defined in a function, it is sent whole, and so can answer from a node without seedsweep."""

    class Worker:
        def greet(self, *arguments: Any) -> tuple[str, str] | None:
            """If this node can't be used, its id and the reason."""
            try:
                from seedsweep.execution.worker import set_up

                problem = set_up(*arguments)
            except Exception as error:
                problem = f"this version of seedsweep is not installed there ({error})"
            return (ray.get_runtime_context().get_node_id(), problem) if problem else None

        def ping(self) -> None:
            """Answers from a second thread, even in the middle of a shard."""

        def run(self, *arguments: Any) -> Any:
            from seedsweep.execution.worker import events

            yield from events(*arguments)

    return Worker


@dataclass(eq=False)
class _Worker:
    actor: Any
    device: str
    shard: Shard | None = None
    is_pinged: bool = False
    silence: float = 0.0


class Pool:
    def __init__(
        self,
        experiments: Mapping[str, Experiment],
        sources: Sources,
        needs: Needs,
        say: Callable[[str], None],
    ) -> None:
        self._needs, self._say = needs, say
        self._actor = ray.remote(_actor_class())
        modules = {name: tuple(source) for name, source in sources.users_own().items()}
        self._greeting = ray.put(installation(sources.libraries)), ray.put(modules)
        self._experiments = {label: ray.put(value) for label, value in experiments.items()}

        self._calls: dict[Any, _Worker] = {}  # by a greeting, a ping, or a shard's stream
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

    def run(self, queue: Queue) -> Iterator[tuple[Shard, Event]]:
        """Until the queue, which the caller may change, is done.

        A shard's last event is `Finished`, `Failed` or `Lost`.
        """
        ticked = time.monotonic()
        while queue or self._busy:
            for device in sorted(queue.by_device, key=CPU.__eq__):
                self._hand_out(device, queue.by_device[device])
            for call in self._ready_calls():
                yield from self._receive(call)
            if (elapsed := time.monotonic() - ticked) > _TICK:
                # Time in which the driver itself stood still is held against no one.
                yield from self._watch_silence(seconds := min(elapsed, 2 * _TICK))
                self._watch_starvation(seconds, queue)
                ticked = time.monotonic()

    def _hand_out(self, device: str, shards: deque[Shard]) -> None:
        while shards and (worker := next((w for w in self._idle if w.device == device), None)):
            self._idle.remove(worker)
            shard = worker.shard = shards.popleft()
            worker.silence = 0.0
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
            self._starting.add(worker := _Worker(actor, device))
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
            if not (is_stream and isinstance(error, RayTaskError)):
                self._shed += isinstance(error, OutOfMemoryError)
                cause = "ran out of memory" if isinstance(error, OutOfMemoryError) else "died"
                yield from self._lose(worker, Lost(f"its worker process {cause}", str(error)))
                return
            answer = Failed(str(error).strip().splitlines()[-1], str(error))
        worker.silence = 0.0
        if not is_stream:
            self._note_answer(worker, answer)
            return
        assert shard
        if isinstance(answer, Finished | Failed):
            self._busy.remove(worker)
            self._idle.append(worker)
        else:
            self._calls[call] = worker
        yield shard, answer

    def _note_answer(self, worker: _Worker, refusal: tuple[str, str] | None) -> None:
        worker.is_pinged = False
        if worker not in self._starting:
            return
        self._starting.remove(worker)
        (self._parked if refusal else self._idle).append(worker)
        if refusal and refusal[0] not in self._nodes.unusable:
            problem = self._nodes.exclude(*refusal)
            if not (self._nodes.count(worker.device) or self._have_worked):
                raise UserError(f"{problem} Install the same versions on every node.")
            self._say(f"Warning: {problem}")

    def _lose(self, worker: _Worker, loss: Lost) -> Iterator[tuple[Shard, Event]]:
        ray.kill(worker.actor)
        self._calls = {call: other for call, other in self._calls.items() if other is not worker}
        if worker in self._starting:
            self._last_error = loss.traceback.strip().rpartition("\n")[2]
            self._starting.remove(worker)
        # Idle workers may have gone with it. Each must answer before it costs a shard a try.
        idle, self._idle = self._idle, []
        for other in (other for other in idle if other is not worker):
            self._starting.add(other)
            self._ping(other)
        if worker in self._busy and worker.shard:
            self._busy.remove(worker)
            yield worker.shard, loss

    def _ping(self, worker: _Worker) -> None:
        if not worker.is_pinged:
            worker.is_pinged = True
            self._calls[worker.actor.ping.remote()] = worker

    def _watch_silence(self, seconds: float) -> Iterator[tuple[Shard, Event]]:
        wait = self._needs.wait
        for worker in [*self._busy, *(worker for worker in self._starting if worker.is_pinged)]:
            worker.silence += seconds
            if worker.silence > wait:
                silent = f"its worker process gave no sign of life for {units.duration(wait)}"
                yield from self._lose(worker, Lost(silent))
            elif worker.silence > wait / 4:
                self._ping(worker)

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
