"""Each built-in policy as a skilled user would write it: JAX, `scan` and `vmap` over seeds.

The world is a linear one of the given shape, which JAX draws itself. The policies have seedsweep's
defaults and precision, but skip its fair ties, its checks and its records. Compiling isn't timed.
"""

import math
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import random

import jax_neural


class Shape(NamedTuple):
    arms: int
    dim: int
    rounds: int
    train_every: int = 4  # this and the next are the DQN's
    batch_size: int = 64
    rollout: int = 512  # for a policy gradient
    has_episodes: bool = False  # then a policy that looks ahead also values each next context


Step = Callable[[Any, Any], tuple[Any, Any]]
Policy = tuple[Any, Step, Any]  # its first state, one round, and the rounds' own random draws


def _random(key, shape, contexts, rewards) -> Policy:
    def step(state, row):
        _, paid, arm = row
        return state, paid[arm]

    return (), step, random.randint(key, (shape.rounds,), 0, shape.arms)


def _ucb(key, shape, contexts, rewards) -> Policy:
    def step(state, row):
        (plays, totals), (_, paid, t) = state, row
        bounds = totals / plays + jnp.sqrt(2 * jnp.log(t) / plays)
        arm = jnp.where(plays == 0, jnp.inf, bounds).argmax()
        return (plays.at[arm].add(1), totals.at[arm].add(paid[arm])), paid[arm]

    return (jnp.zeros(shape.arms),) * 2, step, jnp.arange(shape.rounds, dtype=float)


def _thompson(key, shape, contexts, rewards) -> Policy:
    def step(state, row):
        (wins, losses), (_, paid, key) = state, row
        arm = random.beta(key, wins, losses).argmax()
        return (wins.at[arm].add(paid[arm]), losses.at[arm].add(1 - paid[arm])), paid[arm]

    return (jnp.ones(shape.arms),) * 2, step, random.split(key, shape.rounds)


def _exp3(key, shape, contexts, rewards) -> Policy:
    arms = shape.arms
    gamma = min(1, math.sqrt(arms * math.log(arms) / (math.e - 1) / shape.rounds))

    def step(log_weights, row):
        _, paid, draw = row
        chances = (1 - gamma) * jax.nn.softmax(log_weights) + gamma / arms
        arm = _drawn(chances, draw)
        return log_weights.at[arm].add(gamma * paid[arm] / chances[arm] / arms), paid[arm]

    return jnp.zeros(arms), step, random.uniform(key, (shape.rounds,))


def _drawn(chances, draw):
    return (chances.cumsum()[:-1] <= draw).sum()


def _ridge(shape, choose, draws, needs_variances) -> Policy:
    """Sherman-Morrison updates. `choose` takes the estimates, any variances, and a draw."""

    def step(state, row):
        (inverses, weights), (x, paid, draw) = state, row
        estimates = weights @ x
        if needs_variances:
            products = inverses @ x
            variances = products @ x
            arm = choose(estimates, variances, draw)
            product, variance = products[arm], variances[arm]
        else:
            arm = choose(estimates, None, draw)
            product = inverses[arm] @ x
            variance = product @ x
        gain = product / (1 + variance)
        inverses = inverses.at[arm].add(-jnp.outer(gain, product))
        return (inverses, weights.at[arm].add((paid[arm] - estimates[arm]) * gain)), paid[arm]

    start = jnp.tile(jnp.eye(shape.dim), (shape.arms, 1, 1)), jnp.zeros((shape.arms, shape.dim))
    return start, step, draws


def _linucb(key, shape, contexts, rewards) -> Policy:
    return _ridge(shape, lambda mean, variance, _: (mean + jnp.sqrt(variance)).argmax(), None, True)


def _lints(key, shape, contexts, rewards) -> Policy:
    def choose(mean, variance, normals):
        return (mean + 0.5 * jnp.sqrt(variance) * normals).argmax()

    return _ridge(shape, choose, random.normal(key, rewards.shape, jnp.float32), True)


def _epsilon_greedy(key, shape, contexts, rewards) -> Policy:
    def choose(mean, _, draw):
        return jnp.where(draw < 0.1, (10 * draw * shape.arms).astype(int), mean.argmax())

    return _ridge(shape, choose, random.uniform(key, (shape.rounds,)), False)


def _squarecb(key, shape, contexts, rewards) -> Policy:
    def choose(mean, _, draws):
        rate, draw = draws
        chances = (1 / (shape.arms + rate * (mean.max() - mean))).at[mean.argmax()].set(0)
        return _drawn(chances.at[mean.argmax()].set(1 - chances.sum()), draw)

    draws = 10 * jnp.sqrt(jnp.arange(shape.rounds)), random.uniform(key, (shape.rounds,))
    return _ridge(shape, choose, draws, False)


