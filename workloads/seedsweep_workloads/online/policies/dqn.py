"""Double DQN (van Hasselt, Guez and Silver, 2016)."""

import sys
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from seedsweep.interface import Flag, Several, UserError, Whole, count
from seedsweep_workloads.numerics.arrays import Booleans, Integers, Singles
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.counters import key, uniform_at
from seedsweep_workloads.numerics.network import (
    Network,
    new_network,
    predict,
    predict_batch,
    uniform_layers,
    weight_count,
)
from seedsweep_workloads.numerics.simd import LINE, padded
from seedsweep_workloads.numerics.training import Trainer, new_trainer, train
from seedsweep_workloads.numerics.vectors import copy_into
from seedsweep_workloads.online.availability import any_available, each_available, fill_mask
from seedsweep_workloads.online.policies.divergence import require_bounded
from seedsweep_workloads.online.policies.replay_buffer import (
    ReplayBuffer,
    empty_buffer,
    remember,
    sample,
)
from seedsweep_workloads.online.policies.schedules import Schedule, value_after
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation

_BRIEF = 250  # rounds. No default waits longer, so a brief try of a study is never refused


class Pace(NamedTuple):
    """The settings whose defaults depend on the world."""

    learning_rate: float
    batch_size: int
    buffer_size: int
    epsilon: float
    epsilon_decay: float


ONE_STEP = Pace(
    learning_rate=1e-3, batch_size=64, buffer_size=10_000, epsilon=0.02, epsilon_decay=0.05
)
EPISODIC = Pace(
    learning_rate=3e-4, batch_size=128, buffer_size=100_000, epsilon=0.005, epsilon_decay=0.3
)


