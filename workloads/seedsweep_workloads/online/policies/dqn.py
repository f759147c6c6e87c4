"""Double DQN (van Hasselt, Guez and Silver, 2016)."""

import math
import sys
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from seedsweep.interface import Flag, Several, Whole
from seedsweep_workloads.numerics.arrays import Booleans, Integers, Singles
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.counters import key, uniform_at
from seedsweep_workloads.numerics.network import (
    Activations,
    Adam,
    Gradient,
    Network,
    backward,
    copy_of,
    descend,
    forward,
    new_activations,
    new_adam,
    new_gradient,
    new_network,
    weight_count,
)
from seedsweep_workloads.numerics.simd import LINE, padded
from seedsweep_workloads.numerics.vectors import copy_into
from seedsweep_workloads.online.availability import any_available, each_available, fill_mask
from seedsweep_workloads.online.policies.replay_buffer import (
    ReplayBuffer,
    empty_buffer,
    gather,
    remember,
    sample,
)
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation


class DQN(OnlinePolicy):
    """Double DQN: a ReLU network with replay, a target network and ε-greedy choices.

    An update is one step of Adam on the mean of (Q(s, a) − y)² over a batch from the replay buffer.
    With Q⁻ the target network, y = r + γ·Q⁻(s', argmax Q(s', ·)), or r alone after a terminal step.
    """

    hidden: Several[Annotated[Whole, Field(ge=1)]] = Field(
        default=[64, 64],
        max_length=16,
        description="The hidden layers' widths. [] is a linear model.",
    )
    learning_rate: float = Field(default=1e-3, gt=0, description="Adam's step size.")
    batch_size: Whole = Field(default=64, ge=1, description="Transitions in an update.")
    buffer_size: Whole = Field(
        default=10_000, ge=1, description="How many of the latest transitions are kept."
    )
    warmup: Whole = Field(default=64, ge=0, description="Rounds before the first update.")
    train_every: Whole = Field(default=4, ge=1, description="Rounds between updates.")
    epsilon_start: float = Field(default=1.0, ge=0, le=1, description="ε in the first round.")
    epsilon: float = Field(default=0.02, ge=0, le=1, description="ε once it has decayed.")
    epsilon_decay: float = Field(
        default=0.05, ge=0, le=1, description="The share of the rounds over which ε falls."
    )
    gamma: float = Field(default=0.99, ge=0, le=1, description="γ: the discount.")
    target_every: Whole = Field(
        default=250, ge=1, description="Rounds between copies to the target network."
    )
    double: Flag = Field(
        default=True,
        description="Whether the trained network, not the target one, picks the next arm.",
    )

    def widths(self, problem: Problem) -> list[int]:
        """Returns the network's widths, from the inputs to the outputs."""
        return [problem.dim, *self.hidden, problem.arms]

    def exploration(self, problem: Problem) -> "EpsilonSchedule":
        """Returns how ε falls over this problem's rounds."""
        return EpsilonSchedule(
            self.epsilon_start, self.epsilon, self.epsilon_decay * problem.rounds
        )

    def cost(self, problem: Problem) -> Cost:
        widths = [padded(width, LINE) for width in self.widths(problem)]
        weights = weight_count(widths)
        passes = 5 if problem.has_episodes else 3
        update = 1e-6 + weights * (1.5e-10 + 9e-12 * passes * self.batch_size)
        replay = min(self.buffer_size, problem.rounds) * (2 * widths[0] + 4)
        floats = 8 * weights + replay + 2 * self.batch_size * sum(widths)
        return Cost(seconds=2e-7 + 5e-11 * weights + update / self.train_every, memory=4 * floats)

    def start(self, problem: Problem, seed: int) -> Agent:
        widths = self.widths(problem)
        online = new_network(widths, seed)
        state = State(
            self.exploration(problem),
            # No study is this long, and compiled code takes nothing larger.
            warmup=min(self.warmup, sys.maxsize),
            train_every=min(self.train_every, sys.maxsize),
            target_every=min(self.target_every, sys.maxsize),
            gamma=self.gamma,
            double=self.double,
            exploration_key=np.uint64(key(seed, "exploration")),
            replay_key=np.uint64(key(seed, "replay")),
            choices=np.zeros(1, np.int64),
            online=online,
            target=copy_of(online),
            gradient=new_gradient(online, self.batch_size),
            adam=new_adam(online, self.learning_rate),
            replay=empty_buffer(self.buffer_size, problem),
            single=new_activations(widths, 1),
            batch=new_activations(widths, self.batch_size),
            mask=np.zeros(problem.arms if problem.has_masks else 0, bool),
            slots=np.zeros(self.batch_size, np.int64),
            next_arms=np.zeros(self.batch_size, np.int64),
            targets=np.zeros(self.batch_size, np.float32),
        )
        return Agent(state, choose, learn)


