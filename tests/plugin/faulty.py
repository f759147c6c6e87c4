"""A policy that fails on request, registered the way that any other package would register one."""

import os
import signal
import time
from pathlib import Path

from seedsweep_workloads.online.policy import Cost, OnlinePolicy
from seedsweep_workloads.online.protocol import Agent


class Faulty(OnlinePolicy):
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

    def start(self, problem, seed):
        return Agent(Replica(self, seed), Replica.choose, Replica.learn, is_compilable=False)


class Replica:
    def __init__(self, settings, seed):
        self.settings, self.rounds = settings, 0
        self.is_bad = seed in settings.bad_seeds

    def choose(self, observation, rng):
        self.rounds += 1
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
            if fault == "no such arm":
                return -1, 1.0
        return 0, 1.0

    def learn(self, feedback):
        pass