def _paced(name: str, meaning: str, **limits: Any) -> Any:
    defaults = f"{getattr(ONE_STEP, name)}, or {getattr(EPISODIC, name)} in a world with episodes"
    return Field(default=None, description=f"{meaning} By default {defaults}.", **limits)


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
    learning_rate: float | None = _paced("learning_rate", "Adam's step size.", gt=0)
    batch_size: Whole | None = _paced("batch_size", "Transitions in an update.", ge=1)
    buffer_size: Whole | None = _paced("buffer_size", "The latest transitions that are kept.", ge=1)
    warmup: Whole = Field(default=64, ge=0, description="Rounds before the first update.")
    train_every: Whole = Field(default=4, ge=1, description="Rounds between updates.")
    epsilon_start: float = Field(default=1.0, ge=0, le=1, description="ε in the first round.")
    epsilon: float | None = _paced("epsilon", "ε once it has decayed.", ge=0, le=1)
    epsilon_decay: float | None = _paced(
        "epsilon_decay", "The share of the rounds over which ε falls.", ge=0, le=1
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

    def pace(self, problem: Problem) -> Pace:
        """Returns the settings that were given, and for the rest this problem's defaults."""
        given = {name: getattr(self, name) for name in Pace._fields}
        usual = EPISODIC if problem.has_episodes else ONE_STEP
        return usual._replace(**{name: value for name, value in given.items() if value is not None})

    def exploration(self, problem: Problem) -> Schedule:
        """Returns how ε falls over this problem's rounds."""
        pace = self.pace(problem)
        return Schedule(self.epsilon_start, pace.epsilon, pace.epsilon_decay * problem.rounds)

    def require_fit(self, problem: Problem) -> None:
        waits = {"warmup": self.warmup, "train_every": self.train_every}
        if problem.has_episodes and self.gamma > 0:
            waits["target_every"] = self.target_every
        for name, rounds in waits.items():
            if rounds >= problem.learnt and rounds > _BRIEF:
                raise UserError(
                    f"{name} = {rounds:,} would never take effect, as a replica learns from "
                    f"{count(problem.learnt, 'round')}. Lower it, or use more rounds.",
                    name,
                )

    def cost(self, problem: Problem) -> Cost:
        widths = [padded(width, LINE) for width in self.widths(problem)]
        weights, pace = weight_count(widths), self.pace(problem)
        passes = 5 if problem.has_episodes else 3
        update = 1e-6 + weights * (1.5e-10 + 9e-12 * passes * pace.batch_size)
        replay = min(pace.buffer_size, problem.rounds) * (2 * widths[0] + 4)
        floats = 8 * weights + replay + 3 * pace.batch_size * sum(widths)
        return Cost(seconds=2e-7 + 5e-11 * weights + update / self.train_every, memory=4 * floats)

    def start(self, problem: Problem, seed: int) -> Agent:
        pace, layers = self.pace(problem), list(uniform_layers(self.widths(problem), seed))
        state = State(
            self.exploration(problem),
            pace.learning_rate,
            self.warmup,
            self.train_every,
            # No study is this long, and compiled code takes nothing larger.
            target_every=min(self.target_every, sys.maxsize),
            gamma=self.gamma,
            double=self.double,
            exploration_key=np.uint64(key(seed, "exploration")),
            replay_key=np.uint64(key(seed, "replay")),
            choices=np.zeros(1, np.int64),
            online=new_trainer(new_network(layers, pace.batch_size)),
            target=new_network(layers, pace.batch_size),
            replay=empty_buffer(pace.buffer_size, problem),
            mask=np.zeros(problem.mask_columns, bool),
            slots=np.zeros(pace.batch_size, np.int64),
            targets=np.zeros(pace.batch_size, np.float32),
        )
        return Agent(state, choose, learn)


class State(NamedTuple):
    """One replica's settings, networks and replay buffer."""

    exploration: Schedule
    learning_rate: float
    warmup: int
    train_every: int
    target_every: int
    gamma: float
    double: bool
    # It draws from counters, and not from `rng`, so that a GPU can make the same draws.
    exploration_key: np.uint64
    replay_key: np.uint64
    choices: Integers  # [1]: how many it has made
    online: Trainer
    target: Network
    replay: ReplayBuffer
    # Room to work in
    mask: Booleans
    slots: Integers
    targets: Singles


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks the arm with the highest Q value, or with probability ε any arm."""
    network = state.online.network
    predict(network, observation.context)
    q = network.outputs[0, : network.widths[-1]]
    for value in q:
        require_bounded(value)
    fill_mask(observation.available, state.mask)
    arm = greedy = _argmax(q, state.mask)

    epsilon = value_after(state.exploration, state.replay.added[0])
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
        copy_into(state.online.network.weights, state.target.weights)


@compilable
def _update(state: State) -> None:
    replay, size = state.replay, len(state.slots)
    first_draw = state.online.steps[0] * (size + size % 2)  # a GPU draws whole pairs
    sample(replay, state.replay_key, first_draw, state.slots)
    _find_targets(state)

    predict_batch(state.online.network, replay.contexts, state.slots)
    q, errors = state.online.network.outputs, state.online.gradient.outputs
    errors.fill(0)
    for row, slot in enumerate(state.slots):
        arm = replay.arms[slot]
        errors[row, arm] = 2 / size * (q[row, arm] - state.targets[row])
    train(state.online, size, state.learning_rate)


@compilable
def _find_targets(state: State) -> None:
    replay, arms = state.replay, state.target.widths[-1]
    for row, slot in enumerate(state.slots):
        state.targets[row] = replay.rewards[slot]
    if not len(replay.next_contexts):  # every step is terminal
        return

    predict_batch(state.target, replay.next_contexts, state.slots)
    q_value = q_selector = state.target.outputs
    if state.double:
        predict_batch(state.online.network, replay.next_contexts, state.slots)
        q_selector = state.online.network.outputs
    for row, slot in enumerate(state.slots):
        if not replay.terminal[slot]:
            next_arm = _argmax(q_selector[row, :arms], replay.next_masks[slot])
            state.targets[row] += state.gamma * q_value[row, next_arm]


@compilable
def _argmax(values: Singles, mask: Booleans) -> int:
    """Returns the first of the best arms in the mask, or of all the arms if it has no length."""
    best, top = 0, np.float32(-np.inf)
    for arm, value in enumerate(values):
        if value > top and (not len(mask) or mask[arm]):
            best, top = arm, value
    return best
