"""REINFORCE (Williams, 1992), with a baseline (Sutton and Barto, 2018, section 13.4)."""

from seedsweep.interface import Whole
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.actor_critic import (
    ActorCritic,
    ActorCriticPolicy,
    Entropy,
    LearningRate,
    choose,
    learn_once,
    record,
    rollout_setting,
)
from seedsweep_workloads.online.policies.rollout import is_full
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Feedback

_LONGEST_WAIT = 4096  # steps, for an episode to end


class Reinforce(ActorCriticPolicy):
    """REINFORCE: a policy gradient on whole episodes' returns, with a learnt baseline.

    With G the discounted rewards from a step to its episode's end, an update is one step up the
    mean of (G − V(s))·log π(a|s) + β·H, and one down that of ½·(V(s) − G)². It comes at the first
    end of an episode after `rollout` steps. Where an episode is cut off, V stands for the rest.
    """

    usual_rollout = 32

    learning_rate: LearningRate = 4e-3
    rollout: Whole | None = rollout_setting(usual_rollout, "The fewest steps between updates.")
    entropy: Entropy = 0.05

    def capacity(self, problem: Problem) -> int:
        """An episode that never ends must not keep it from learning."""
        steps = self.rollout_steps(problem)
        wait = min(_LONGEST_WAIT, problem.rounds // 10, max(0, problem.rounds - steps) // 2)
        return steps + wait if problem.has_episodes else steps

    def start(self, problem: Problem, seed: int) -> Agent:
        return Agent(self.model(problem, seed, gae_lambda=1.0), choose, learn)


@compilable
def learn(model: ActorCritic, feedback: Feedback) -> None:
    """Records the step, and updates once it has enough whole episodes."""
    record(model, feedback)
    has_enough = model.rollout.length[0] >= model.rollout_steps
    if (has_enough and (feedback.terminal or feedback.truncated)) or is_full(model.rollout):
        learn_once(model)
