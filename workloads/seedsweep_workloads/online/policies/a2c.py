"""Advantage actor-critic (Mnih et al., 2016), with one worker."""

from seedsweep.interface import Whole
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.actor_critic import (
    ActorCritic,
    ActorCriticPolicy,
    Entropy,
    Lambda,
    LearningRate,
    choose,
    learn_once,
    record,
    rollout_setting,
)
from seedsweep_workloads.online.policies.rollout import is_full
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Feedback


class A2C(ActorCriticPolicy):
    """Advantage actor-critic: a policy gradient on short rollouts, whose critic values the rest.

    After every `rollout` steps, it takes one step up the mean of A·log π(a|s) + β·H, and one down
    that of ½·(V(s) − return)². At λ = 1, the return is the n-step one, and A is that less V(s).
    """

    usual_rollout = 32

    learning_rate: LearningRate = 2e-3
    rollout: Whole | None = rollout_setting(usual_rollout)
    entropy: Entropy = 0.1
    gae_lambda: Lambda = 0.8

    def start(self, problem: Problem, seed: int) -> Agent:
        return Agent(self.model(problem, seed, self.gae_lambda), choose, learn)


@compilable
def learn(model: ActorCritic, feedback: Feedback) -> None:
    """Records the step, and updates at the rollout's end."""
    record(model, feedback)
    if is_full(model.rollout):
        learn_once(model)
