"""A short run of a user's policy before the study: does it repeat itself, and what does it cost?"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from seedsweep.interface import note_progress
from seedsweep_workloads.adapters.opened import OpenedFiles, watching
from seedsweep_workloads.adapters.quiet import muted
from seedsweep_workloads.numerics.seeding import ADVICE

COMPUTES_RESULTS = False  # so no fingerprint covers it

ROUNDS = 300


def unrepeatable(who: str, evidence: str = "two tries under one seed differ") -> str:
    """Returns the message for code that gives other numbers under the same seed."""
    return f"{who} would give other numbers on every run: {evidence}. {ADVICE}"


class _EnoughError(Exception):
    pass


@dataclass
class TrialRun:
    """A run of a policy that is stopped after so many choices, or seconds."""

    most: int
    seconds: float
    arms: list[int] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    opened: OpenedFiles = field(
        default_factory=OpenedFiles
    )  # in two rounds, however fast this machine is

    def run(self, play: Callable[[Callable[[int], None]], None]) -> None:
        """Calls `play` with a function to tell of each choice. An error is left for a replica."""
        with watching() as opened, muted(), suppress(Exception, SystemExit):

            def note(arm: int) -> None:
                self.arms.append(arm)
                self.times.append(time.perf_counter())
                if len(self.arms) <= 2:
                    self.opened |= opened
                    note_progress()
                is_out_of_time = self.times[-1] - self.times[0] > self.seconds
                if len(self.arms) >= self.most or is_out_of_time:
                    raise _EnoughError

            play(note)
        self.opened.written |= opened.written

    @property
    def seconds_a_round(self) -> float:
        """The mean time from one choice to the next."""
        if len(self.times) < 2:
            return 0.0
        return (self.times[-1] - self.times[0]) / (len(self.times) - 1)
