import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harness import ROOT, environment_for, fill, plan_of, seedsweep, write_study
from seedsweep.core import sources
from seedsweep.core.sources import Sources

FILES = {
    "mine.py": "import os, numpy\ndef choose():\n    from tools.steps import size\n    return 1\n",
    "tools/steps.py": "from . import limits\nsize = 1\n",
    "tools/limits.py": "from .deep.rates import most\n__import__('tools.named')\n",
    "tools/deep/rates.py": "most = 1\n",  # a package in a package, and neither has an __init__.py
    "tools/unused.py": "x = 1\n",
    "tools/named.py": "x = 1\n",
}


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    Path("tools/deep").mkdir(parents=True)
    for name, text in FILES.items():
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.invalidate_caches()


@pytest.mark.usefixtures("own_code")
@pytest.mark.parametrize(
    ("name", "old", "new", "changed"),
    [
        ("mine.py", "1", "2", {"the code of mine"}),
        ("tools/deep/rates.py", "1", "2", {"the code of tools"}),
        ("tools/named.py", "1", "2", {"the code of tools"}),
        ("tools/unused.py", "1", "2", set()),
        ("mine.py", "    return 1", '    """Words."""\n\n    return (1)  # and more', set()),
    ],
)
def test_a_digest_follows_what_the_imported_code_does(name, old, new, changed):
    before = Sources().facts("mine")
    Path(name).write_text(FILES[name].replace(old, new))
    after = Sources().facts("mine")
    assert {key for key in before if before[key] != after[key]} == changed
    assert after["numpy"] == np.__version__


@pytest.mark.usefixtures("own_code")
def test_a_worker_runs_the_text_that_was_fingerprinted_whatever_becomes_of_the_files():
    found = Sources()
    found.facts("mine")
    Path("mine.py").write_text("raise SystemExit('edited')")
    Path("tools").rename("gone")
    modules = {name: tuple(source) for name, source in found.users_own().items()}
    code = f"""
from seedsweep.execution.code_bundle import CodeBundle
CodeBundle({modules}, {{}}, []).install()
import mine
print(mine.choose())
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout == b"1\n"


def test_only_the_cells_that_rest_on_a_library_follow_its_version(monkeypatch):
    def fingerprints():
        plan = plan_of(world={"kind": "catalogue", "users": 50}, policies=["popular", "hybrid"])
        return [cell.fingerprint for cell in plan.estimates]

    before, version = fingerprints(), sources._version
    monkeypatch.setattr(sources, "_version", lambda name: version(name) + "1" * (name == "torch"))
    assert [old == new for old, new in zip(before, fingerprints(), strict=True)] == [True, False]


def test_no_cell_rests_on_what_only_runs_or_shows_it():
    plan = plan_of(world="routes", rounds=5, policies=["linucb"])
    assert {"numpy", "numba", "scikit-fuzzy"} <= set(plan.sources.libraries)
    assert not {"pyarrow", "ray", "polars", "matplotlib", "rich", "torch"} & set(
        plan.sources.libraries
    )


def test_a_seedsweep_that_computes_other_numbers_keeps_only_the_cells_that_it_leaves_alone(
    tmp_path,
):
    study = {"world": "linear", "rounds": 5, "seeds": 2, "policies": ["ucb", "linucb"]}
    fill("out", plan_of(**study))
    subprocess.run(["cp", "-r", ROOT / "workloads", "newer"], check=True)
    ucb = Path("newer/seedsweep_workloads/online/policies/ucb.py")
    ucb.write_text(ucb.read_text().replace("math.log", "math.log2"))
    env = environment_for(tmp_path / "newer")
    said = seedsweep("run", write_study(**study), "--out", "out", "--dry-run", env=env).stdout
    assert "the code of seedsweep has changed. That affects 1 cell: ucb\n" in said
    assert "Already done: 2 of 4" in said


@pytest.mark.usefixtures("own_code")
@pytest.mark.parametrize(
    "line",
    [
        "raise ValueError('the user is WORD')",
        "print('Prefer the WORD option', file=prompt)",
        "def prompt():\n 'Choose the WORD arm.'\n return prompt.__doc__",
    ],
)
def test_a_users_text_counts_wherever_their_code_could_read_it(line):
    def facts(word):
        Path("mine.py").write_text(line.replace("WORD", word))
        return Sources().facts("mine")

    assert facts("one") != facts("another")


@pytest.fixture
def fingerprints_after(monkeypatch):
    """Of a built-in policy and of a user's, with one of seedsweep's files edited as it is read."""
    Path("log.csv").write_text(
        "x,a,r\n" + "".join(f"{n % 7},{n % 2},{n % 3}\n" for n in range(400))
    )
    Path("own.py").write_text("class Own:\n choose = lambda s, x: 0\n learn = lambda *_: None\n")
    world = {"kind": "logged", "path": Path("log.csv").absolute(), "action": "a", "reward": "r"}
    read = Path.read_bytes

    def fingerprints(file="", old="", new=""):
        def edited(path):
            text = read(path)
            if not (file and path.match(file)):
                return text
            assert old.encode() in text
            return text.replace(old.encode(), new.encode())

        monkeypatch.setattr(Path, "read_bytes", edited)
        plan = plan_of(world=world, policies=["ucb", f"{Path('own.py').absolute()}:Own"])
        assert "pyarrow" in plan.sources.libraries  # which has parsed the log
        return [cell.fingerprint for cell in plan.estimates]

    return fingerprints


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("core/documents.py", "not valid YAML", "bad YAML", [False, False]),
        ("core/documents.py", "MAX_BYTES = 1", "MAX_BYTES = 2", [False, False]),
        ("online/loop.py", "an arm that doesn't exist", "no real arm", [False, False]),
        ("logged/world.py", "Leave it out.", "Drop {name}.", [False, False]),
        ("policies/ucb.py", "The weight of the exploration bonus.", "Bonus", [False, False]),
        ("logged/soundness.py", "_PURE = 0.999", "_PURE = 0.99", [False, False]),
        ("policies/ucb.py", "math.log", "math.log2", [True, False]),
        ("adapters/policy.py", "own policy's seed", "a seed for the policy", [False, True]),
        ("readers/log.py", "user customer visitor", "user customer", [True, True]),
        ("online/loop.py", "terminal or truncated", "terminal", [True, True]),
        ("isolation/hashing.py", '"0"', '"1"', [True, True]),
        ("core/streams.py", "PCG64DXSM", "PCG64", [True, True]),
    ],
)
def test_only_code_that_computes_numbers_counts(fingerprints_after, file, old, new, changed):
    before, after = fingerprints_after(), fingerprints_after(file, old, new)
    assert [a != b for a, b in zip(before, after, strict=True)] == changed
