"""A world with state: a small Markov decision process, whose returns are known exactly."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers, frozen
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.streams import streams
from seedsweep_workloads.numerics.variables import Variable
from seedsweep_workloads.online.environment import BLOCK, Block, Environment, block_sizes
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.metrics.base import MetricSet
from seedsweep_workloads.online.metrics.regret import Regret, regrets_of
from seedsweep_workloads.online.metrics.returns import Returns
from seedsweep_workloads.online.metrics.rewards import Rewards
from seedsweep_workloads.online.policies.choosing import TOLERANCE
from seedsweep_workloads.online.protocol import Dynamics, Observation, Outcome, Trajectory
from seedsweep_workloads.online.rows import Row, row_at

_CURRENT_STATE, _NEW_EPISODES, _REPLICA_END = range(3)


@dataclass(eq=False)
class TabularMDP(Environment):
    """A finite Markov decision process whose reward is a click.

    An episode is one user's visit. Every step may be its last, so every return is finite.
    """

    arms: Sequence[str]
    variables: Sequence[Variable]
    states: Sequence[str]
    raw: Floats  # [states, raw features]
    arrivals: Floats  # [states]: where an episode starts
    clicks: Floats  # [states, arms]: the chance of a reward of 1
    moves: Floats  # [states, arms, clicked or not, states]: what is left over ends the episode
    rows: Sequence[Row] = ()  # of each state

    has_episodes = can_stack = True
    seconds = 5e-8
    step_bytes = 3

    def blocks(self, seed: int, rounds: int, with_rows: bool) -> Generator[Block, None, None]:
        state, episodes = self.start_states(seed, 0, 1)[0], 1
        for index, size in enumerate(block_sizes(rounds)):
            block = _Block(
                self,
                state,
                self.step_draws(seed, index, size),
                self.start_states(seed, episodes, size),
            )
            yield block
            state = block.position[_CURRENT_STATE]
            episodes += int(block.position[_NEW_EPISODES])

    def stacked_block(self, seeds: range, rounds: int) -> Block:
        draws, users = np.empty((len(seeds), rounds, 2)), np.empty((len(seeds), rounds + 1))
        for purpose, table in ("luck", draws), ("users", users):
            for bits, row in zip(streams(seeds, purpose), table, strict=True):
                np.random.Generator(bits).random(out=row)
        starts = self._arrivals_of(users.ravel())
        return _Block(self, starts[0], draws.reshape(-1, 2), starts[1:], replica_rounds=rounds)

    def metric_sets(self, seeds: range, rounds: int) -> Sequence[MetricSet]:
        replicas = len(seeds)
        returns = Returns(replicas, rounds, self.states)
        return Rewards(replicas, rounds), Regret(replicas, rounds), returns

    def start_states(self, seed: int, first: int, count: int) -> Integers:
        """Returns where some episodes start. The nth user is the same under every policy."""
        block, skip = divmod(first, BLOCK)
        sizes = enumerate(block_sizes(skip + count), block)
        draws = np.concatenate([stream(seed, "users", index).random(size) for index, size in sizes])
        return self._arrivals_of(draws[skip:])

    def _arrivals_of(self, draws: Floats) -> Integers:
        totals = self.arrivals.cumsum()
        return np.searchsorted(totals / totals[-1], draws, "right")

    def step_draws(self, seed: int, index: int, size: int) -> Floats:
        """Returns [rounds, 2] uniform numbers, which decide a block's clicks and moves."""
        return stream(seed, "luck", index).random((size, 2))

    def scored(self, trajectory: Trajectory, states: Integers) -> Trajectory:
        """Adds states and regrets. An arm is worth its Q*, so regret is lost return."""
        regrets = regrets_of(self.optimal_values[states], trajectory.arms)
        return trajectory._replace(regrets=regrets, states=states)

    def expected_total(self, gains: Floats, choices: Booleans) -> float:
        """Returns an episode's expected sum of `gains`, with each state's `choices` as likely."""
        return float(self.arrivals @ self._state_values(gains, choices))

    @cached_property
    def optimal_values(self) -> Floats:
        """Q*, [states, arms], by policy iteration. Arms that tie for the best are exactly equal."""
        choices, worth = best_arms(self.clicks), -np.inf
        while True:
            values = self._state_values(self.clicks, choices)
            q: Floats = self.clicks + self._transitions @ values
            choices = best_arms(q)
            if values.sum() <= worth:
                return np.where(choices, q.max(axis=1, keepdims=True), q)
            worth = values.sum()

    def _state_values(self, gains: Floats, choices: Booleans) -> Floats:
        """Solves V = r + P·V."""
        policy = choices / choices.sum(axis=1, keepdims=True)
        p = np.einsum("sa,sat->st", policy, self._transitions)
        return np.linalg.solve(np.eye(len(p)) - p, (policy * gains).sum(axis=1))

    @cached_property
    def _transitions(self) -> Floats:
        """[states, arms, states]"""
        chance = self.clicks[..., None]
        return (1 - chance) * self.moves[:, :, 0] + chance * self.moves[:, :, 1]


