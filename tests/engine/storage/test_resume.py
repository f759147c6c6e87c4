"""Resuming and extending, on real files but with no Ray."""

import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from harness import assert_holds, fill, plan_of, read_table, tables_of
from seedsweep.analysis.reading import read_replicas
from seedsweep.presentation.plan_summary import summarise_resume
from seedsweep.storage.folder import Folder
from seedsweep.storage.location import Location
from seedsweep.storage.resume import ResumePlan
from seedsweep.studies.shipped import shipped_files

STUDY = {"world": "linear", "rounds": 9, "seeds": 4, "policies": ["random", "ucb"], "log": "steps"}


def random_study(rng):
    ucb = {"kind": "ucb", "grid": {"c": rng.choice([0.1, 1, 2], 2, replace=False).tolist()}}
    policies = [
        "random",
        "ucb",
        {"kind": "ucb", "name": "twin"},
        {"kind": "linucb", "name": "x"},
        ucb,
    ]
    return {
        "world": {"kind": "linear", "dim": 3, "name": str(rng.choice(["a", "b"]))},
        "rounds": int(rng.choice([5, 5, 5, 6])),
        "seeds": int(rng.integers(1, 9)),
        "features": rng.choice(["raw", "polynomial"], rng.integers(1, 3), replace=False).tolist(),
        "policies": [policies[i] for i in rng.permutation(5)[: rng.integers(1, 6)]],
        "log": str(rng.choice(["curves", "steps"])),
    }


def said(**study):
    plan, folder = plan_of(**study), Folder("out")
    return "\n".join(summarise_resume(ResumePlan(folder.store, plan), plan, folder.read_manifest()))


@pytest.mark.parametrize("seed", range(6))
def test_after_any_edits_the_folder_is_the_study_and_nothing_was_run_twice(seed):
    rng, known = np.random.default_rng(seed), set()
    for _ in range(8):
        study = random_study(rng)
        plan = plan_of(**study)

        def identity(cell, seed, log, rounds=study["rounds"]):
            return repr(cell.parameters), cell.features, rounds, seed, log

        ran = fill("out", plan)
        assert_holds("out", tables_of(plan))
        every = itertools.product(plan.estimates, plan.seeds)
        assert set(ran) == {each for each in every if identity(*each, study["log"]) not in known}
        known |= {identity(*each, log) for each in ran for log in ("curves", study["log"])}


@pytest.mark.parametrize("moves", range(9))
def test_a_crash_while_results_are_being_moved_loses_nothing(moves, monkeypatch):
    first, second = plan_of(**STUDY), plan_of(**STUDY | {"policies": ["ucb", "linucb"]})
    fill("out", first)
    count = itertools.count()

    def crashing(method):
        def call(self, other):
            if next(count) == moves:
                if isinstance(other, Location):  # as on S3: copied, but not yet deleted
                    other.local.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(self.local, other.local)
                raise KeyboardInterrupt
            method(self, other)

        return call

    monkeypatch.setattr(Location, "move", crashing(Location.move))
    monkeypatch.setattr(Location, "publish", crashing(Location.publish))
    with pytest.raises(KeyboardInterrupt):
        fill("out", second)
    assert {cell.policy for cell, _ in fill("out", second)} == {"linucb"}
    assert_holds("out", tables_of(second))
    assert fill("out", first) == []
    assert_holds("out", tables_of(first))


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[data.index(b"linear")] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("table", "harm"),
    [
        *itertools.product(
            ["replicas", "curves", "steps"], [lambda f: os.truncate(f, 99), Path.unlink]
        ),
        ("replicas", lambda file: os.truncate(file, 0)),
        ("replicas", flip_a_bit),
    ],
)
def test_a_damaged_shard_alone_is_run_again(table, harm):
    fill("out", plan_of(**STUDY | {"seeds": 2}))
    (file,) = Path("out", table).iterdir()
    fill("out", plan := plan_of(**STUDY))
    harm(file)
    assert sorted(seed for _, seed in fill("out", plan)) == [0, 0, 1, 1]
    assert_holds("out", tables_of(plan))


def test_step_logs_can_be_deleted_to_save_room():
    fill("out", plan_of(**STUDY))
    shutil.rmtree("out/steps")
    assert fill("out", plan_of(**STUDY | {"log": "curves"})) == []


def test_readers_never_take_an_old_result_for_a_changed_cell():
    fill("out", plan_of(**STUDY))
    shutil.copytree("out/replicas", "old")
    fill("out", plan_of(**STUDY | {"policies": ["random", {"kind": "ucb", "c": 0}]}))
    expected = read_table("out", "replicas")
    shutil.copytree("old", "out/replicas", dirs_exist_ok=True)
    found = read_replicas(Folder("out"), Folder("out").read_manifest())
    assert found.sort("policy", "seed").equals(expected)


def test_the_run_says_what_has_changed():
    fill("out", plan_of(**STUDY | {"log": "curves"}))
    study = STUDY | {"log": "curves"}
    assert said(**study | {"seeds": 5}) == "Already done: 8 of 10 replicas."
    assert said(**study | {"policies": ["random", {"kind": "ucb", "c": 2}]}).splitlines() == [
        "Since the last run, policy.c went from 1.0 to 2.0. That affects 1 cell: ucb",
        "Earlier files that don't fit this study are kept in superseded/.",
        "Already done: 4 of 8 replicas.",
    ]
    assert "rounds went from 9 to 10. That affects 2 cells" in said(**study | {"rounds": 10})
    assert "world.dim went from 16 to 3" in said(**study | {"world": {"kind": "linear", "dim": 3}})
    assert "log went from curves to steps" in said(**STUDY)
    assert "of another kind" in said(**study | {"policies": [{"kind": "linucb", "name": "ucb"}]})


@pytest.mark.parametrize(
    ("world", "key", "text", "edit"),
    [
        ({"kind": "table", "label": "y"}, "path", "x,y\n1,a\n2,b\n", ("2,", "3,")),
        (
            {"kind": "routes"},
            "description",
            shipped_files()["worlds/routes"].read_text(),
            ("taxi", "cab"),
        ),
    ],
    ids=["data", "description"],
)
def test_an_edited_file_is_named_and_its_old_results_are_kept(world, key, text, edit, tmp_path):
    file = tmp_path / "input.txt"
    study = STUDY | {"world": world | {key: file}}
    file.write_text(text)
    fill("out", plan_of(**study))
    file.write_text(text.replace(*edit))
    assert f"the file {file} has changed" in said(**study)
    assert len(fill("out", plan_of(**study))) == 8
    assert len(list(Path("out/superseded").glob("manifest-*.json"))) == 1
    file.write_text(text)
    assert fill("out", plan_of(**study)) == []
