"""The same study gives the same numbers, whatever users' code does."""

import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from harness import (
    environment_for,
    experiment_of,
    plan_of,
    read_table,
    seedsweep,
    simulate,
    tables_of,
    write_study,
)
from seedsweep.core.errors import UserError
from seedsweep.core.shards import Shard
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study
from seedsweep_workloads.adapters import code

POLICIES = """
import functools, itertools, os, random, time
import numpy as np
from numpy.random import randint

TURNS, COUNTER, RNG, LATE = 0, itertools.count(), np.random.default_rng(), None
TABLE = np.random.permutation(5)
STEPS = (step for step in range(10**9))

def counting():
    count = 0
    def following():
        nonlocal count
        count += 1
        return count
    return following

following = counting()

@functools.cache
def drawn_once():
    return np.random.randint(5)

class Idle:
    def choose(self, context): return 0
    def learn(self, context, arm, reward): pass

class InClass(Idle):
    seen = {}
    def choose(self, context):
        self.seen[len(self.seen)] = 1
        return len(self.seen) % 5

class InArray(Idle):
    turns = np.zeros(1, np.int64)
    def choose(self, context):
        self.turns[0] += 1
        return self.turns[0] % 5

class InCompiledArray(InArray):
    compiled = True

class InGlobal(Idle):
    def choose(self, context):
        global TURNS
        TURNS += 1
        return TURNS % 5

class InDefault(Idle):
    def __init__(self, seen=[]): self.seen = seen
    def choose(self, context):
        self.seen.append(1)
        return len(self.seen) % 5

class InClosure(Idle):
    def choose(self, context): return following() % 5

class InIterator(Idle):
    def choose(self, context): return next(COUNTER) % 5

class InCache(Idle):
    def choose(self, context): return drawn_once()

class InLateImport(Idle):
    def choose(self, context):
        import tally
        tally.turns.append(1)
        return len(tally.turns) % 5

class ByModulesGenerator(Idle):
    def choose(self, context): return RNG.integers(5)

class ByUnseededGenerator(Idle):
    def __init__(self): self.rng = np.random.default_rng()
    def choose(self, context): return self.rng.integers(5)

class ByDrawAtImport(Idle):
    def choose(self, context): return TABLE[randint(2)]

class ByClock(Idle):
    def choose(self, context): return time.perf_counter_ns() // 1000 % 5

class CompiledByClock(Idle):
    compiled = True
    def __init__(self): self.start = time.perf_counter()

class ByEntropy(Idle):
    def __init__(self, epsilon=0.0): self.rng, self.epsilon = random.Random(), epsilon
    def choose(self, context): return self.rng.randrange(5) if self.epsilon else 0

class Greedy(Idle):
    def choose(self, context):
        np.random.random(3), random.random()
        return 0

class Hashing(Idle):
    def choose(self, context): return hash(str(context[1] > 0)) % 2
"""
TRACKED = POLICIES.replace("STEPS = (step for step in range(10**9))", "")
WORLDS = """
import os, random
import gymnasium, numba
import numpy as np
from gymnasium.spaces import Discrete

@numba.njit
def noise(): return np.random.random()

class Drawing:
    def draw(self, rng): return [noise()], [0.3, 0.6]

class Counting:
    rounds = [0]
    def draw(self, rng):
        self.rounds[0] += 1
        return [rng.random()], [self.rounds[0] % 7 / 7, 0.5]

class CountingLate:
    rounds = [0]
    def __init__(self): self.own = 0
    def draw(self, rng):
        self.own += 1
        self.rounds[0] += self.own > 4096
        return [], [self.rounds[0] % 7 / 7, 0.5]

class Entropic:
    def draw(self, rng): return [os.urandom(1)[0]], [0.3, 0.6]

class Fixed:
    def __init__(self): self.rng = np.random.default_rng(0)
    def draw(self, rng): return [self.rng.random()], [0, 1], self.rng.random(2)

class Hashing:
    def draw(self, rng):
        city = f"city {rng.integers(6)}"
        return [hash(city) % 1000], [int(city[-1]) / 6, 0.5]

class Signs(gymnasium.Env):
    action_space, observation_space = Discrete(2), Discrete(3)
    episodes = [0]
    def reset(self, seed=None, options=None):
        self.episodes[0] += 1
        self.steps = 0
        return self.observation_space.sample(), {}
    def step(self, action):
        self.steps += 1
        paid = np.random.normal() + random.random() + noise() + Discrete(9).sample()
        paid += self.observation_space.sample() + self.episodes[0]
        return self.observation_space.sample(), paid, self.steps == 5, False, {}

class EntropicSigns(Signs):
    def step(self, action): return 0, os.urandom(1)[0], True, False, {}

class Stray(Signs):
    observation_space = gymnasium.spaces.MultiDiscrete([3, 3])
    def __init__(self, shown): self.shown = shown
    def reset(self, seed=None, options=None): return self.shown, {}
"""


