"""The recommending DQN's episodes, as requests to whichever device holds its network."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Singles
from seedsweep_workloads.ranking.models.dqn.settings import DQN
from seedsweep_workloads.ranking.models.dqn.simulator import Simulator, State

_STAGES = 10  # how often the episodes are checked against the validation ratings
_CALIBRATION_STATES = 256


class Step(NamedTuple):
    state: State
    choice: int
    reward: float
    following: State


@dataclass
class SelectAction:
    """Set `choice` to the open candidate with the highest value."""

    state: State
    choice: int = -1


class TrainBatch(NamedTuple):
    """Make one update on these."""

    steps: list[Step]


class SyncTarget(NamedTuple):
    """Copy the network to the target network."""


class Evaluate(NamedTuple):
    """A stage has ended."""

    episode: int


Request = SelectAction | TrainBatch | SyncTarget | Evaluate


def requests(settings: DQN, simulator: Simulator, seed: int) -> Iterator[Request]:
    replay: deque[Step] = deque(maxlen=settings.buffer_size)
    taken = 0
    for episode in range(1, settings.episodes + 1):
        sampling = stream(seed, "replay", episode)
        start = simulator.start(stream(seed, "episode", episode))
        for event in play(settings, start, stream(seed, "exploration", episode)):
            if isinstance(event, SelectAction):
                yield event
                continue
            replay.append(event)
            taken += 1
            if taken % settings.train_every == 0:
                picks = sampling.integers(len(replay), size=settings.episode_batch_size)
                yield TrainBatch([replay[i] for i in picks])
            if taken % settings.target_every == 0:
                yield SyncTarget()
        if episode % math.ceil(settings.episodes / _STAGES) == 0 or episode == settings.episodes:
            yield Evaluate(episode)


def play(settings: DQN, state: State, rng: np.random.Generator) -> Iterator[SelectAction | Step]:
    """One ε-greedy episode. Running out of steps is a time limit, and no terminal state."""
    for _ in range(settings.steps):
        if rng.random() < settings.epsilon:
            choice = int(rng.choice(np.flatnonzero(state.is_open)))
        else:
            yield (question := SelectAction(state))
            choice = question.choice
        step = Step(state, choice, *state.after(choice))
        yield step
        state = step.following
        if state.is_terminal:
            return


def calibration(
    simulator: Simulator, seed: int, values: Callable[[Sequence[State]], Singles]
) -> tuple[float, float]:
    """The slope and the offset that give scores the mean and spread of the rewards.

    Softmax scores are on no scale of reward, and Q-learning would wreck them to get there. This
    takes them there first, and changes no ranking.
    """
    rng = stream(seed, "calibration")
    states = [simulator.start(rng) for _ in range(_CALIBRATION_STATES)]
    is_open = np.stack([state.is_open for state in states])
    q = values(states)[is_open].astype(np.float64)
    rewards = np.stack([state.is_hidden for state in states])[is_open]
    slope = float(rewards.std() / q.std()) if q.std() > 0 and rewards.std() > 0 else 1.0
    return slope, float(rewards.mean() - slope * q.mean())
