"""PPO in rejax, which compiles the whole of training in JAX, with CartPole from gymnax."""

import time
from functools import cache

import jax
from rejax import PPO

_STEPS = 32_768


def rate(seeds: int) -> float:
    """Steps a second, with that many seeds side by side. Compiling isn't timed."""
    keys = jax.random.split(jax.random.PRNGKey(0), seeds)
    run, start = _compiled(seeds), time.perf_counter()
    jax.block_until_ready(run(keys))
    return seeds * _STEPS / (time.perf_counter() - start)


@cache
def _compiled(seeds: int):
    """It has our `ppo`'s networks, rollout, epochs and minibatches, and never stops to evaluate."""
    algorithm = PPO.create(
        env="CartPole-v1",
        agent_kwargs={"hidden_layer_sizes": (64, 64), "activation": "tanh"},
        num_envs=4,
        num_steps=128,
        num_epochs=4,
        num_minibatches=4,
        total_timesteps=_STEPS,
        eval_freq=_STEPS,
        skip_initial_evaluation=True,
    )
    train = jax.vmap(algorithm.replace(eval_callback=lambda *_: 0.0).train)
    return jax.jit(train).lower(jax.random.split(jax.random.PRNGKey(0), seeds)).compile()