@pytest.fixture
def mine(tmp_path):
    Path("tally.py").write_text("turns = []")
    Path("wayward.py").write_text(TRACKED)
    Path("untracked.py").write_text(
        POLICIES + "class InGenerator(Idle):\n    def choose(self, context): return next(STEPS) % 5"
    )
    Path("places.py").write_text(WORLDS)
    return lambda kind, **rest: {"kind": f"{tmp_path}/{kind}", **rest}


def assert_stands_alone(**study):
    """The last seed, after the others and then first in a new process's import."""
    plan = plan_of(**study, seeds=3, log="steps")
    together = tables_of(plan)["steps"]
    code._imports.clear()
    alone = tables_of(plan, [Shard(tuple(plan.estimates), range(2, 3))])["steps"]
    assert_frame_equal(together.filter(seed=2), alone, check_exact=True)
    return together


@pytest.mark.parametrize(
    "name",
    [
        *(
            f"wayward.py:In{place}"
            for place in [
                "Class",
                "Array",
                "CompiledArray",
                "Global",
                "Default",
                "Closure",
                "Iterator",
                "LateImport",
            ]
        ),
        "untracked.py:InGenerator",
    ],
)
def test_no_state_passes_from_one_replica_to_the_next(mine, name):
    steps = assert_stands_alone(world="linear", rounds=7, policies=mine(name))
    assert steps.group_by("round").agg(pl.n_unique("arm"))["arm"].max() == 1


@pytest.mark.parametrize(
    "name", ["InCache", "ByModulesGenerator", "ByUnseededGenerator", "ByDrawAtImport"]
)
def test_any_generator_follows_the_seed(mine, name):
    steps = assert_stands_alone(world="linear", rounds=30, policies=mine(f"wayward.py:{name}"))
    assert steps.group_by("seed").agg("arm")["arm"].n_unique() > 1


def test_a_module_that_no_replica_changes_is_not_imported_again(mine):
    Path("wayward.py").write_text(f"{TRACKED}\nopen('imports.txt', 'a').write('.')")
    plan = plan_of(
        world="linear", rounds=5, seeds=9, policies=mine("wayward.py:ByModulesGenerator")
    )
    before = Path("imports.txt").read_text()
    tables_of(plan)
    assert Path("imports.txt").read_text() == before


def test_code_that_can_be_imported_only_once_runs_unless_it_keeps_state(mine, monkeypatch):
    once = "assert not os.environ['ONCE']; os.environ['ONCE'] = 'done'"
    Path("once.py").write_text(f"{TRACKED}\n{once}")
    monkeypatch.setenv("ONCE", "")
    assert_stands_alone(world="linear", rounds=5, policies=mine("once.py:Idle"))
    monkeypatch.setenv("ONCE", "")
    with pytest.raises(UserError, match="a second import fails: AssertionError"):
        plan_of(world="linear", rounds=5, seeds=2, policies=mine("once.py:InClass"))


def test_a_modules_logging_is_heard_once_however_often_it_is_imported(mine, capsys):
    Path("talking.py").write_text(f"""{TRACKED}
import logging, sys
sys.stdout.reconfigure(line_buffering=True)
log = logging.getLogger("talking")
log.propagate = False
log.addHandler(logging.StreamHandler(sys.stdout))
class Talking(InClass):
    def __init__(self): log.warning("started")
""")
    plan = plan_of(world="linear", rounds=5, seeds=3, policies=mine("talking.py:Talking"))
    capsys.readouterr()
    tables_of(plan)
    assert capsys.readouterr().out.count("started") == 3


