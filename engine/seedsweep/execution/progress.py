"""Replicas done and time left: a bar on a terminal, and an occasional line anywhere else."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from seedsweep.core import units
from seedsweep.core.cells import AnyCell
from seedsweep.core.seed_sets import SeedSet
from seedsweep.core.shards import Shard
from seedsweep.execution.shard import Stalled
from seedsweep.planning.plan import Plan
from seedsweep.planning.sharding import total_seconds

_LINE_SECONDS = 10
_STALLS_SHOWN = 5  # of a cell


class ProgressBar:
    """Shows a run's progress within a `with` block.

    Its length follows estimated cost, since one replica can cost a thousand times another.
    """

    def __init__(self, plan: Plan, missing: Mapping[AnyCell, SeedSet], console: Console) -> None:
        self._plan = plan
        self._console = console
        self._replicas_done = plan.replicas - sum(seeds.bit_count() for seeds in missing.values())
        # These three are in estimated seconds.
        self._total = plan.seconds
        self._finished = self._total - total_seconds(plan.estimates, missing)
        self._running: dict[Shard, float] = defaultdict(float)

        self._losses = 0
        self._stalls: Counter[tuple[AnyCell, ...]] = Counter()
        self._first_report: tuple[float, float] | None = None  # when, and how much was done
        self._started = self._printed = time.monotonic()
        self._bar = Progress(
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
            console=console,
            refresh_per_second=4,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        text = f"{self._count()}, starting"
        self._task = self._bar.add_task(text, total=self._total, completed=int(self._finished))

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()
        if self._first_report:
            seconds = time.monotonic() - self._started
            self._console.print(f"{self._count()} in {units.duration(seconds)}{self._lost()}")

    def advance(self, shard: Shard, share: float) -> None:
        """Adds a share of a running shard's work."""
        self._running[shard] += share * shard.seconds(self._plan.estimates)
        self._show()

    def discard(self, shard: Shard) -> None:
        """Takes back what a shard that didn't finish had added."""
        self._running.pop(shard, None)

    def finish(self, shard: Shard) -> None:
        """Counts the whole shard as done."""
        self.discard(shard)
        self._replicas_done += shard.replicas
        self._finished += shard.seconds(self._plan.estimates)
        self._show()

    def note_loss(self) -> None:
        """Counts a lost worker."""
        self._losses += 1
        self._show()

    def note_stall(self, stall: Stalled) -> None:
        """Prints a warning, unless these cells have had many already."""
        cells = stall.suspects.cells
        self._stalls[cells] += 1
        if self._stalls[cells] <= _STALLS_SHOWN:
            self._console.print(
                f"Warning: {stall}. The other replicas go first. To stop, press Ctrl-C: those "
                "that have finished are kept."
            )

    def _lost(self) -> str:
        return f"; {units.count(self._losses, 'worker')} lost" if self._losses else ""

    def _count(self) -> str:
        total = units.count(self._plan.replicas, self._plan.noun)
        return f"{self._replicas_done:,} of {total} done"

    def _show(self) -> None:
        now = time.monotonic()
        done = self._finished + sum(self._running.values())
        text = self._count()
        # The pace is taken from the first report on, so that start-up doesn't count towards it.
        if not self._first_report:
            self._first_report = now, done
        since, done_then = self._first_report
        if now - since > 2 and done > done_then:
            left = (self._total - done) * (now - since) / (done - done_then)
            text += f", about {units.duration(left)} left"
        text += self._lost()
        self._bar.update(self._task, completed=done, description=text)
        if not self._console.is_terminal and now - max(since, self._printed) > _LINE_SECONDS:
            self._console.print(text)
            self._printed = now
