"""The round loop. Every online replica on a CPU goes through it.

It is written once, and run in one of two ways. Numba compiles it with the policy's and the world's
functions inlined, and those may call back into users' Python. For a policy that takes rows, which
are Python objects, or one that is being debugged, Python runs it as it stands.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from seedsweep_workloads.numerics.callbacks import Callback, call
from seedsweep_workloads.numerics.compiling import compilable, compiled
from seedsweep_workloads.online.availability import is_available
from seedsweep_workloads.online.delay import DelayedFeedback, dequeue, enqueue
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Dynamics, Feedback, Trajectory
from seedsweep_workloads.online.reward_range import RewardScale, scaled

NO_SUCH_ARM = "the policy chose an arm that doesn't exist"
UNAVAILABLE_ARM = "the policy chose an arm that isn't available"
NO_PROBABILITY = "the policy gave a probability that is not above 0 and at most 1"

_Function = Callable[..., Any]
_Arguments = tuple[Any, Any, bool, int, RewardScale, DelayedFeedback | None, Trajectory, int]
_NO_RESTART = Callback(lambda _: None)


def play_block(
    world: Dynamics,
    agent: Agent,
    problem: Problem,
    delayed: DelayedFeedback | None,
    rng: np.random.Generator,
    trajectory: Trajectory,
    replicas: int = 1,
    restart: Callback = _NO_RESTART,
) -> None:
    """Plays one block, and fills `trajectory` round by round.

    In a stack of several `replicas`, `restart` is called with the place of each but the first.
    """
    arguments = (
        world.state,
        agent.state,
        agent.takes_available,
        problem.arms,
        problem.reward_scale,
        delayed,
        trajectory,
        replicas,
    )
    if agent.is_compilable:
        loop = _compiled_loop(world.observe, world.step, agent.choose, agent.learn)
        loop(arguments, restart, rng)
    else:
        _loop(world.observe, world.step, agent.choose, agent.learn, *arguments, restart, rng)


@compilable
def _loop(
    observe: _Function,
    step: _Function,
    choose: _Function,
    learn: _Function,
    world_state: Any,
    agent_state: Any,
    takes_available: bool,
    arms: int,
    reward_scale: RewardScale,
    delayed: DelayedFeedback | None,
    trajectory: Trajectory,
    replicas: int,
    restart: Callback,
    rng: np.random.Generator,
) -> None:
    next_restart = rounds = len(trajectory.arms) // replicas
    for t in range(len(trajectory.arms)):
        if t == next_restart:
            call(restart, t // rounds)
            next_restart += rounds

        observation = observe(world_state, t)
        arm, probability = choose(agent_state, observation, rng)
        _require_valid(arm, probability, arms)
        if takes_available and not is_available(observation.available, arm):
            raise ValueError(UNAVAILABLE_ARM)
        reward, next_observation, terminal, truncated = step(world_state, t, observation, arm)

        if not math.isnan(reward):
            feedback = Feedback(
                observation,
                arm,
                scaled(reward_scale, reward),
                probability,
                next_observation,
                terminal,
                truncated,
            )
            if delayed is None:
                learn(agent_state, feedback)
            else:
                for due in enqueue(delayed, feedback):
                    learn(agent_state, dequeue(delayed, due))

        trajectory.arms[t] = arm
        trajectory.probabilities[t] = probability
        trajectory.rewards[t] = reward
        trajectory.ends[t] = terminal or truncated


@cache
def _compiled_loop(
    observe: _Function, step: _Function, choose: _Function, learn: _Function
) -> Callable[..., None]:
    """Compiles the loop for one world and one policy."""

    # A new process finds a closure over plain functions in Numba's disk cache. It would not find
    # a compiled function that was handed them by Python. The last two stay outside the tuple,
    # whose type Numba would otherwise work out anew at every call.
    def loop(arguments: _Arguments, restart: Callback, rng: np.random.Generator) -> None:
        _loop(observe, step, choose, learn, *arguments, restart, rng)

    return compiled(loop)


@compilable
def _require_valid(arm: int, probability: float, arms: int) -> None:
    if not 0 <= arm < arms:
        raise ValueError(NO_SUCH_ARM)
    if probability <= 0 or probability > 1 + 1e-9:  # NaN passes, and means that it isn't known
        raise ValueError(NO_PROBABILITY)
