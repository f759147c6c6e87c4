from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from harness import environment_for, fill, plan_of, seedsweep, simulate, write_study
from seedsweep.cli.replay import replay_replica
from seedsweep.core.errors import UserError
from seedsweep.planning.plan import make_plan
from seedsweep.storage.folder import Folder
from seedsweep.studies.study import load_study

STUDY = {
    "world": {"kind": "routes", "grid": {"feedback": ["click", "score"]}},
    "rounds": 300,
    "seeds": 3,
    "features": ["raw", "polynomial"],
    "policies": [{"kind": "linucb", "name": "../a", "grid": {"alpha": [0.1, 2]}}, "dqn"],
}
RANKING = {"world": {"kind": "catalogue", "users": 50, "items": 40, "ratings": 9}, "seeds": 3}


def replayed(seed=1, out=None, **labels):
    labels = dict.fromkeys(["policy", "features", "world"]) | labels
    return "\n".join(replay_replica(Folder("out"), labels, seed, out))


@pytest.mark.parametrize(
    ("study", "labels"),
    [
        (STUDY, {"world": "routes(feedback=score)", "features": "polynomial", "policy": "dqn"}),
        (STUDY, {"world": "routes(feedback=click)", "features": "raw", "policy": "../a(alpha=2)"}),
        ({"world": "engagement", "rounds": 99, "seeds": 2, "policies": "ucb"}, {}),
        (RANKING | {"policies": "ease"}, {}),
    ],
)
def test_a_replay_gives_the_stored_result_and_the_steps_that_were_not_logged(study, labels):
    fill("out", plan_of(**study))
    assert "the stored result, to the bit" in replayed(**labels)
    (file,) = Path().glob("replay-*-seed-1.parquet")
    steps = simulate(**study | {"log": "steps"})["steps"].filter(seed=1, **labels)
    assert_frame_equal(pl.read_parquet(file), steps, check_exact=True)


def test_a_replay_says_what_has_changed_and_overwrites_nothing(tmp_path):
    data = tmp_path / "t.csv"
    data.write_text("x,y\n1,a\n2,b\n3,a\n")
    fill(
        "out",
        plan_of(world={"kind": "table", "path": data, "label": "y"}, policies=["ucb", "random"]),
    )
    with pytest.raises(UserError, match="choose one with --policy: ucb, random"):
        replayed()
    with pytest.raises(UserError, match="Did you mean 'ucb'"):
        replayed(policy="ubc")
    assert "no result to compare" in replayed(seed=99, policy="ucb", out=Path("a.parquet"))
    with pytest.raises(UserError, match="already exists"):
        replayed(policy="ucb", out=Path("a.parquet"))
    data.write_text("x,y\n1,a\n2,b\n3,c\n4,d\n5,e\n")
    said = replayed(policy="ucb")
    assert f"Since the run, the file {data} has changed." in said
    assert "differs from the stored result" in said


def test_a_failure_is_replayed_without_ray_up_to_its_round():
    faulty = {"kind": "faulty", "bad_seeds": [4]}
    write_study(world="linear", rounds=9, seeds=1, policies=[faulty])
    assert seedsweep("run", "study.yaml", "--out", "out").returncode == 0
    result = seedsweep(
        "replay", "out", "--seed", 4, env=environment_for(PYTHONPROFILEIMPORTTIME="1")
    )
    assert result.returncode == 1
    assert 'raise ZeroDivisionError("as requested")' in result.stderr
    assert " ray\n" not in result.stderr
    assert pl.read_parquet("replay-faulty-seed-4.parquet")["round"].to_list() == [1, 2]


def test_a_study_is_replayed_after_its_folder_has_moved():
    Path("old").mkdir()
    Path("old/t.csv").write_text("x,y\n1,a\n2,b\n3,a\n")
    Path("old/mine.py").write_text(
        "class A:\n choose = lambda s, x: 0\n learn = lambda s, x, a, r: 0"
    )
    world = {"kind": "table", "path": "t.csv", "label": "y"}
    study = write_study("old/study.yaml", world=world, seeds=1, policies="mine.py:A")
    fill("old/outputs/study", make_plan(load_study(study)))
    Path("old").rename("new")
    assert "to the bit" in seedsweep("replay", "new/outputs/study", "--seed", 0).stdout


def test_a_replay_stops_at_a_breakpoint_once_and_shows_a_policys_own_error():
    Path("mine.py").write_text(
        "import os\n"
        "class A:\n"
        "    def learn(self, x, a, r): pass\n"
        "    def choose(self, x):\n"
        "        if 'DEBUG' in os.environ:\n"
        "            breakpoint()\n"
        "            open('model.bin')\n"
        "        return 0\n"
    )
    study = write_study(world="linear", rounds=3, seeds=1, policies="mine.py:A")
    fill("out", make_plan(load_study(study)))
    env = environment_for(DEBUG="1")
    result = seedsweep("replay", "out", "--seed", 0, env=env, input="p len(x) + 100\nc\n")
    assert (result.stdout.count("(Pdb)"), "116" in result.stdout) == (2, True)
    assert "line 7, in choose" in result.stderr
