"""A user's policy: a class with `choose` and `learn`, run as it is or compiled."""

import math
import operator
import reprlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any

import numpy as np
from pydantic import PrivateAttr

from seedsweep.interface import PREPARATION, UserError, note_progress, stream
from seedsweep_workloads.adapters import trial
from seedsweep_workloads.adapters.arguments import SUPPLIED_UNLESS_SET
from seedsweep_workloads.adapters.classes import Own, adopted, require_methods
from seedsweep_workloads.adapters.compiled import kernel_of, numbers_of
from seedsweep_workloads.adapters.methods import extras
from seedsweep_workloads.adapters.opened import watching
from seedsweep_workloads.adapters.quiet import muted
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.online.policy import (
    CompiledPolicy,
    Cost,
    Kernel,
    OnlinePolicy,
    Problem,
    StackedPolicy,
    Transition,
    Trial,
)
from seedsweep_workloads.online.rows import Row

_STARTING = -1  # the block in which a policy is made


def adopt(target: type, module: str, name: str) -> type[OnlinePolicy]:
    require_methods(target, "choose(self, context)", "learn(self, context, arm, reward)")
    wants_rows, flag = _wants_rows(target), getattr(target, "compiled", False)
    if isinstance(flag, int | str) and not isinstance(flag, bool):
        raise UserError(
            f"{target.__name__}.compiled should be True or False, not {flag!r}.", "kind"
        )
    if flag is True and wants_rows:
        raise UserError(
            f"{target.__name__} asks for 'row', which compiled code can't take. Remove `compiled`.",
            "kind",
        )
    return (
        adopted(Compiled, target, (module, name))
        if flag is True
        else adopted(Plain, target, (module, name))
    )


@cache  # the loops ask at every block
def _wants_rows(target: type) -> bool:
    return "row" in extras(target, "choose") + extras(target, "learn")


class _OwnPolicy(Own, OnlinePolicy):
    role, offered_unless_set = "policy", SUPPLIED_UNLESS_SET
    is_users = True
    stack = 1

    def surroundings(self, seed: int, block: int) -> AbstractContextManager[None]:
        return self._code.latest().running(seed, block)

    def _made(self, problem: Problem, seed: int) -> Any:
        note_progress()
        with (code := self._code.unchanged()).running(seed, _STARTING):
            return self.instance(
                code,
                arms=problem.arms,
                dim=problem.dim,
                rounds=problem.most_rewards or problem.rounds,
                rng=stream(seed, "own policy"),
                seed=int(stream(seed, "own policy's seed").integers(1 << 31)),
                columns=list(problem.columns),
            )

    def _refusal(self, evidence: str) -> UserError:
        return UserError(trial.unrepeatable(self.target.__name__, evidence), "kind")


class Plain(_OwnPolicy, StackedPolicy):
    # In a trial, it is told of each choice.
    _note: Callable[[int], None] | None = PrivateAttr(default=None)

    @property
    def wants_rows(self) -> bool:
        return _wants_rows(self.target)

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=2e-5, memory=0)

    def try_out(
        self, play: Callable[[OnlinePolicy, int], None], problem: Problem, seconds: float
    ) -> Trial:
        def rehearsed(most: int, seconds: float) -> trial.Rehearsal:
            def noting(note: Callable[[int], None]) -> None:
                twin = self.model_copy()
                twin._note = note
                play(twin, most)

            (rehearsal := trial.Rehearsal(most, seconds)).run(noting)
            return rehearsal

        first = rehearsed(trial.ROUNDS if seconds else 20, seconds or 0.01)
        again = rehearsed(max(1, len(first.arms)), math.inf)
        self._code.unchanged()  # it may refuse, and a rehearsal lets no error out
        for number, (arm, other) in enumerate(zip(first.arms, again.arms, strict=False), 1):
            if arm != other:
                raise self._refusal(f"two tries under one seed part ways in round {number}")
        return Trial(again.seconds_a_round, self.files_used(first.opened))

    def start(self, problem: Problem, seeds: Sequence[int]) -> "_Agent":
        (seed,) = seeds
        return _Agent(self._made(problem, seed), problem, self._note)


class _Agent:
    """It hands out copies of contexts and rows, so that writing into one harms nothing."""

    def __init__(self, own: Any, problem: Problem, note: Callable[[int], None] | None) -> None:
        self._own, self._arms, self._note = own, problem.arms, note
        self._left = problem.most_rewards or math.inf
        self._chooses_by_row = bool(extras(type(own), "choose"))
        self._extras = extras(type(own), "learn")
        self._shown: dict[str, Row] = {}

    def show(self, row: Row) -> None:
        if self._chooses_by_row:
            self._shown = {"row": dict(row)}

    def choose(self, contexts: Floats) -> tuple[Integers, Floats]:
        answer = self._own.choose(contexts[0].copy(), **self._shown)
        try:
            arm, probability = answer if isinstance(answer, tuple) else (answer, None)
            arm = operator.index(arm)
            is_valid = 0 <= arm < self._arms and (
                probability is None or 0 < probability <= 1 + 1e-9
            )
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise ValueError(
                f"{type(self._own).__name__}.choose returned {reprlib.repr(answer)}. It should "
                f"return an arm from 0 to {self._arms - 1}, alone or with a probability above 0"
            )
        if self._note:
            self._note(arm)
        return np.array([arm]), np.array([probability], dtype=np.float64)

    def learn(self, transition: Transition) -> None:
        if not self._left:
            return
        self._left -= 1
        named = {
            name: dict(transition.row or {})
            if name == "row"
            else getattr(transition, name)[0].copy()
            for name in self._extras
        }
        context, arm, reward = transition.context[0], transition.arm[0], transition.reward[0]
        self._own.learn(context.copy(), int(arm), float(reward), **named)


class Compiled(_OwnPolicy, CompiledPolicy):
    @property
    def looks_ahead(self) -> bool:
        return True

    def cost(self, problem: Problem) -> Cost:
        return Cost(seconds=1e-6, memory=0)

    def try_out(
        self, play: Callable[[OnlinePolicy, int], None], problem: Problem, seconds: float
    ) -> Trial:
        """Only its start: compiling it takes seconds, and then it can reach no file or clock."""
        first: dict[str, bytes] = {}
        again = first
        with watching() as opened, muted(), suppress(Exception, SystemExit):
            first, again = (numbers_of(self._made(problem, PREPARATION)) for _ in range(2))
        self._code.unchanged()  # it may refuse
        for name in first.keys() & again.keys():
            if first[name] != again[name]:
                raise self._refusal(f"its attribute {name} differs between two starts of one seed")
        return Trial(0.0, self.files_used(opened))

    def start(self, problem: Problem, seed: int) -> Kernel:
        own = self._made(problem, seed)
        with self.surroundings(seed, _STARTING):  # in which its helpers are compiled
            return kernel_of(own, problem.most_rewards or problem.rounds, problem.has_episodes)
