"""Slow textbook versions of the methods that look ahead, in NumPy and PyTorch, in float64.

Each goes through a list of steps that has been played, and yields the probabilities that it would
have given the arms at each.
"""

import itertools
from typing import NamedTuple

import numpy as np
import torch
from torch.distributions import Categorical


class Step(NamedTuple):
    context: np.ndarray
    mask: np.ndarray
    arm: int
    reward: float
    next_context: np.ndarray
    next_mask: np.ndarray
    terminal: bool
    truncated: bool


def mlp(layers, activation):
    modules = []
    for weight, bias in layers:
        linear = torch.nn.Linear(*weight.shape, dtype=torch.float64)
        linear.load_state_dict({"weight": weight.T, "bias": bias})
        modules += [linear, activation()]
    return torch.nn.Sequential(*modules[:-1])


class LinearTD:
    """Sutton and Barto's loops. SARSA chooses its next arm before it updates."""

    def __init__(self, settings, arms, dim, is_sarsa):
        self.settings, self.is_sarsa = settings, is_sarsa
        self.weights, self.updates, self.squares = np.zeros((arms, dim)), 0, []

    def policy(self, x, mask, rounds):
        settings, q = self.settings, np.where(mask, self.weights @ x, -np.inf)
        ends = [settings.epsilon_start, settings.epsilon]
        epsilon = np.interp(self.updates, [0, settings.epsilon_decay * rounds], ends)
        is_best = q >= q.max() - 1e-9
        return epsilon * mask / mask.sum() + (1 - epsilon) * is_best / is_best.sum()

    def follow(self, steps):
        rounds, chosen_early = len(steps), None
        for step, following in itertools.pairwise([*steps, None]):
            yield (
                self.policy(step.context, step.mask, rounds)
                if chosen_early is None
                else chosen_early
            )
            q, chosen_early = self.weights @ step.next_context, None
            if step.terminal:
                future = 0
            elif not self.is_sarsa:
                future = q[step.next_mask].max()
            elif step.truncated:
                future = q @ self.policy(step.next_context, step.next_mask, rounds)
            elif following:
                chosen_early = self.policy(step.next_context, step.next_mask, rounds)
                future = q[following.arm]
            else:
                return
            x, alpha = step.context, self.settings.learning_rate
            if self.settings.anneal:
                alpha *= 1 - self.updates / rounds
            error = step.reward + self.settings.gamma * future - self.weights[step.arm] @ x
            self.squares.append(x @ x)
            self.weights[step.arm] += min(alpha / np.mean(self.squares), 1 / (x @ x)) * error * x
            self.updates += 1


class A2C:
    """Its losses are written out, and autograd finds their slopes."""

    def __init__(self, settings, actor, critic):
        self.settings = settings
        self.actor, self.critic = mlp(actor, torch.nn.Tanh), mlp(critic, torch.nn.Tanh)
        self.optimiser = torch.optim.Adam([*self.actor.parameters(), *self.critic.parameters()])
        self.rollouts, self.advantages = [], []

    def follow(self, steps):
        rollout = []
        for t, step in enumerate(steps):
            yield self.pi([step]).probs[0].detach().numpy()
            rollout.append(step)
            if self.is_due(rollout):
                settings, left = self.settings, 1 - (t + 1 - len(rollout)) / len(steps)
                rate = settings.learning_rate * (left if settings.anneal else 1)
                self.optimiser.param_groups[0]["lr"] = rate
                self.beta = settings.entropy * (left if settings.anneal_entropy else 1)
                self.update(rollout)
                self.rollouts.append(rollout)
                rollout = []

    def is_due(self, rollout):
        return len(rollout) == self.settings.rollout

    def pi(self, steps):
        logits = self.actor(torch.tensor(np.array([step.context for step in steps])))
        masks = torch.tensor(np.array([step.mask for step in steps]))
        return Categorical(logits=logits.where(masks, -1e30))

    def log_pi(self, steps):
        return self.pi(steps).log_prob(torch.tensor([step.arm for step in steps]))

    def value(self, context):
        return self.critic(torch.tensor(context))[0]

    def n_step_return(self, steps):
        gamma, last = self.settings.gamma, steps[-1]
        rest = 0 if last.terminal else self.value(last.next_context).item()
        return (
            sum(gamma**k * step.reward for k, step in enumerate(steps)) + gamma ** len(steps) * rest
        )

    def target(self, steps):
        """The λ-return: a mixture of the n-step returns, up to where those steps end."""
        weight, returns = self.settings.gae_lambda, []
        for n in range(1, len(steps) + 1):
            share = weight ** (n - 1) * (1 - weight if n < len(steps) else 1)
            returns.append(share * self.n_step_return(steps[:n]))
        return sum(returns)

    def targets_and_advantages(self, rollout):
        ends = [t + 1 for t, step in enumerate(rollout) if step.terminal or step.truncated]
        stops = [
            min([end for end in ends if end > t] + [len(rollout)]) for t in range(len(rollout))
        ]
        targets = np.array([self.target(rollout[t:stop]) for t, stop in enumerate(stops)])
        advantages = targets - [self.value(step.context).item() for step in rollout]
        if self.settings.normalise:
            self.advantages += [*advantages]
            weights = np.exp(-np.arange(len(self.advantages))[::-1] / 500)
            mean = np.average(self.advantages, weights=weights)
            variance = np.average((self.advantages - mean) ** 2, weights=weights)
            advantages = (advantages - mean) / variance**0.5
        return torch.tensor(targets), torch.tensor(advantages)

    def update(self, rollout):
        targets, advantages = self.targets_and_advantages(rollout)
        self.descend(rollout, advantages * self.log_pi(rollout), targets)

    def descend(self, steps, objective, targets):
        values = torch.stack([self.value(step.context) for step in steps])
        bonus = self.beta * self.pi(steps).entropy()
        self.optimiser.zero_grad()
        ((values - targets) ** 2 / 2 - objective - bonus).mean().backward()
        for network in self.actor, self.critic:
            torch.nn.utils.clip_grad_norm_(network.parameters(), self.settings.max_grad_norm)
        self.optimiser.step()


class Reinforce(A2C):
    def __init__(self, settings, actor, critic, longest):
        super().__init__(settings, actor, critic)
        self.longest = longest

    def is_due(self, rollout):
        has_ended = rollout[-1].terminal or rollout[-1].truncated
        return len(rollout) >= (self.settings.rollout if has_ended else self.longest)

    def target(self, steps):
        return self.n_step_return(steps)


class PPO(A2C):
    def __init__(self, settings, actor, critic, orders):
        """`orders` yields each epoch's order of the steps."""
        super().__init__(settings, actor, critic)
        self.orders, self.clipped = orders, 0

    def update(self, rollout):
        settings, before = self.settings, self.log_pi(rollout).detach()
        targets, advantages = self.targets_and_advantages(rollout)
        edges = np.arange(1, settings.minibatches) * len(rollout) // settings.minibatches
        for _ in range(settings.epochs):
            for rows in np.split(next(self.orders), edges):
                steps = [rollout[row] for row in rows]
                ratios = (self.log_pi(steps) - before[rows]).exp()
                clipped = ratios.clamp(1 - settings.clip, 1 + settings.clip)
                self.clipped += int((clipped != ratios).sum())
                objective = torch.minimum(ratios * advantages[rows], clipped * advantages[rows])
                self.descend(steps, objective, targets[rows])
