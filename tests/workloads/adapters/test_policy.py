import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import seedsweep
from harness import fill, plan_of, read_table, simulate, tables_of, write_study
from harness import seedsweep as command
from playing import play
from seedsweep.cli.replay import replay_replica
from seedsweep.core.errors import UserError
from seedsweep.core.shards import Shard
from seedsweep.storage.folder import Folder

CODE = """
import random
from pathlib import Path
import numpy as np

class Means:
    def __init__(self, arms, rng, epsilon=0.2, start: int = 1):
        self.rng, self.epsilon = rng, epsilon
        self.totals, self.counts = np.zeros(arms), np.full(arms, float(start))

    def choose(self, context):
        best, arm = np.argmax(self.totals / self.counts), int(self.rng.random() * len(self.counts))
        if self.rng.random() >= self.epsilon:
            arm = best
        return arm, self.epsilon / len(self.counts) + (1 - self.epsilon) * (arm == best)

    def learn(self, context, arm, reward):
        self.totals[arm] += reward
        self.counts[arm] += 1

class Fast(Means):
    compiled = True

class Scribbler(Means):
    def choose(self, context):
        context[:] = 0
        return 0

    def learn(self, context, arm, reward, probability):
        context[:] = probability

class FastScribbler(Scribbler):
    compiled = True

class Careless(Means):
    def choose(self, context):
        return np.random.randint(2) + random.randint(0, 1)

class FastCareless(Careless):
    compiled = True

class Unseeded(Means):
    def choose(self, context):
        return random.Random().randrange(2)

class Hasty(Means):
    def choose(self, context):
        self.last = context
        return 0
    def learn(self, context, arm, reward):
        assert (context == self.last).all()

class Counting(Fast):
    def learn(self, context, arm, reward):
        self.epsilon *= 0.99

class Wrong(Means):
    def __init__(self, answer=None):
        self.answer, self.seen = answer, 0
    def choose(self, context):
        return self.answer if self.seen == 4 else 0
    def learn(self, context, arm, reward):
        self.seen += 1

class Raising(Wrong):
    def choose(self, context):
        return 4 // (4 - self.seen) * 0

class FromFile(Means):
    def __init__(self, table: Path, scale=np.ones(2)):
        self.arm = int(table.read_text())
    def choose(self, context):
        return self.arm
    def learn(self, context, arm, reward):
        pass

class Episodes(FromFile):
    def __init__(self):
        self.arm, self.following = 0, None
    def choose(self, context):
        assert self.following is None or (context == self.following).all()
        return 0
    def learn(self, context, arm, reward, terminal, next_context):
        self.following = None if terminal else next_context

class Inheriting(Fast):
    def __init__(self, unused={"a", "b"}, cap=float("inf"), **rest):
        super().__init__(**rest)
        self.history = []

class Stepping(Means):
    step = 2
    def choose(self, context):
        return self.step

class FastStepping(Stepping):
    compiled = True

class Rounding(Fast):
    def choose(self, context):
        return 1.0

class Lazy(Stepping):
    def __init__(self):
        import torch
        self.step = int(torch.randint(5, ()))
    def learn(self, context, arm, reward):
        pass

class Slow(Means):
    def learn(self, context, arm, reward):
        __import__("time").sleep(0.01)

class Mute:
    pass
"""
STUDY = {"world": {"kind": "linear", "dim": 3}, "rounds": 200, "seeds": 2, "log": "steps"}


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    return lambda name, **rest: {"kind": f"{tmp_path}/mine.py:{name}", **rest}


@pytest.mark.parametrize("world", [{"kind": "linear", "delay": 3}, "engagement"])
def test_compiling_a_class_changes_none_of_its_choices(mine, world):
    policies = [mine(name, epsilon=0.3) for name in ("Means", "Fast")]
    steps = simulate(**STUDY | {"world": world, "rounds": 5000}, policies=policies)["steps"]
    plain, fast = (steps.filter(policy=name).drop("policy") for name in ("Means", "Fast"))
    assert_frame_equal(plain, fast)
    assert (plain["probability"] > 0.7).mean() == pytest.approx(0.755, abs=0.02)