class EpsilonSchedule(NamedTuple):
    """ε falls in a straight line from `start` to `end`, over the first `rounds` rewards."""

    start: float
    end: float
    rounds: float


class State(NamedTuple):
    """One replica's settings, networks and replay buffer."""

    exploration: EpsilonSchedule
    warmup: int
    train_every: int
    target_every: int
    gamma: float
    double: bool
    # It draws from counters, and not from `rng`, so that a GPU can make the same draws.
    exploration_key: np.uint64
    replay_key: np.uint64
    choices: Integers  # [1]: how many it has made
    online: Network
    target: Network
    gradient: Gradient
    adam: Adam
    replay: ReplayBuffer
    # Room to work in
    single: Activations
    batch: Activations
    mask: Booleans
    slots: Integers
    next_arms: Integers
    targets: Singles


@compilable
def epsilon_after(schedule: EpsilonSchedule, rewards: int) -> float:
    """Returns ε once that many rewards have been learnt."""
    if rewards >= schedule.rounds:
        return schedule.end
    return schedule.start + (schedule.end - schedule.start) * rewards / schedule.rounds


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks the arm with the highest Q value, or with probability ε any arm."""
    copy_into(observation.context, state.single.inputs[0])
    forward(state.online, state.single)
    q = state.single.outputs[0, : state.online.widths[-1]]
    for value in q:
        if not math.isfinite(value):
            raise FloatingPointError("a Q value is not finite; try a lower learning_rate")
    fill_mask(observation.available, state.mask)
    arm = greedy = _argmax(q, state.mask)

    epsilon = epsilon_after(state.exploration, state.replay.added[0])
    if uniform_at(state.exploration_key, 2 * state.choices[0]) < epsilon:
        draw = uniform_at(state.exploration_key, 2 * state.choices[0] + 1)
        arm = any_available(observation.available, len(q), draw)
    state.choices[0] += 1
    by_chance = epsilon / len(each_available(observation.available, len(q)))
    if arm == greedy:
        return arm, by_chance + (1 - epsilon)
    return arm, by_chance


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Stores the transition, and updates either network when its turn has come."""
    remember(state.replay, feedback)
    steps = state.replay.added[0]
    if steps >= state.warmup and steps % state.train_every == 0:
        _update(state)
    if steps % state.target_every == 0:
        copy_into(state.online.weights, state.target.weights)


@compilable
def _update(state: State) -> None:
    replay, batch, size = state.replay, state.batch, len(state.slots)
    first_draw = state.adam.steps[0] * (size + size % 2)  # a GPU draws whole pairs
    sample(replay, state.replay_key, first_draw, state.slots)
    _find_targets(state)

    gather(replay.contexts, state.slots, batch.inputs)
    forward(state.online, batch)
    errors = state.gradient.errors
    errors.outputs.fill(0)
    for row, slot in enumerate(state.slots):
        arm = replay.arms[slot]
        errors.outputs[row, arm] = 2 / size * (batch.outputs[row, arm] - state.targets[row])
    backward(state.online, batch, state.gradient)
    descend(state.adam, state.online, state.gradient)


@compilable
def _find_targets(state: State) -> None:
    replay, batch = state.replay, state.batch
    for row, slot in enumerate(state.slots):
        state.targets[row] = replay.rewards[slot]
    if not len(replay.next_contexts):  # every step is terminal
        return

    gather(replay.next_contexts, state.slots, batch.inputs)
    forward(state.online if state.double else state.target, batch)
    for row, slot in enumerate(state.slots):
        q = batch.outputs[row, : state.online.widths[-1]]
        state.next_arms[row] = _argmax(q, replay.next_masks[slot])
    if state.double:
        forward(state.target, batch)
    for row, slot in enumerate(state.slots):
        if not replay.terminal[slot]:
            state.targets[row] += state.gamma * batch.outputs[row, state.next_arms[row]]


@compilable
def _argmax(values: Singles, mask: Booleans) -> int:
    """Returns the first of the best arms in the mask, or of all the arms if it has no length."""
    best, top = 0, np.float32(-np.inf)
    for arm, value in enumerate(values):
        if value > top and (not len(mask) or mask[arm]):
            best, top = arm, value
    return best
