"""Gymnasium's `action_mask` limits every built-in policy, and reaches users' own."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from harness import experiment_of, plan_of, simulate
from playing import steps_of
from seedsweep.core.errors import UserError
from seedsweep.studies import registry

GROUP = "seedsweep.online_policies"
CORRIDOR = "environments:Corridor"
CODE = """
import gymnasium
import numpy as np
from gymnasium import spaces

class Careful:
    '''Plays the last available arm, and checks that learn gets the masks that choose does.'''
    def __init__(self, arms):
        self.expected, self.shown = np.ones(arms, bool), np.ones(arms, bool)
        self.is_under_way = np.zeros(1, bool)
    def choose(self, context, available):
        assert not self.is_under_way[0] or (available == self.expected).all()
        self.shown[:] = available
        arm = np.flatnonzero(available)[-1]
        available[:] = False
        return arm
    def learn(self, context, arm, reward, next_available, terminal, available, truncated):
        assert (available == self.shown).all()
        self.expected[:] = next_available
        self.is_under_way[0] = not (terminal or truncated)

class FastCareful(Careful):
    compiled = True

class Unaware:
    def choose(self, context): return 3
    def learn(self, context, arm, reward): pass

class Reckless(Unaware):
    def choose(self, context, available): return 3

class Misnamed(Unaware):
    def choose(self, context, action_mask): return 0

class Gate(gymnasium.Env):
    '''Gives the mask from its third step on.'''
    action_space, observation_space = spaces.Discrete(3), spaces.Discrete(3)
    def __init__(self, mask):
        self.mask = mask
    def reset(self, seed=None, options=None):
        self.steps = 0
        return 0, {}
    def step(self, action):
        self.steps += 1
        return 0, 1.0, self.steps == 5, False, {"action_mask": self.mask} if self.steps > 1 else {}

class Observed(gymnasium.Env):
    action_space = spaces.Discrete(3)
    observation_space = spaces.Dict({"action_mask": spaces.MultiBinary(3)})
    def reset(self, seed=None, options=None):
        return {"action_mask": np.array([0, 1, 1])}, {}
    def step(self, action):
        return {"action_mask": np.array([1, 0, 0])}, 1.0, action == 0, False, {}
"""


@pytest.fixture
def mine(tmp_path):
    Path("masked.py").write_text(CODE)
    return lambda name, **rest: {"kind": f"{tmp_path}/masked.py:{name}", **rest}


def steps_in(world, policy, rounds=300):
    return simulate(world=world, policies=[policy], rounds=rounds, seeds=1, log="steps")["steps"]


@pytest.mark.parametrize("kind", [kind for kind in registry.kinds(GROUP) if kind != "faulty"])
def test_a_built_in_policy_tries_every_available_arm_and_no_other(kind):
    """The corridor itself fails on a masked action."""
    _, _, steps, trajectory = steps_of(
        registry.load(GROUP, kind)(), experiment_of(CORRIDOR, 900), 0
    )
    counts, probabilities = np.array([step.mask.sum() for step in steps]), trajectory.probabilities
    assert set(trajectory.arms) == {0, 1, 2, 3}
    if not np.isnan(probabilities).all():
        assert probabilities[counts == 1] == pytest.approx(1)
        assert probabilities[0] in (1, pytest.approx(1 / counts[0], abs=0.02))


def test_random_is_uniform_over_the_available_arms(mine):
    steps = steps_in(mine("Gate", mask=[1, 0, 1]), "random", 5000)
    for is_masked, expected in (False, {"0", "1", "2"}), (True, {"0", "2"}):
        rows = steps.filter(((pl.col("round") - 1) % 5 > 1) == is_masked)
        shares = dict(rows["arm"].value_counts(normalize=True).iter_rows())
        assert shares == pytest.approx(dict.fromkeys(expected, 1 / len(expected)), abs=0.03)
        assert set(rows["probability"]) == {1 / len(expected)}


def test_a_mask_may_be_a_part_of_the_observation(mine):
    arms = steps_in(mine("Observed"), "random")["arm"].to_list()
    assert (set(arms[::2]), set(arms[1::2])) == ({"1", "2"}, {"0"})


@pytest.mark.parametrize(("action_mask", "worst"), [(True, -1), (False, -10)])
def test_a_taxi_makes_no_illegal_move_unless_the_mask_is_turned_off(action_mask, worst):
    world = {"kind": "gym", "id": "Taxi-v4", "action_mask": action_mask}
    assert steps_in(world, "random")["reward"].min() == worst


@pytest.mark.parametrize(("world", "arms"), [(CORRIDOR, {"1", "2", "3", "4"}), ("linear", {"4"})])
def test_a_users_policy_gets_a_copy_of_each_mask_whether_or_not_it_is_compiled(mine, world, arms):
    plain, fast = (
        steps_in(world, mine(name))["arm"].to_list() for name in ("Careful", "FastCareful")
    )
    assert plain == fast
    assert set(plain) == arms


def test_a_users_policy_that_takes_the_mask_must_keep_to_it(mine):
    with pytest.raises(
        ValueError, match=r"(?s)arm 3, which isn't available. It could choose among \[.*round 1\)"
    ):
        steps_in(CORRIDOR, mine("Reckless"))


def test_one_that_does_not_take_it_gets_the_environments_own_answer(mine):
    assert set(steps_in({"kind": "gym", "id": "Taxi-v4"}, mine("Unaware"))["arm"]) == {"3"}


def test_asking_for_it_by_gymnasiums_name_is_put_right(mine):
    with pytest.raises(UserError, match="Did you mean 'available'"):
        plan_of(world="linear", rounds=9, policies=[mine("Misnamed")])


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ([0, 0, 0], "allows no action"),
        ([1, 1], "a 0 or a 1 for each of the 3"),
        ([[1], 1, [1, 0]], "a 0 or a 1 for each of the 3"),
        ([0, 2, 1], "a 0 or a 1 for each of the 3"),
        ([[1], [1], [1]], "a 0 or a 1 for each of the 3"),
    ],
)
def test_a_mask_that_makes_no_sense_is_refused_before_the_run(mine, mask, message):
    with pytest.raises(UserError, match=message):
        experiment_of(mine("Gate", mask=mask), 9)
