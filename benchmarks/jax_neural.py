"""The neural policies of `jax_peer.py`. Each plays a whole replica, and returns its mean reward.

They choose a whole update's arms at once, which a world with real episodes wouldn't allow.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import random


def _network(key, widths):
    keys = random.split(key, len(widths) - 1)
    return [
        (random.uniform(key, (m, n), minval=-1) / math.sqrt(m), jnp.zeros(n))
        for key, m, n in zip(keys, widths, widths[1:], strict=False)
    ]


def _outputs(activation, network, x):
    for matrix, biases in network[:-1]:
        x = activation(x @ matrix + biases)
    return x @ network[-1][0] + network[-1][1]


def _of_arms(values, arms):
    return jnp.take_along_axis(values, arms[:, None], axis=1)[:, 0]


def _untrained(weights):
    zeros = jax.tree.map(jnp.zeros_like, weights)
    return weights, zeros, zeros, 0


def _adam_step(state, slopes):
    weights, mean, square, steps = state
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, slopes)
    square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, square, slopes)
    rate = 1e-3 * jnp.sqrt(1 - 0.999 ** (steps + 1)) / (1 - 0.9 ** (steps + 1))
    weights = jax.tree.map(
        lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), weights, mean, square
    )
    return weights, mean, square, steps + 1


def dqn(key, shape, contexts, rewards):
    """Two layers of 64, and Adam. The world's own arrays are its replay buffer."""
    (network_key, draw_key), every, size = random.split(key), shape.train_every, shape.batch_size
    first_network = _network(network_key, [shape.dim, 64, 64, shape.arms])
    q = partial(_outputs, jax.nn.relu)

    def step(state, row):
        (trained, target, played), (update, draws) = state, row
        online, first, coins = trained[0], update * every, draws[size:]
        greedy = q(online, jax.lax.dynamic_slice_in_dim(contexts, first, every)).argmax(axis=1)
        arms = jnp.where(coins < 0.05, (20 * coins * shape.arms).astype(int), greedy)
        played = jax.lax.dynamic_update_slice_in_dim(played, arms, first, 0)

        batch = (draws[:size] * (first + every)).astype(int)
        goals = rewards[batch, played[batch]]
        if shape.has_episodes:
            following = contexts[batch + 1]
            goals += 0.5 * _of_arms(q(target, following), q(online, following).argmax(axis=1))
            target = jax.tree.map(partial(jnp.where, update % 60 == 0), online, target)

        def loss(network):
            return ((_of_arms(q(network, contexts[batch]), played[batch]) - goals) ** 2).mean()

        return (_adam_step(trained, jax.grad(loss)(online)), target, played), None

    target, updates = first_network if shape.has_episodes else (), shape.rounds // every
    start = _untrained(first_network), target, jnp.zeros(shape.rounds, int)
    rows = jnp.arange(updates), random.uniform(draw_key, (updates, size + every))
    return _of_arms(rewards, jax.lax.scan(step, start, rows)[0][-1]).mean()


def policy_gradient(key, shape, contexts, rewards, epochs=1, minibatches=1):
    """Two tanh networks of 64 × 64, on PPO's loss. In a single pass, that has A2C's gradient."""
    (actor_key, critic_key, draw_key), steps = (
        random.split(key, 3),
        min(shape.rollout, shape.rounds),
    )
    networks = (
        _network(actor_key, [shape.dim, 64, 64, shape.arms]),
        _network(critic_key, [shape.dim, 64, 64, 1]),
    )
    outputs, gamma = partial(_outputs, jnp.tanh), 0.5 if shape.has_episodes else 0.0

    def loss(networks, x, arms, before, advantages, returns):
        logs = jax.nn.log_softmax(outputs(networks[0], x))
        ratios = jnp.exp(_of_arms(logs, arms) - before)
        objective = jnp.minimum(ratios * advantages, ratios.clip(0.8, 1.2) * advantages)
        entropy = -(jnp.exp(logs) * logs).sum(axis=1)
        return (
            (outputs(networks[1], x)[:, 0] - returns) ** 2 / 2 - objective - 0.01 * entropy
        ).mean()

    def rollout(trained, row):
        (actor, critic), (x, paid, key) = trained[0], row
        logs, values = jax.nn.log_softmax(outputs(actor, x)), outputs(critic, x)[:, 0]
        arms = random.categorical(key, logs)
        deltas = _of_arms(paid, arms) + gamma * jnp.roll(values, -1) - values
        _, advantages = jax.lax.scan(
            lambda later, delta: (delta + gamma * 0.8 * later,) * 2, 0.0, deltas, reverse=True
        )
        data = x, arms, _of_arms(logs, arms), jax.nn.standardize(advantages), advantages + values

        def update(trained, rows):
            return _adam_step(
                trained, jax.grad(loss)(trained[0], *(each[rows] for each in data))
            ), None

        orders = jnp.tile(jnp.arange(steps), (epochs, 1))
        if minibatches > 1:
            orders = random.permutation(key, orders, axis=1, independent=True)
        batches = orders[:, : steps - steps % minibatches].reshape(epochs * minibatches, -1)
        return jax.lax.scan(update, trained, batches)[0], _of_arms(paid, arms).mean()

    count = shape.rounds // steps
    rows = (each[: count * steps].reshape(count, steps, -1) for each in (contexts, rewards))
    return jax.lax.scan(rollout, _untrained(networks), (*rows, random.split(draw_key, count)))[
        1
    ].mean()


POLICIES = {
    "dqn": dqn,
    "reinforce": policy_gradient,
    "a2c": policy_gradient,
    "ppo": partial(policy_gradient, epochs=4, minibatches=4),
}
