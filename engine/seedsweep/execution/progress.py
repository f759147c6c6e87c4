"""Replicas done and time left: a bar on a terminal, and an occasional line anywhere else."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from seedsweep.core import units
from seedsweep.core.cells import Cell
from seedsweep.core.seed_sets import SeedSet
from seedsweep.core.shards import Shard
from seedsweep.execution.shard import Stalled
from seedsweep.planning.plan import Plan

_LINE_SECONDS = 10
_STALLS_SHOWN = 5  # of a cell


class ProgressBar:
    """Its length follows estimated cost, since one replica can cost a thousand times another."""

    def __init__(self, plan: Plan, missing: Mapping[Cell, SeedSet], console: Console) -> None:
        self._plan, self._console, self._total = plan, console, plan.seconds
        left = {cell: seeds.bit_count() for cell, seeds in missing.items()}
        self._losses, self._stalls = 0, Counter[tuple[Cell, ...]]()
        self._replicas = plan.replicas - sum(left.values())
        self._finished = self._total - sum(plan.estimates[c].seconds * left[c] for c in left)
        self._running: dict[Shard, float] = defaultdict(float)
        self._first_news: tuple[float, float] | None = None  # when, and how much was done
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
        if self._first_news:
            seconds = time.monotonic() - self._started
            self._console.print(f"{self._count()} in {units.duration(seconds)}{self._lost()}")

    def advance(self, shard: Shard, share: float) -> None:
        self._running[shard] += share * shard.seconds(self._plan.estimates)
        self._show()

    def discard(self, shard: Shard) -> None:
        self._running.pop(shard, None)

    def finish(self, shard: Shard) -> None:
        self.discard(shard)
        self._replicas += shard.replicas
        self._finished += shard.seconds(self._plan.estimates)
        self._show()

    def note_loss(self) -> None:
        self._losses += 1
        self._show()

    def note_stall(self, stall: Stalled) -> None:
        self._stalls[cells := stall.suspects.cells] += 1
        if self._stalls[cells] <= _STALLS_SHOWN:
            self._console.print(
                f"Warning: {stall}. The other replicas go first. To stop, press Ctrl-C: those "
                "that have finished are kept."
            )

    def _lost(self) -> str:
        return f"; {units.count(self._losses, 'worker')} lost" if self._losses else ""

    def _count(self) -> str:
        return f"{self._replicas:,} of {units.count(self._plan.replicas, 'replica')} done"

    def _show(self) -> None:
        now, done = time.monotonic(), self._finished + sum(self._running.values())
        text = self._count()
        # The pace is taken from the first news on, so that start-up doesn't count towards it.
        since, done_then = self._first_news = self._first_news or (now, done)
        if now - since > 2 and done > done_then:
            left = (self._total - done) * (now - since) / (done - done_then)
            text += f", about {units.duration(left)} left"
        text += self._lost()
        self._bar.update(self._task, completed=done, description=text)
        if not self._console.is_terminal and now - max(since, self._printed) > _LINE_SECONDS:
            self._console.print(text)
            self._printed = now
