"""A user's policy: a class with `choose` and `learn`, run as it is or compiled."""

import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from pydantic import PrivateAttr

from seedsweep.interface import PREPARATION, Cell, UserError, note_progress, stream
from seedsweep_workloads.adapters.arguments import SUPPLIED_UNLESS_SET
from seedsweep_workloads.adapters.classes import ClassSettings, adopted, require_methods
from seedsweep_workloads.adapters.compiled import compiled_agent, scalar_attributes
from seedsweep_workloads.adapters.methods import extras
from seedsweep_workloads.adapters.opened import watching
from seedsweep_workloads.adapters.python_replica import python_agent
from seedsweep_workloads.adapters.quiet import muted
from seedsweep_workloads.adapters.trial import ROUNDS, TrialRun, unrepeatable
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, PlayRounds, Problem, Trial
from seedsweep_workloads.online.protocol import Agent

_TRIAL_SECONDS = 0.3
_STARTING = -1  # the block in which a policy is made


def adopt(target: type, module: str, name: str) -> type[OnlinePolicy]:
    """Makes a kind of policy from a user's class, which the study found as `module:name`."""
    require_methods(target, "choose(self, context)", "learn(self, context, arm, reward)")
    wants_rows = _wants_rows(target)
    flag = getattr(target, "compiled", False)
    if isinstance(flag, int | str) and not isinstance(flag, bool):
        raise UserError(
            f"{target.__name__}.compiled should be True or False, not {flag!r}.", "kind"
        )
    if flag is True and wants_rows:
        raise UserError(
            f"{target.__name__} asks for 'row', which compiled code can't take. Remove `compiled`.",
            "kind",
        )
    adapter = CompiledPolicy if flag is True else PythonPolicy
    return adopted(adapter, target, (module, name))


def _wants_rows(target: type) -> bool:
    return "row" in extras(target, "choose") + extras(target, "learn")


class _UsersPolicy(ClassSettings, OnlinePolicy):
    role, offered_unless_set = "policy", SUPPLIED_UNLESS_SET
    is_users_class = True

    _trials: dict[tuple[str, str], Trial] = PrivateAttr(default_factory=dict)  # by world, features

    def running(self, seed: int, block: int) -> AbstractContextManager[None]:
        return self._code.latest().running(seed, block)

    def try_out(
        self, cell: Cell, problem: Problem, play_rounds: PlayRounds, is_timed: bool
    ) -> None:
        if (cell.world, cell.features) not in self._trials:
            self._trials[cell.world, cell.features] = self._new_trial(
                problem, play_rounds, is_timed
            )

    def trial(self, cell: Cell) -> Trial:
        return self._trials.get((cell.world, cell.features), Trial())

    @abstractmethod
    def _new_trial(self, problem: Problem, play_rounds: PlayRounds, is_timed: bool) -> Trial: ...

    def _new_instance(self, problem: Problem, seed: int) -> Any:
        note_progress()
        code = self._code.unchanged()
        with code.running(seed, _STARTING):
            return self.instance(
                code,
                arms=problem.arms,
                dim=problem.dim,
                rounds=problem.most_rewards,
                rng=stream(seed, "own policy"),
                seed=int(stream(seed, "own policy's seed").integers(1 << 31)),
                columns=list(problem.columns),
            )

    def _refusal(self, evidence: str) -> UserError:
        return UserError(unrepeatable(self.target.__name__, evidence), "kind")


class PythonPolicy(_UsersPolicy):
    """A user's class whose methods run as they are, uncompiled."""

    _on_choice: Callable[[int], None] | None = PrivateAttr(default=None)  # set in a trial

    @property
    def wants_rows(self) -> bool:
        return _wants_rows(self.target)

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=5e-6, memory=0)

    def start(self, problem: Problem, seed: int) -> Agent:
        return python_agent(self._new_instance(problem, seed), problem, self._on_choice)

    def _new_trial(self, problem: Problem, play_rounds: PlayRounds, is_timed: bool) -> Trial:
        if is_timed:
            first = self._trial_run(play_rounds, ROUNDS, _TRIAL_SECONDS)
        else:
            first = self._trial_run(play_rounds, rounds=20, seconds=0.01)
        again = self._trial_run(play_rounds, max(1, len(first.arms)), math.inf)
        self._code.unchanged()  # it may refuse, and a trial run lets no error out
        for number, (arm, other) in enumerate(zip(first.arms, again.arms, strict=False), 1):
            if arm != other:
                raise self._refusal(f"two tries under one seed part ways in round {number}")
        return Trial(again.seconds_a_round, self.files_used(first.opened))

    def _trial_run(self, play_rounds: PlayRounds, rounds: int, seconds: float) -> TrialRun:
        def play(on_choice: Callable[[int], None]) -> None:
            watched = self.model_copy()
            watched._on_choice = on_choice
            play_rounds(watched, rounds)

        trial_run = TrialRun(rounds, seconds)
        trial_run.run(play)
        return trial_run


class CompiledPolicy(_UsersPolicy):
    """A user's class with `compiled = True`, whose methods Numba compiles."""

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=1e-6, memory=0)

    def start(self, problem: Problem, seed: int) -> Agent:
        instance = self._new_instance(problem, seed)
        with self.running(seed, _STARTING):  # in which its helpers are compiled
            return compiled_agent(instance, problem)

    def _new_trial(self, problem: Problem, play_rounds: PlayRounds, is_timed: bool) -> Trial:
        """Tries only its start: compiling takes seconds, and then it can reach no file or clock."""
        first: dict[str, bytes] = {}
        again = first
        with watching() as opened, muted(), suppress(Exception, SystemExit):
            first = scalar_attributes(self._new_instance(problem, PREPARATION))
            again = scalar_attributes(self._new_instance(problem, PREPARATION))
        self._code.unchanged()  # it may refuse
        for name in first.keys() & again.keys():
            if first[name] != again[name]:
                raise self._refusal(f"its attribute {name} differs between two starts of one seed")
        return Trial(0.0, self.files_used(opened))
