"""PPO and DQN on CartPole at CleanRL's settings, beside the returns in CleanRL's documentation."""

import tempfile

import seedsweep

STEPS, SEEDS = 500_000, 20
PPO = {
    "kind": "ppo",
    "hidden": [64, 64],
    "rollout": 512,
    "epochs": 4,
    "minibatches": 4,
    "learning_rate": 2.5e-4,
    "anneal": True,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "clip": 0.2,
    "entropy": 0.01,
    "anneal_entropy": False,
    "max_grad_norm": 0.5,
}
DQN = {
    "kind": "dqn",
    "double": False,
    "hidden": [120, 84],
    "learning_rate": 2.5e-4,
    "buffer_size": 10_000,
    "batch_size": 128,
    "train_every": 10,
    "target_every": 500,
    "warmup": 10_000,
    "gamma": 0.99,
    "epsilon_start": 1.0,
    "epsilon": 0.05,
    "epsilon_decay": 0.5,
}
CLEANRL = {"ppo": "490 ± 6", "dqn": "489 ± 16"}  # over 3 seeds

if __name__ == "__main__":
    world = {
        "kind": "gym",
        "id": "CartPole-v1",
        "grid": {"scale": [False, True]},
    }  # CleanRL doesn't
    study = {"world": world, "rounds": STEPS, "seeds": SEEDS, "policies": [PPO, DQN]}
    with tempfile.TemporaryDirectory() as folder:
        replicas = seedsweep.run(study, f"{folder}/out", quiet=True).replicas()
    for (name, policy), rows in replicas.sort("world", "policy").group_by(
        "world", "policy", maintain_order=True
    ):
        returns, published = rows["final_return"], CLEANRL[policy]
        print(
            f"{name}, {policy}: {returns.mean():.0f} ± {returns.std():.0f} over {SEEDS} seeds "
            f"(median {returns.median():.0f}, least {returns.min():.0f}). CleanRL: {published}"
        )
