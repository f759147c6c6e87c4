"""The target of Double Q-learning (van Hasselt, Guez and Silver, 2016), for every DQN."""

from torch import Tensor


def q_targets(reward: Tensor, continues: Tensor, judged: Tensor, q: Tensor, gamma: float) -> Tensor:
    """r + γ·q[argmax judged], or r alone after a terminal step.

    `q` is the target network's values of the next state, [..., actions], and `judged` the values
    that pick the action: the trained network's for Double Q-learning, or else `q`. The others
    are [..., 1].
    """
    future = q.gather(-1, judged.argmax(dim=-1, keepdim=True))
    return reward + gamma * future.where(continues, 0.0)
