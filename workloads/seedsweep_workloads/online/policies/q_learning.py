"""Q-learning (Watkins, 1989; Sutton and Barto, 2018, section 6.5), linear in the features."""

from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policies.choosing import top_score
from seedsweep_workloads.online.policies.linear_q import (
    LinearQ,
    LinearQPolicy,
    choose,
    find_values,
    update,
)
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Agent, Feedback


class QLearning(LinearQPolicy):
    """Q-learning, linear in the features: it learns the greedy policy's values as it explores.

    Each step moves Q(s, a) towards r + γ·max Q(s', ·), or towards r after a terminal step.
    """

    def start(self, problem: Problem, seed: int) -> Agent:
        return Agent(self.model(problem), choose, learn)


@compilable
def learn(model: LinearQ, feedback: Feedback) -> None:
    """Updates the chosen arm's value."""
    target = feedback.reward
    if not feedback.terminal:
        find_values(model, feedback.next_observation)
        target += model.gamma * top_score(model.values, feedback.next_observation.available)
    update(model, feedback.observation.context, feedback.arm, target)