def best_arms(values: Floats) -> Booleans:
    """Returns whether each arm ties for its state's largest value. Both are [states, arms]."""
    top = values.max(axis=1, keepdims=True)
    is_best: Booleans = values >= top - TOLERANCE * np.maximum(1, np.abs(top))
    return is_best


class _State(NamedTuple):
    contexts: Floats  # [states, dim]
    rows: Sequence[Row] | None
    clicks: Floats
    cumulative_moves: Floats
    draws: Floats  # [rounds, 2]
    start_states: Integers  # of the episodes to come
    position: Integers  # the current state, the episodes begun, and the replica's last round + 1
    replica_rounds: int  # in a stack, each of whose replicas has one start state more than that
    visited: Integers  # [rounds]: the state in which each was played


class _Block(Block):
    def __init__(
        self,
        mdp: TabularMDP,
        state: int,
        draws: Floats,
        start_states: Integers,
        replica_rounds: int = 0,
    ) -> None:
        self._mdp, self._draws, self._start_states = mdp, draws, start_states
        self.rounds, self.position = len(draws), np.array([state, 0, replica_rounds])
        self._replica_rounds = replica_rounds
        self._visited = np.empty(self.rounds, np.int64)

    def dynamics(self, expansion: Expansion, with_rows: bool) -> Dynamics:
        mdp = self._mdp
        state = _State(
            frozen(expansion(mdp.raw)),
            mdp.rows if with_rows else None,
            frozen(mdp.clicks),
            mdp.moves.cumsum(axis=-1),
            self._draws,
            self._start_states,
            self.position,
            self._replica_rounds,
            self._visited,
        )
        return Dynamics(state, _observe, _step)

    def scored(self, trajectory: Trajectory) -> Trajectory:
        return self._mdp.scored(trajectory, self._visited[: len(trajectory.arms)])


@compilable
def _observe(mdp: _State, t: int) -> Observation:
    state = mdp.position[_CURRENT_STATE]
    return Observation(mdp.contexts[state], row_at(mdp.rows, state), available=None)


@compilable
def _step(mdp: _State, t: int, observation: Observation, arm: int) -> Outcome:
    """Pays the arm and moves the user on. If they leave, the next one arrives."""
    state = mdp.visited[t] = mdp.position[_CURRENT_STATE]
    click = int(mdp.draws[t, 0] < mdp.clicks[state, arm])
    next_state = np.searchsorted(mdp.cumulative_moves[state, arm, click], mdp.draws[t, 1], "right")
    terminal = next_state == len(mdp.clicks)
    if terminal:
        _start_episode(mdp)
    else:
        mdp.position[_CURRENT_STATE] = next_state
    next_observation = observation if terminal else _observe(mdp, t + 1)

    if t + 1 == mdp.position[_REPLICA_END] and t + 1 < len(mdp.visited):
        mdp.position[_REPLICA_END] += mdp.replica_rounds
        mdp.position[_NEW_EPISODES] = t + (t + 1) // mdp.replica_rounds
        _start_episode(mdp)
    return Outcome(float(click), next_observation, terminal, truncated=False)


@compilable
def _start_episode(mdp: _State) -> None:
    mdp.position[_CURRENT_STATE] = mdp.start_states[mdp.position[_NEW_EPISODES]]
    mdp.position[_NEW_EPISODES] += 1
