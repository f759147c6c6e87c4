"""The units of a world's rewards decide nothing."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from harness import experiment_of, simulate
from seedsweep.core.errors import UserError
from seedsweep.studies import registry
from seedsweep_workloads.online.reward_range import RewardRange

BUILT_IN = [kind for kind in registry.kinds("seedsweep.online_policies") if kind != "faulty"]
CODE = """
import gymnasium
import numpy as np

class Shop:
    def __init__(self, draw=0, clicks=False, times=1.0, plus=0.0):
        self.weights = np.random.default_rng(draw).uniform(-0.2, 0.2, (3, 3))
        self.clicks, self.times, self.plus = clicks, times, plus
    def draw(self, rng):
        x = rng.uniform(-1, 1, 2)
        mean = 0.5 + self.weights @ [0.5, *x]
        paid = rng.random(3) < mean if self.clicks else rng.normal(mean, 0.2)
        return x, self.times * mean + self.plus, self.times * paid + self.plus

class Declaring(Shop):
    reward_range = (-5, 5)

class Errand(gymnasium.Env):
    '''Every step costs something, and the second arm ends the errand.'''
    action_space = observation_space = gymnasium.spaces.Discrete(2)
    def __init__(self, times=1.0):
        self.times = times
    def reset(self, seed=None, options=None):
        self.steps = 0
        return 0, {}
    def step(self, action):
        self.steps += 1
        return 0, -self.times * (2 + action), action == 1, self.steps == 10, {}

class Takings:
    def __init__(self): self.rewards = set()
    def choose(self, context): return int(max(self.rewards, default=0) == 250)
    def learn(self, context, arm, reward): self.rewards.add(reward)
"""


@pytest.fixture
def mine(tmp_path):
    Path("units.py").write_text(CODE)
    return lambda name, **rest: {"kind": f"{tmp_path}/units.py:{name}", **rest}


@pytest.mark.parametrize("draw", range(4))
def test_scaling_or_shifting_the_rewards_leaves_every_policys_accuracy_alone(mine, draw):
    rng, world = np.random.default_rng(draw), mine("Shop", draw=draw, clicks=draw % 2)
    study = {"rounds": 600, "seeds": 2, "policies": BUILT_IN}
    plain = simulate(world=world, **study)["replicas"]
    assert plain.filter(policy="linucb")["accuracy"].mean() > 0.45
    for times, plus in (1000, 0), (0.001, 0), (1, 10), (rng.lognormal(4), -rng.lognormal(4)):
        other = simulate(world=world | {"times": times, "plus": plus}, **study)["replicas"]
        assert other["accuracy"].to_numpy() == pytest.approx(plain["accuracy"], abs=0.01)
        assert other["reward"].to_numpy() == pytest.approx(
            times * plain["reward"] + plus, abs=0.01 * times
        )


def test_with_episodes_rewards_are_scaled_and_never_shifted(mine):
    """Shifted to 0..1, dawdling would pay and the errand would never end."""
    dqn = {"kind": "dqn", "hidden": [], "learning_rate": 0.02, "train_every": 1, "target_every": 20}
    policies = [dqn, "linucb", "thompson", "exp3", "logistic_ts"]
    world = mine("Errand", grid={"times": [0.001, 1000]})
    rows = simulate(world=world, rounds=1_000, seeds=1, policies=policies)["replicas"]
    small, large = rows.partition_by("world")
    assert small["final_return"].to_numpy() * 1e6 == pytest.approx(large["final_return"])
    assert large.filter(policy="dqn")["final_return"].item() == pytest.approx(-3000, rel=0.05)


@pytest.mark.parametrize(
    ("sample", "ends"),
    [
        ([0, 1], (0, 1)),
        ([0.2, 0.4, 0.9], (0, 1)),
        ([0, 0.5], (0, 0.5)),  # 50 pence
        ([0, 0], (0, 1)),
        ([0, 0.001], (0, 0.001)),
        ([7, 7], (0, 7)),
        ([-3, 25], (-3, 25)),
    ],
)
def test_clicks_and_scores_stay_as_they_are(sample, ends):
    assert RewardRange.usual(np.array(sample), "")[:2] == ends


@pytest.mark.parametrize("sign", [1, -1])
def test_one_huge_order_does_not_set_the_scale_of_all_the_others(sign):
    orders = sign * np.concatenate([np.zeros(50_000), np.linspace(10, 90, 500)])
    assert sorted(map(abs, RewardRange.usual(orders, "")[:2])) == [0, 90]
    found = RewardRange.usual(np.append(orders, sign * 20_000), "from the log")
    assert sorted(map(abs, found[:2])) == pytest.approx([0, 90], abs=1)
    assert found.source == "from the log, less a long tail"


def test_the_range_is_printed_and_the_study_or_the_class_may_state_it(mine):
    for world, words in (
        (mine("Shop", clicks=True, times=250), "[0, 250], from a sample"),
        (mine("Declaring"), "[-5, 5], as its class says"),
        (mine("Declaring", reward_range=[0, 9]), "[0, 9], as the study says"),
    ):
        assert f"reward_range: {words}" in " ".join(experiment_of(world, 5).about.notes)
    with pytest.raises(UserError, match="the lowest reward and then a higher one"):
        experiment_of({"kind": "linear", "reward_range": [1, 0]}, 5)


@pytest.mark.parametrize("kind", ["linear", "engagement"])
def test_halving_the_rewards_by_a_stated_range_is_doubling_the_bonus(kind):
    study = {"rounds": 500, "seeds": 1, "log": "steps"}
    halved = simulate(world={"kind": kind, "reward_range": [0, 2]}, policies="ucb", **study)
    doubled = simulate(world=kind, policies={"kind": "ucb", "c": 2}, **study)
    assert halved["steps"].equals(doubled["steps"])


def test_a_policy_of_ones_own_gets_the_worlds_units(mine):
    world = mine("Shop", clicks=True, times=250)
    steps = simulate(world=world, rounds=50, seeds=1, policies=mine("Takings"), log="steps")[
        "steps"
    ]
    assert steps["arm"][-1] == "1"


def test_policies_for_clicks_run_on_a_log_of_money_as_on_its_clicks():
    rng, found = np.random.default_rng(0), []
    offer = rng.integers(2, size=1_000)
    bought = rng.random(1_000) < 0.2 + 0.3 * offer
    for price in (1, 25):
        pl.DataFrame({"offer": offer, "spend": price * bought}).write_csv("log.csv")
        world = {
            "kind": "logged",
            "path": Path("log.csv").absolute(),
            "action": "offer",
            "reward": "spend",
        }
        found.append(simulate(world=world, seeds=2, policies=["thompson", "exp3"])["replicas"])
    assert found[1]["reward"].to_numpy() == pytest.approx(25 * found[0]["reward"])
