"""A policy that fails on request, registered the way that any other package would register one."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from seedsweep_workloads.online.policy import Cost, StackedPolicy


class Faulty(StackedPolicy):
    """Always the first arm, until the third round of a bad seed."""

    fault: str = "raise"
    bad_seeds: list[int] = []  # noqa: RUF012 (pydantic copies defaults)
    once: str = ""  # a file whose existence says that the fault has happened already
    gate: str = ""  # the fault `pause` lasts until this file exists
    seconds: float = 1e-6  # the costliest shards run first

    def inputs(self):
        return {}  # its files decide when it runs, and never what it chooses

    def cost(self, problem):
        return Cost(self.seconds, 0)

    def start(self, problem, seeds):
        return Agents(self, seeds)


class Agents:
    def __init__(self, settings, seeds):
        self.settings, self.rounds = settings, 0
        self.is_bad = bool(set(seeds) & set(settings.bad_seeds))

    def choose(self, contexts):
        self.rounds += 1
        arms = np.zeros(len(contexts), np.int64)
        fault, once = self.settings.fault, self.settings.once
        if self.is_bad and self.rounds == 3 and not (once and Path(once).exists()):
            if once:
                Path(once).write_text(str(os.getpid()))
            if fault == "raise":
                raise ZeroDivisionError("as requested")
            if fault == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            while fault == "pause" and not Path(self.settings.gate).exists():
                time.sleep(0.05)
            arms -= fault == "no such arm"
        return arms, np.ones(len(contexts))

    def learn(self, transition):
        pass