def test_a_policy_that_writes_into_its_context_affects_no_other(mine):
    alone = simulate(**STUDY, policies=["linucb"])["steps"]
    beside = simulate(**STUDY, policies=[mine("Scribbler"), mine("FastScribbler"), "linucb"])[
        "steps"
    ]
    assert_frame_equal(beside.filter(policy="linucb"), alone, check_exact=True)
    assert beside.filter(policy="Scribbler")["probability"].null_count() == 400


@pytest.mark.parametrize("name", ["Careless", "FastCareless"])
def test_the_global_generators_are_seeded_for_each_replica_and_then_restored(mine, name):
    plan = plan_of(**STUDY, policies=[mine(name)])
    before = random.getstate(), np.random.get_state()[1]  # noqa: NPY002
    steps, alone = (
        tables_of(plan)["steps"],
        tables_of(plan, [Shard(tuple(plan.estimates), range(1, 2))]),
    )
    assert_frame_equal(steps.filter(seed=1), alone["steps"])
    assert not steps.filter(seed=0)["arm"].equals(steps.filter(seed=1)["arm"])
    assert random.getstate() == before[0]
    assert np.array_equal(np.random.get_state()[1], before[1])  # noqa: NPY002


def test_learn_is_told_what_followed_if_it_asks(mine):
    assert (
        len(simulate(**STUDY | {"world": "engagement"}, policies=[mine("Episodes")])["replicas"])
        == 2
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Unseeded", "repeats itself .* part ways in round"),
        ("Hasty", "late feedback in batches: AssertionError .round 10.\n.*mine.py"),
        ("Counting", "Counting.learn can't be compiled. It assigns to self.epsilon"),
        ("Rounding", "Rounding.choose returns float64"),
        ("Wrong", "Wrong.choose returned None. It should return an arm from 0 to 3"),
    ],
)
def test_the_contract_finds_what_is_wrong(mine, name, message):
    seedsweep.check(**{"policy": mine("Means")["kind"], "epsilon": 0.5})
    with pytest.raises(UserError, match=message):
        seedsweep.check(mine(name)["kind"])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"kind": "mine.py:Meens"}, "line 1: unknown class 'Meens'. Did you mean 'Means'"),
        ({"kind": "mine.py"}, "name the class too"),
        ({"kind": "myne.py:Means"}, "Did you mean 'mine.py'"),
        ({"kind": "absent.module:X"}, "No module named 'absent'"),
        (
            {"kind": "broken.py:X"},
            "broken can't be imported: ZeroDivisionError.*\n.*broken.py\", line 1",
        ),
        ({"kind": "random.py:Means"}, "Rename it, say to my_random"),
        ({"kind": "mine.py:Mute"}, "the class Mute needs choose"),
        ({"kind": "mine.py:Means", "epsilom": 1}, "Did you mean 'epsilon'"),
        ({"kind": "mine.py:Means", "epsilon": "much"}, "epsilon should be a valid number"),
        ({"kind": "mine.py:Means", "start": 0.5}, "start should be a valid integer"),
        ({"kind": "mine:FromFile"}, "the key 'table' is missing"),
    ],
)
def test_a_mistake_is_named_before_any_work(mine, entry, message):
    Path("broken.py").write_text("1 / 0")
    Path("random.py").write_text(CODE)
    with pytest.raises(UserError, match=message):
        seedsweep.run(write_study(**STUDY, policies=[entry]))


