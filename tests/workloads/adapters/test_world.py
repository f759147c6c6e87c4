import sys
from pathlib import Path

import gymnasium
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from harness import experiment_of, plan_of, simulate, tables_of
from playing import PlainPolicy, steps_of
from seedsweep.core.errors import UserError
from seedsweep.core.shards import Shard
from seedsweep.interface import stream
from seedsweep_workloads.online.policies.random import Random
from seedsweep_workloads.online.replicas import PolicySetup, play_replicas

CODE = """
import gymnasium
import numpy as np
from gymnasium import spaces

class Coins:
    arms = ["low", "high"]
    def __init__(self, gap=0.4):
        self.gap, self.context = gap, np.zeros(2)
    def draw(self, rng):
        self.context[:] = 100 + 10 * np.random.normal(), 7
        return self.context, [0.3, 0.3 + self.gap]

class Prices:
    def __init__(self, answer=None):
        self.answer = answer
    def draw(self, rng):
        return self.answer or ([], [10, 20, 15], rng.normal([10, 20, 15]))

class Corridor(gymnasium.Env):
    '''Going on pays at the far end. After five steps, time is up.'''
    action_space = spaces.Discrete(2, start=-1)
    observation_space = spaces.Dict(
        {"place": spaces.Discrete(4, start=1), "noise": spaces.Tuple([spaces.Box(0, 1, (1, 2))])}
    )
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = 1, 0
        return self.seen(), {}
    def step(self, action):
        self.place, self.steps = self.place + int(action == 0), self.steps + 1
        return self.seen(), float(self.place == 4), self.place == 4, self.steps == 5, {}
    def seen(self):
        return {"place": self.place, "noise": (np.random.random((1, 2)),)}
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "worlds_of_mine.py").write_text(CODE)
    return lambda name, **rest: {"kind": f"{tmp_path}/worlds_of_mine.py:{name}", **rest}


def test_a_class_draws_the_rounds_and_seedsweep_scales_them_and_draws_the_clicks(mine):
    environment = experiment_of(mine("Coins"), 4000).environments["raw"]
    (raw, rewards, _), (again, _, _) = (next(environment.draws(3, 4000)) for _ in range(2))
    assert np.array_equal(raw, again)
    assert (*raw.mean(axis=0), raw[:, 1].std()) == pytest.approx((1, 0, 1, 1), abs=0.07)
    assert rewards.mean(axis=0) == pytest.approx([0.3, 0.7], abs=0.03)

    study = {"rounds": 4000, "seeds": 1, "policies": ["random"], "log": "steps"}
    steps = simulate(world=mine("Coins", gap=0.5, switch_every=2000), **study)["steps"]
    assert steps["regret"].to_numpy() == pytest.approx(
        0.5 * ((steps["arm"] == "low") == (steps["round"] <= 2000)).to_numpy()
    )


def test_rewards_need_not_be_clicks(mine):
    row = simulate(world=mine("Prices"), rounds=3000, seeds=1, policies="random")["replicas"]
    assert (row["reward"].item(), row["regret"].item() / 3000) == pytest.approx((15, 5), abs=0.25)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (5, "Prices failed: ValueError: draw returned 5. It should return a context"),
        ([["sun"], [0, 1]], "as numbers"),
        ([[1], [0, 2]], "outside 0 to 1"),
        ([[1], [0.5]], "2 to 1,000 different arms"),
        ([[None], [0, 1]], "isn't finite"),
        ([[1], [0, 1], [1]], "as many rewards"),
    ],
)
def test_a_world_that_answers_wrongly_is_refused_before_any_work(mine, answer, message):
    with pytest.raises(UserError, match=message):
        plan_of(world=mine("Prices", answer=answer), rounds=5, policies="ucb")


def test_a_step_log_of_cartpole_is_what_gymnasium_gives_for_those_actions():
    study = {
        "world": {"kind": "gym", "id": "CartPole-v1"},
        "rounds": 300,
        "seeds": 2,
        "log": "steps",
    }
    plan = plan_of(**study, policies=["linucb", "dqn"])
    tables = tables_of(plan, [Shard((cell,), range(2)) for cell in plan.estimates])
    assert_frame_equal(tables["steps"], tables_of(plan)["steps"], check_exact=True)
    assert "regret" not in tables["replicas"].columns + tables["steps"].columns
    env = gymnasium.make("CartPole-v1")
    for (policy, seed, episode), steps in tables["steps"].group_by("policy", "seed", "episode"):
        env.reset(seed=int(stream(seed, "episode", episode).integers(1 << 31)))
        assert [env.step(int(arm))[2] for arm in steps["arm"]] == steps["left"].to_list()
        ends = tables["steps"].filter(policy=policy, seed=seed, left=True)["round"]
        found = tables["replicas"].filter(policy=policy, seed=seed)["return"].item()
        assert found == ends.max() / len(ends)


class Spy(PlainPolicy):
    arms: list
    told: list

    def pick(self, observation, rng):
        return self.arms[len(self.told)], 1.0

    def hear(self, step):
        places = (
            seen.context[-4:].argmax() + 1 for seen in (step.observation, step.next_observation)
        )
        self.told.append((*places, step.reward, step.terminal))


def test_a_time_limit_is_no_end_and_no_step_leads_into_the_next_episode(mine):
    experiment, spy = (
        experiment_of(mine("Corridor"), 8),
        Spy(arms=[1, 0, 0, 0, 1, 1, 1, 1], told=[]),
    )
    environment, expansion = experiment.environments["raw"], experiment.expansions["raw"]
    assert (environment.arms, expansion.width) == (["-1", "0"], 1 + 2 + 4)
    setup = PolicySetup(spy, environment.problem(expansion.width, 8), expansion)
    list(play_replicas(environment, [setup], 0, 8))
    assert spy.told[3:] == [
        (2, 2, 0, False),
        (2, 3, 0, False),
        (1, 2, 0, False),
        (2, 3, 0, False),
        (3, 4, 1, True),
    ]


def test_the_dqn_learns_an_environment_of_ones_own_and_repeats_itself(mine):
    dqn = {"kind": "dqn", "hidden": [16], "train_every": 1, "target_every": 20, "gamma": 0.8}
    plan = plan_of(world=mine("Corridor"), rounds=1200, seeds=2, policies=["random", dqn])
    replicas = tables_of(plan)["replicas"]
    assert replicas.filter(policy="dqn")["final_return"].min() > 0.95
    assert replicas.filter(policy="random")["return"].mean() == pytest.approx(0.5, abs=0.07)
    alone = tables_of(plan, [Shard((list(plan.estimates)[1],), range(1, 2))])["replicas"]
    assert_frame_equal(alone, replicas.filter(pl.col("policy") == "dqn", seed=1), check_exact=True)


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ({"id": "CartPol-v1"}, "Did you mean: `CartPole`"),
        ({"id": "Pendulum-v1"}, "its actions are Box.*should be Discrete"),
        ({"id": "FrozenLake-v1", "options": {"slipery": False}}, "slipery"),
    ],
)
def test_an_unsuitable_environment_is_refused(world, message):
    with pytest.raises(UserError, match=message):
        plan_of(world={"kind": "gym", **world}, rounds=5, policies="ucb")


def test_a_description_from_another_field_needs_no_code():
    world = {"kind": "described", "description": "worlds/reminders"}
    tables = simulate(world=world, rounds=8000, seeds=3, policies=["ucb", "linucb"], log="steps")
    assert set(tables["steps"]["arm"]) == {"text", "call", "letter"}
    regrets = tables["replicas"].pivot("policy", index="seed", values="regret")
    assert (regrets["linucb"] < regrets["ucb"]).all()
    assert not Path("worlds").exists()


WRAPPED = """
import gymnasium, numpy as np

