"""The one round loop gives the same whether Numba compiles it or Python runs it."""

import sys

import numpy as np
import pytest

from harness import experiment_of
from playing import random_problem
from seedsweep_workloads.online.loop import play_block
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policies.ucb import UCB
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Trajectory
from seedsweep_workloads.online.replicas import PolicySetup, play_replicas
from seedsweep_workloads.online.reward_range import RewardScale
from seedsweep_workloads.online.worlds.one_step import DrawnBlock, Draws


class Interpreted(UCB):
    def start(self, problem, seed):
        return super().start(problem, seed)._replace(is_compilable=False)


@pytest.mark.parametrize(
    "world", ["linear", {"kind": "linear", "delay": 9, "update_every": 4}, "engagement"]
)
def test_a_policy_plays_the_same_compiled_and_in_python(world):
    experiment = experiment_of(world, 4200)
    environment, expansion = experiment.environments["raw"], experiment.expansions["raw"]
    problem = environment.problem(expansion.width, 4200)._replace(
        reward_scale=RewardScale(-1.0, 4.0)
    )
    compiled, interpreted = (
        list(play_replicas(environment, [PolicySetup(policy, problem, expansion)], 3, 4200))
        for policy in (UCB(), Interpreted())
    )
    assert len(compiled) == 2
    np.testing.assert_equal(compiled, interpreted)


def test_a_compiled_block_keeps_no_hold_on_its_arguments():
    contexts, rewards = random_problem(0, 70, 3, 2)
    world = DrawnBlock(Draws(contexts, rewards, rewards), None).dynamics(np.asarray, False)
    problem, rng = Problem(2, 3, 70), np.random.default_rng(0)
    agent = DQN().start(problem, 0)

    def references_after_a_block():
        play_block(world, agent, problem, None, rng, Trajectory.blank(0, 70))
        return [*map(sys.getrefcount, (rng, world.state.contexts, agent.state.target.weights))]

    assert references_after_a_block() == references_after_a_block()