def test_one_variants_import_changes_no_other(mine):
    for arm in "12":
        Path(f"variant{arm}.py").write_text(
            f"from wayward import Idle\nIdle.choose = lambda *_: {arm}"
        )
    policies = [mine(f"variant{arm}.py:Idle", name=arm) for arm in "12"]
    steps = simulate(world="linear", rounds=1, seeds=1, policies=policies, log="steps")["steps"]
    assert steps["arm"].to_list() == ["1", "2"]


@pytest.mark.parametrize("name", ["Drawing", "Counting", "Signs"])
def test_a_world_stands_alone(mine, name):
    assert_stands_alone(world=mine(f"places.py:{name}"), rounds=40, policies="linucb")


def test_seeds_that_are_drawn_in_step_as_for_a_gpu_may_not_share_a_worlds_state(mine):
    world = experiment_of(mine("places.py:CountingLate"), 4_100).environments["raw"]
    with pytest.raises(RuntimeError, match="shared the state"):
        list(zip(world.draws(0, 4_100), world.draws(1, 4_100), strict=True))
    assert [len(list(world.draws(seed, 4_100))) for seed in range(2)] == [2, 2]


def test_an_environment_pays_every_policy_alike_whatever_that_draws(mine):
    policies = ["random", mine("wayward.py:Greedy")]
    steps = simulate(
        world=mine("places.py:Signs"), rounds=30, seeds=2, policies=policies, log="steps"
    )["steps"]
    own, built_in = (steps.filter(policy=name)["reward"] for name in ("Greedy", "random"))
    assert own.equals(built_in)
    assert own.n_unique() == 60


@pytest.mark.parametrize(
    ("world", "policy"),
    [
        ("linear", {"kind": "wayward.py:ByClock"}),
        ("linear", {"kind": "wayward.py:CompiledByClock"}),
        ("linear", {"kind": "wayward.py:ByEntropy", "grid": {"epsilon": [0, 1]}}),
        ("places.py:Entropic", "ucb"),
        ("places.py:EntropicSigns", "ucb"),
    ],
)
@pytest.mark.usefixtures("mine")
def test_code_that_cannot_repeat_itself_is_refused_before_the_run(world, policy):
    with pytest.raises(UserError, match="would give other numbers on every run"):
        make_plan(load_study(write_study(world=world, rounds=100, policies=policy)))


def test_a_world_that_ignores_its_seed_says_so(mine):
    (experiment,) = plan_of(
        world=mine("places.py:Fixed"), rounds=5, policies="ucb"
    ).experiments.values()
    assert "the same rounds under every seed" in experiment.about.caveats[0]


@pytest.mark.parametrize("shown", [[3, 2], [-1, 0], [0.5, 1], [1]])
def test_an_observation_outside_its_space_is_an_error(mine, shown):
    with pytest.raises(UserError, match=r"the observation .* is outside MultiDiscrete"):
        plan_of(world=mine("places.py:Stray", shown=shown), rounds=5, policies="ucb")


@pytest.mark.usefixtures("mine")
def test_hashes_of_text_are_the_same_in_every_process():
    study = write_study(
        world="places.py:Hashing", rounds=200, seeds=4, policies=["linucb", "wayward.py:Hashing"]
    )
    ran = seedsweep("run", study, "--out", "command", env=environment_for(PYTHONHASHSEED="1"))
    assert ran.returncode == 0, ran.stderr
    script = f"import seedsweep; seedsweep.run('{study}', 'python', workers=1)"
    subprocess.run(
        [sys.executable, "-c", script], env=environment_for(PYTHONHASHSEED="2"), check=True
    )
    assert_frame_equal(
        read_table("command", "replicas"), read_table("python", "replicas"), check_exact=True
    )
    assert "to the bit" in seedsweep("replay", "python", "--policy", "Hashing", "--seed", 3).stdout