class Noisy(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 5 + np.random.normal()

def make():
    return Noisy(gymnasium.make("CartPole-v1"))

class Still:
    def __init__(self, draws=0):
        self.draws = draws

    def choose(self, context):
        np.random.random(self.draws)
        return 0

    def learn(self, context, arm, reward):
        pass
"""


def test_a_wrapper_from_a_factory_is_fingerprinted_and_no_policy_moves_its_draws(tmp_path):
    Path("shop.py").write_text("import gymnasium\ngymnasium.register('Noisy-v0', 'factory:make')")
    Path("still.py").write_text(WRAPPED)
    still = {"kind": f"{tmp_path}/still.py:Still", "grid": {"draws": [0, 3]}}
    sys.path.append(str(tmp_path))

    def plan_with(text):
        Path("factory.py").write_text(text)
        world = {"kind": "gym", "id": "shop:Noisy-v0"}
        return plan_of(world=world, rounds=50, seeds=1, policies=[still])

    plan = plan_with(WRAPPED)
    assert tables_of(plan)["replicas"]["reward"].n_unique() == 1
    edited = plan_with(WRAPPED.replace("5 +", "50 +"))
    assert all(
        a.fingerprint != b.fingerprint
        for a, b in zip(plan.estimates, edited.estimates, strict=True)
    )


DRAWS_WHEN_TOLD = """
import random, gymnasium
class Env(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)
    def __init__(self, noise): self.noise = noise
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.bonus = random.random()
        return 0, {}
    def step(self, action):
        paid = self.bonus + (random.random() if self.noise else 0)
        return 0, paid, self.np_random.random() < 0.2, False, {}
class Drawing:
    def choose(self, context): return int(random.random() < 0.5)
    def learn(self, context, arm, reward): pass
"""


@pytest.mark.parametrize("noise", [False, True])
def test_a_policy_moves_no_global_draw_of_an_environment_whether_or_not_its_steps_make_any(noise):
    Path("told.py").write_text(DRAWS_WHEN_TOLD)
    sys.path.insert(0, str(Path.cwd()))
    world, policies = {"kind": "told:Env", "noise": noise}, ["random", "told:Drawing"]
    steps = simulate(world=world, rounds=300, seeds=2, policies=policies, log="steps")["steps"]
    first, second = (rows["reward"].to_list() for rows in steps.partition_by("policy"))
    assert first == second
    assert (len(set(first)) == 600) == noise


@pytest.mark.parametrize(("scale", "least", "most"), [(False, 0, 0.05), (True, 0.1, 2)])
def test_observations_can_be_left_unscaled(scale, least, most):
    """CartPole starts each of its numbers within 0.05 of 0."""
    experiment = experiment_of({"kind": "gym", "id": "CartPole-v1", "scale": scale}, 1)
    _, _, (step,), _ = steps_of(Random(), experiment, 0)
    assert least < np.abs(step.context[1:]).max() < most