def _logistic_ts(key, shape, contexts, rewards) -> Policy:
    def step(state, row):
        (means, precisions), (x, paid, normals) = state, row
        logits, variances = means @ x, (x * x / precisions).sum(axis=1)
        arm = (logits + jnp.sqrt(variances) * normals).argmax()
        shift = paid[arm] - 0.5
        for _ in range(4):  # Newton's method
            p = jax.nn.sigmoid(logits[arm] + shift * variances[arm])
            shift -= (shift - paid[arm] + p) / (1 + variances[arm] * p * (1 - p))
        means = means.at[arm].add(shift * x / precisions[arm])
        return (means, precisions.at[arm].add(x * x * p * (1 - p))), paid[arm]

    start = jnp.zeros((shape.arms, shape.dim)), jnp.ones((shape.arms, shape.dim))
    return start, step, random.normal(key, rewards.shape, jnp.float32)


def _linprucb(key, shape, contexts, rewards) -> Policy:
    def step(state, row):
        (v, v_hat, z, z_hat), (x, paid, _) = state, row
        sides = jnp.stack([jnp.broadcast_to(x, z.shape), z + z_hat], axis=2)
        solved = jax.scipy.linalg.solve_triangular(
            jnp.linalg.cholesky(v + v_hat), sides, lower=True
        )
        estimates, widths = solved.prod(axis=2).sum(axis=1), jnp.linalg.norm(solved[..., 0], axis=1)
        arm, square = (estimates + widths).argmax(), jnp.outer(x, x)
        is_other = (jnp.arange(shape.arms) != arm)[:, None]
        pseudo_rewards = jnp.minimum(estimates + 0.5 * widths, 1)[:, None]
        v_hat = jnp.where(is_other[..., None], 0.9 * v_hat + square, v_hat)
        z_hat = jnp.where(is_other, 0.9 * z_hat + pseudo_rewards * x, z_hat)
        return (v.at[arm].add(square), v_hat, z.at[arm].add(paid[arm] * x), z_hat), paid[arm]

    v, z = jnp.tile(jnp.eye(shape.dim), (shape.arms, 1, 1)), jnp.zeros((shape.arms, shape.dim))
    return (v, 0 * v, z, z), step, None


def _q_learning(key, shape, contexts, rewards) -> Policy:
    """It also stands for SARSA, which does less. Each step waits for the next one's values."""
    gamma = 0.5 if shape.has_episodes else 0.0

    def step(state, row):
        (weights, last_x, last_arm, last_reward), (x, paid, draw) = state, row
        values = weights @ x
        arm = jnp.where(draw < 0.1, (10 * draw * shape.arms).astype(int), values.argmax())
        error = last_reward + gamma * values.max() - weights[last_arm] @ last_x
        return (
            weights.at[last_arm].add(0.1 / shape.dim * error * last_x),
            x,
            arm,
            paid[arm],
        ), paid[arm]

    start = jnp.zeros((shape.arms, shape.dim)), jnp.zeros(shape.dim), 0, 0.0
    return start, step, random.uniform(key, (shape.rounds,))


_POLICIES = {
    each.__name__[1:]: each
    for each in (
        _random,
        _ucb,
        _thompson,
        _exp3,
        _linucb,
        _lints,
        _epsilon_greedy,
        _squarecb,
        _logistic_ts,
        _linprucb,
        _q_learning,
    )
} | {"sarsa": _q_learning}


def mean_reward(policy: str, shape: Shape, key: jax.Array) -> jax.Array:
    """Plays one replica."""
    context_key, weight_key, click_key, own_key = random.split(key, 4)
    contexts = random.uniform(context_key, (shape.rounds, shape.dim), jnp.float32, -1).astype(float)
    weights = random.uniform(weight_key, (shape.dim, shape.arms), minval=-1) / (2 * shape.dim)
    draws = random.uniform(click_key, (shape.rounds, shape.arms), jnp.float32)
    rewards = (draws < 0.5 + contexts @ weights).astype(float)
    if policy in jax_neural.POLICIES:
        return jax_neural.POLICIES[policy](own_key, shape, contexts, rewards)
    start, step, own_draws = _POLICIES[policy](own_key, shape, contexts, rewards)
    return jax.lax.scan(step, start, (contexts, rewards, own_draws))[1].mean()


def rate(policy: str, shape: Shape, seeds: int) -> float:
    """Rounds a second, with that many seeds side by side."""
    with jax.enable_x64(policy not in jax_neural.POLICIES):
        keys = random.split(random.key(0), seeds)
        run, start = _compiled(policy, shape, seeds), time.perf_counter()
        run(keys).block_until_ready()
        return seeds * shape.rounds / (time.perf_counter() - start)


@lru_cache(maxsize=8)  # a few hundred would use up a process's memory maps
def _compiled(policy: str, shape: Shape, seeds: int) -> Callable[..., jax.Array]:
    jax.clear_caches()
    replicas = jax.jit(jax.vmap(partial(mean_reward, policy, shape)))
    return replicas.lower(random.split(random.key(0), seeds)).compile()
