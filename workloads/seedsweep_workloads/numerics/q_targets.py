"""The target of Double Q-learning (van Hasselt, Guez and Silver, 2016), for the DQNs in PyTorch."""

from torch import Tensor


def q_targets(
    reward: Tensor, continues: Tensor, q_selector: Tensor, q_value: Tensor, gamma: float
) -> Tensor:
    """Returns r + γ·q_value[argmax q_selector], or r alone after a terminal step.

    Both are [..., actions], of the next state. `q_value` is the target network's. `q_selector` is
    the trained network's for Double Q-learning, or else the same. The others are [..., 1].
    """
    future = q_value.gather(-1, q_selector.argmax(dim=-1, keepdim=True))
    return reward + gamma * future.where(continues, 0.0)
