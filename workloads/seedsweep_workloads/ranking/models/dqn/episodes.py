"""The recommending DQN's training schedule, as requests to whatever holds its network.

So one learner can answer a single replica's requests, and another can batch those of many.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Singles
from seedsweep_workloads.ranking.models.dqn.settings import DQNSettings
from seedsweep_workloads.ranking.models.dqn.simulator import Simulator, State

_VALIDATION_CHECKS = 10  # over all the episodes
_CALIBRATION_STATES = 256


class Transition(NamedTuple):
    """One step of an episode."""

    state: State
    action: int
    reward: float
    next_state: State


@dataclass
class SelectAction:
    """A request to set `action` to the available candidate with the highest Q value."""

    state: State
    action: int = -1


class TrainBatch(NamedTuple):
    """A request for one update on these transitions."""

    transitions: list[Transition]


class SyncTarget(NamedTuple):
    """A request to copy the network to the target network."""


class Evaluate(NamedTuple):
    """A request to check the network on the validation ratings, after this episode."""

    episode: int


Request = SelectAction | TrainBatch | SyncTarget | Evaluate


def requests(settings: DQNSettings, simulator: Simulator, seed: int) -> Iterator[Request]:
    """Plays all the episodes, and yields what is needed of the network along the way."""
    replay: deque[Transition] = deque(maxlen=settings.buffer_size)
    evaluate_every = math.ceil(settings.episodes / _VALIDATION_CHECKS)
    steps = 0
    for episode in range(1, settings.episodes + 1):
        replay_rng = stream(seed, "replay", episode)
        start = simulator.start(stream(seed, "episode", episode))
        for event in play(settings, start, stream(seed, "exploration", episode)):
            if isinstance(event, SelectAction):
                yield event
                continue
            replay.append(event)
            steps += 1
            if steps % settings.train_every == 0:
                sample = replay_rng.integers(len(replay), size=settings.episode_batch_size)
                yield TrainBatch([replay[i] for i in sample])
            if steps % settings.target_every == 0:
                yield SyncTarget()
        if episode % evaluate_every == 0 or episode == settings.episodes:
            yield Evaluate(episode)


def play(
    settings: DQNSettings, state: State, rng: np.random.Generator
) -> Iterator[SelectAction | Transition]:
    """Plays one ε-greedy episode. Running out of steps truncates it, and is no terminal state."""
    for _ in range(settings.steps):
        if rng.random() < settings.epsilon:
            action = int(rng.choice(np.flatnonzero(state.is_available)))
        else:
            request = SelectAction(state)
            yield request
            action = request.action
        reward, next_state = state.step(action)
        yield Transition(state, action, reward, next_state)
        if next_state.is_terminal:
            return
        state = next_state


def calibration(
    simulator: Simulator, seed: int, q_values: Callable[[Sequence[State]], Singles]
) -> tuple[float, float]:
    """Returns the slope and offset that give scores the rewards' mean and standard deviation.

    Softmax scores are not on the scale of the rewards, and Q-learning would wreck them to get
    there. This takes them there first, and changes no ranking.
    """
    rng = stream(seed, "calibration")
    states = [simulator.start(rng) for _ in range(_CALIBRATION_STATES)]
    is_available = np.stack([state.is_available for state in states])
    q = q_values(states)[is_available].astype(np.float64)
    rewards = np.stack([state.is_hidden for state in states])[is_available]
    slope = float(rewards.std() / q.std()) if q.std() > 0 and rewards.std() > 0 else 1.0
    return slope, float(rewards.mean() - slope * q.mean())
