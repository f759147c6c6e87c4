"""What every online policy must do, built in or not, for `seedsweep check`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from seedsweep.interface import PREPARATION, stream
from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.numerics.seeding import ADVICE
from seedsweep_workloads.numerics.variables import Number, encode
from seedsweep_workloads.online.environment import Environment
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.policy import OnlinePolicy
from seedsweep_workloads.online.replicas import PolicySetup, play_replicas
from seedsweep_workloads.online.rows import Row, columns_of, rows_at
from seedsweep_workloads.online.worlds.mdp import TabularMDP
from seedsweep_workloads.online.worlds.one_step import Draws, OneStepEnvironment

_ROUNDS = 300


def clauses(policy: OnlinePolicy) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yields each thing that must be true of the policy, with a test that raises if it isn't."""
    usual, late = _MadeUpWorld(), _MadeUpWorld()
    late.delay, late.update_every = 7, 5

    def repeats_itself() -> None:
        first = _play(policy, usual)
        _play(policy, usual, seed=1)
        differences = np.flatnonzero(first != _play(policy, usual))
        if len(differences):
            raise ValueError(
                f"two runs of one seed part ways in round {differences[0] + 1}. {ADVICE}"
            )

    yield "chooses arms that exist", partial(_play, policy, usual)
    yield "repeats itself under one seed, whatever ran before", repeats_itself
    yield "copes with two arms and no context", partial(_play, policy, _MadeUpWorld(arms=2, dim=1))
    yield (
        "copes with constant contexts and no reward",
        partial(_play, policy, _MadeUpWorld(is_flat=True)),
    )
    yield "copes with late feedback in batches", partial(_play, policy, late)
    yield "copes with episodes", partial(_play, policy, _made_up_mdp())


def _play(policy: OnlinePolicy, world: Environment, seed: int = 0) -> Integers:
    expansion = Expansion(world.variables, "raw")
    problem = world.problem(expansion.width, _ROUNDS)._replace(columns=expansion.names)
    setup = PolicySetup(policy, problem, expansion)
    ((_, trajectory),) = play_replicas(world, [setup], seed, _ROUNDS)
    return trajectory.arms


def _made_up_mdp(states: int = 6, arms: int = 4, dim: int = 5) -> TabularMDP:
    """Returns random moves among some states. Each step ends its episode one time in five."""
    rng = stream(PREPARATION, "contract")
    variables = [Number(f"x{column}") for column in range(1, dim)]
    values = {variable.name: rng.standard_normal(states) for variable in variables}
    return TabularMDP(
        arms=[str(arm) for arm in range(arms)],
        variables=variables,
        states=[str(state) for state in range(states)],
        raw=encode(variables, values, states),
        arrivals=np.full(states, 1 / states),
        clicks=rng.random((states, arms)),
        moves=0.8 * rng.dirichlet(np.ones(states), (states, arms, 2)),
        rows=list(rows_at(columns_of(variables, values), np.arange(states))),
    )


class _MadeUpWorld(OneStepEnvironment):
    """Normal contexts and logistic clicks. If it `is_flat`, all of them are zero."""

    def __init__(self, arms: int = 4, dim: int = 5, is_flat: bool = False) -> None:
        self.arms = [str(arm) for arm in range(arms)]
        self.variables = [Number(f"x{column}") for column in range(1, dim)]
        self._is_flat = is_flat

    def draws_with_rows(self, seed: int, rounds: int) -> Iterator[tuple[Draws, Iterable[Row]]]:
        rng = stream(PREPARATION, "contract", seed)
        raw = rng.standard_normal((rounds, 1 + len(self.variables)))
        raw[:, 0] = 1
        logits = raw @ rng.standard_normal((raw.shape[1], len(self.arms)))
        rewards = (logits > rng.logistic(size=logits.shape)).astype(np.float64)
        if self._is_flat:
            raw[:, 1:], rewards[:] = 0, 0
        values = {each.name: raw[:, column] for column, each in enumerate(self.variables, 1)}
        rows = rows_at(columns_of(self.variables, values), np.arange(rounds))
        yield Draws(raw, rewards, rewards), rows
