"""A user's world: a class that draws one round at a time, or a Gymnasium environment."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from seedsweep.interface import PREPARATION, About, UserError, failure_of, stream
from seedsweep_workloads.adapters.classes import ClassSettings, adopted, require_methods
from seedsweep_workloads.adapters.code import PrivateImport
from seedsweep_workloads.adapters.opened import watching
from seedsweep_workloads.adapters.trial import unrepeatable
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.scaling import number_like
from seedsweep_workloads.numerics.variables import MAX_ARMS, encode
from seedsweep_workloads.online.environment import BLOCK, block_sizes
from seedsweep_workloads.online.features import FeatureSet
from seedsweep_workloads.online.reward_range import RewardRange
from seedsweep_workloads.online.rows import Row, columns_of, rows_at
from seedsweep_workloads.online.workload import Built, OnlineWorld, require_rounds
from seedsweep_workloads.online.worlds.one_step import Draws, OneStepEnvironment, OneStepWorld

# Each seed may have a world of its own, so a few more are sampled, under seeds that no replica has.
_MORE_WORLDS, _THEIR_ROUNDS = 7, 256


def adopt(target: type, module: str, name: str) -> type[OnlineWorld]:
    """Makes a kind of world from a user's class, which the study found as `module:name`."""
    if hasattr(target, "step") and hasattr(target, "reset"):
        from seedsweep_workloads.adapters.gym.world import UsersGym

        return adopted(UsersGym, target, (module, name))
    require_methods(target, "draw(self, rng)")
    return adopted(UsersWorld, target, (module, name))


class UsersWorld(ClassSettings, OneStepWorld):
    """A user's class with a `draw` method."""

    role, offered = "world", ("rng",)

    def build(self, feature_sets: Sequence[FeatureSet], rounds: int | None) -> Built:
        rounds = require_rounds(rounds)
        try:
            environment = _Environment(self)
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"{self.target.__name__} failed: {failure_of(error)}") from None
        about = About(self.inputs() | dict(environment.used_files.digests))
        if environment.ignores_its_seed:
            about.caveats.append(
                f"{self.target.__name__} draws the same rounds under every seed, so the intervals "
                "say nothing of other rounds. To vary them, draw from the `rng` that it is given."
            )
        return Built(dict.fromkeys(feature_sets, environment), rounds, about)

    def started(self, seed: int) -> tuple[PrivateImport, Any]:
        """Returns a seed's instance, with the import that it belongs to."""
        with (code := self._code.unchanged()).running(seed, -1):
            return code, self.instance(code, rng=stream(seed, "own world"))


class _Environment(OneStepEnvironment):
    seconds, step_bytes = 1e-5, 12
    runs_users_code, can_stack = True, False

    def __init__(self, world: UsersWorld) -> None:
        self._world = world
        with watching() as opened:
            code, instance = world.started(PREPARATION)
            contexts, expected, rewards = _draw(code, instance, PREPARATION, 0, BLOCK)
        self.used_files = world.files_used(opened)
        arms: Any = getattr(instance, "arms", expected.shape[1])
        self.arms = [str(arm) for arm in (range(arms) if isinstance(arms, int) else arms)]
        if not 2 <= len(set(self.arms)) == len(self.arms) == expected.shape[1] <= MAX_ARMS:
            raise ValueError(
                f"it has the arms {reprlib.repr(self.arms)}, and draws {expected.shape[1]} "
                f"rewards. It needs 2 to {MAX_ARMS:,} different arms, and a reward for each"
            )
        self._shape = contexts.shape[1], len(self.arms)

        again, *others = (self._sample(PREPARATION - more) for more in range(1 + _MORE_WORLDS))
        for whole, part in zip((contexts, expected, rewards), again, strict=True):
            if not np.array_equal(whole[: len(part)], part):
                raise UserError(unrepeatable(world.target.__name__), "kind")
        self.ignores_its_seed = all(map(np.array_equal, again, others[0]))
        pooled = np.concatenate([contexts, *(each[0] for each in others)])
        self.variables = [
            number_like(f"x{i}", column if len(np.unique(column)) > 2 else pooled[:, i - 1])
            for i, column in enumerate(contexts.T, 1)
        ]
        paid = np.concatenate([rewards, *(each[2] for each in others)])
        self.reward_range = RewardRange.declared(instance) or RewardRange.usual(
            paid, "from a sample of every arm's rewards"
        )

    def draws_with_rows(self, seed: int, rounds: int) -> Iterator[tuple[Draws, Iterable[Row]]]:
        code, instance = self._world.started(seed)
        names = [each.name for each in self.variables]
        starts = code.starts
        for index, size in enumerate(block_sizes(rounds)):
            contexts, expected, rewards = self._checked(_draw(code, instance, seed, index, size))
            values = dict(zip(names, contexts.T, strict=True))
            rows = rows_at(columns_of(self.variables, values), np.arange(size))
            yield Draws(encode(self.variables, values, size), rewards, expected), rows
        if code.starts > starts and code.has_changed():  # in a GPU's stack; each then runs alone
            raise RuntimeError(
                "seeds that ran together have shared the state of the world's module"
            )

    def _sample(self, seed: int) -> tuple[Floats, Floats, Floats]:
        return self._checked(_draw(*self._world.started(seed), seed, 0, _THEIR_ROUNDS))

    def _checked(self, drawn: tuple[Floats, Floats, Floats]) -> tuple[Floats, Floats, Floats]:
        if (drawn[0].shape[1], drawn[1].shape[1]) != self._shape:
            raise ValueError("the world's contexts or arms differ in number between seeds")
        return drawn


def _draw(
    code: PrivateImport, instance: Any, seed: int, index: int, size: int
) -> tuple[Floats, Floats, Floats]:
    """Returns a block's contexts, expected rewards and rewards."""
    rng = stream(seed, "own rounds", index)
    tables: list[Floats] = []
    with code.running(seed, index):
        for t in range(size):
            answer = instance.draw(rng)
            try:
                if t == 0:
                    answer = tuple(answer)
                    tables = [np.empty((size, np.size(part))) for part in answer]
                _copy_parts(answer, tables, t)  # at once, in case it fills the same arrays again
            except (TypeError, ValueError):
                raise ValueError(
                    f"draw returned {reprlib.repr(answer)}. It should return a context and each "
                    "arm's expected reward, as numbers, and as many in every round"
                ) from None
    contexts, expected, *paid = tables
    if not all(np.isfinite(each).all() for each in (contexts, expected, *paid)):
        raise ValueError("draw returned a number that isn't finite")
    if paid and paid[0].shape != expected.shape:
        raise ValueError("draw should return as many rewards as expected rewards")
    if not paid and not 0 <= expected.min() <= expected.max() <= 1:
        raise ValueError(
            "a chance of a click is outside 0 to 1. Return the rewards as a third value"
        )
    clicks = stream(seed, "clicks", index).random(expected.shape) < expected
    return contexts, expected, paid[0] if paid else clicks.astype(np.float64)


def _copy_parts(answer: Any, tables: Sequence[Floats], row: int) -> None:
    """Copies each part of an answer into its table. Raises a ValueError unless they all fit."""
    if len(tables) not in (2, 3):
        raise ValueError
    for part, table in zip(answer, tables, strict=True):
        numbers = np.asarray(part, np.float64)
        if numbers.size != table.shape[1]:
            raise ValueError
        table[row] = numbers if numbers.ndim == 1 else numbers.ravel()