def test_only_what_rests_on_an_edited_file_runs_again(mine, tmp_path):
    Path("arm.txt").write_text("1")
    study = STUDY | {
        "policies": ["ucb", mine("Means"), mine("FromFile", table=tmp_path / "arm.txt")]
    }
    fill("out", plan := plan_of(**study))
    sent = pickle.dumps(list(plan.estimates)[2].parameters)
    Path("arm.txt").write_text("2")
    arms = play(pickle.loads(sent), np.ones((1, 1)), np.ones((1, 3))).arms
    assert arms.tolist() == [1]  # a worker gets what was fingerprinted
    assert {cell.policy for cell, _ in fill("out", plan_of(**study))} == {"FromFile"}
    Path("mine.py").write_text(CODE.replace("return self.arm\n", "return self.arm*2\n"))
    assert {cell.policy for cell, _ in fill("out", plan_of(**study))} == {"Means", "FromFile"}
    assert set(read_table("out", "steps").filter(policy="FromFile")["arm"]) == {"4"}
    labels = {"policy": "FromFile", "features": None, "world": None}
    assert "to the bit" in "".join(replay_replica(Folder("out"), labels, 1, None))


@pytest.mark.usefixtures("mine")
def test_on_real_ray_faults_come_with_their_traceback_and_the_other_cells_finish():
    policies = [
        {"kind": "mine.py:Fast", "tune": {"epsilon": [0.05, 1]}},
        "mine.py:Raising",
        {"kind": "mine.py:Wrong", "answer": 5},
    ]
    result = command("run", write_study(**STUDY, policies=policies, tune_seeds=2), "--out", "out")
    assert result.returncode == 1
    for text in (
        "Raising on linear with raw features, seed 1: ZeroDivisionError: integer division",
        "by zero (round 5)",
        ", in choose\n        return 4 // (4 - self.seen) * 0",
        "Wrong on linear with raw features, seed 0: ValueError: Wrong.choose returned 5.",
    ):
        assert text in result.stderr
    assert "seedsweep_workloads" not in result.stderr
    assert set(pl.read_csv("out/summary.csv")["policy"]) == {"Fast"}
    assert not Path("__pycache__").exists()


def arms_of(*policies):
    steps = simulate(**STUDY | {"rounds": 1}, policies=policies)["steps"]
    return steps["arm"].cast(int).to_list()


def test_subclasses_inherit_arguments_and_attributes(mine):
    assert arms_of(mine("FastStepping")) == [2, 2]
    assert arms_of(mine("Inheriting", epsilon=0)) == [0, 0]
    (facts,) = plan_of(**STUDY, policies=[mine("Inheriting")]).provenance.values()
    assert {key for key in facts if key.startswith("policy.")} == {"policy.epsilon", "policy.start"}


def test_helpers_of_one_name_in_two_folders_are_refused(tmp_path):
    for version in "12":
        Path(version).mkdir()
        Path(version, "helper.py").write_text(f"ARM = {version}")
        Path(version, f"p{version}.py").write_text(f"import helper\n{CODE}")
    with pytest.raises(
        UserError, match=r"imports 'helper', and that is both .*1/helper.py and .*2/"
    ):
        arms_of(f"{tmp_path}/1/p1.py:Means", f"{tmp_path}/2/p2.py:Stepping")


def test_the_file_that_names_a_class_counts_wherever_that_is_defined(mine, tmp_path):
    Path("package").mkdir()
    Path("package/__init__.py").touch()
    Path("package/base.py").write_text(CODE)
    kind, sent = f"{tmp_path}/package/variant.py:Stepping", []
    for step in (3, 4):
        Path("package/variant.py").write_text(f"from .base import Stepping\nStepping.step = {step}")
        sent += plan_of(**STUDY, policies=[kind]).estimates
    assert sent[0].fingerprint != sent[1].fingerprint
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).parameters.target.step)"
    worker = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(sent[1]), capture_output=True
    )
    assert worker.stdout == b"4\n"


def test_pytorch_is_seeded_even_if_it_is_imported_late(mine):
    fill("out", plan_of(**STUDY | {"seeds": 3}, policies=[mine("Lazy")]))
    assert "to the bit" in command("replay", "out", "--seed", 2).stdout


def test_a_slow_policy_is_known_to_be_slow(mine):
    assert plan_of(**STUDY, policies=[mine("Slow")]).seconds >= 2 * 200 * 0.01
