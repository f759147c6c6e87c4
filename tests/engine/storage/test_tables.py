"""A workload's tables of any name are kept like the usual ones, and a user's files left alone."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import seedsweep
from harness import fill, plan_of, read_table, run_here
from seedsweep.cli.status import report_status
from seedsweep.storage.folder import Folder

WORKLOAD = """
import numpy as np, pyarrow as pa
from seedsweep.interface import About, Estimate, Experiment, Metric, Policy, Rows, Workload, World

class Counting(Experiment):
    features, about, facts, memory_advice = ["raw"], About(), {}, ""
    def __init__(self, world): self.world = world
    def estimate(self, cell): return Estimate(1e-3, 0, 0)
    def run(self, cells, seeds):
        seeds = np.array(seeds)
        for cell in cells:
            values = pa.record_batch({self.world.column: seeds * float(cell.parameters.factor)})
            yield Rows(self.world.table, cell, seeds, values)
            yield Rows("empty", cell, seeds[:0], values[:0])
            yield Rows("replicas", cell, seeds, values.rename_columns(["score"]))

class Counts(Workload):
    policy_group = "seedsweep.counters"
    @property
    def metrics(self): return [Metric("score", "higher", "the seed times the factor")]
    @property
    def curves(self): return []
    def prepare(self, world): return Counting(world)

class Numbers(World):
    workload = Counts
    table: str = "visits"
    column: str = "value"

class Times(Policy):
    factor: int
"""


@pytest.fixture(autouse=True)
def workload(in_an_empty_folder):
    Path("counts.py").write_text(WORKLOAD)


def study(seeds=3, world=(), **factors):
    code = Path("counts.py").absolute()
    policies = [{"kind": f"{code}:Times", "name": n, "factor": f} for n, f in factors.items()]
    return {
        "world": {"kind": f"{code}:Numbers", **dict(world)},
        "seeds": seeds,
        "policies": policies,
    }


def run(**options):
    """Returns how many replicas were run, and checks that the table holds just the study's rows."""
    values = study(**options)
    ran = run_here(**values)
    expected = [
        ("Numbers", "raw", policy["name"], seed, seed * policy["factor"])
        for policy in values["policies"]
        for seed in range(values["seeds"])
    ]
    assert read_table("out", "visits").rows() == expected
    return len(ran)


def status():
    return "\n".join(report_status(Folder("out")))


def test_a_table_is_stored_resumed_relabelled_superseded_and_brought_back():
    assert run(a=1, b=2) == 6
    assert run(a=1, b=2) == 0
    assert run(seeds=4, a=1, b=2) == 2
    assert run(seeds=2, a=1, renamed=2) == 0
    assert run(a=5) == 3
    assert list(Path("out/superseded/visits").iterdir())
    assert run(seeds=4, a=1, b=2) == 0
    assert read_table("out", "empty").columns == ["world", "features", "policy", "seed", "value"]
    assert not Path("out/damaged").exists()


@pytest.mark.parametrize("keeps_hidden_files", [True, False])
def test_a_flipped_bit_in_it_is_found_and_mended(keeps_hidden_files):
    run(a=1)
    if not keeps_hidden_files:  # as a copy by `cp out/*` doesn't
        for file in Path("out").glob(".*"):
            file.unlink()
    (file,) = Path("out/visits").iterdir()
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    assert f"1 file damaged or unfinished: visits/{file.name}" in status()
    assert run(a=1) == 3
    assert Path("out/damaged/visits", file.name).read_bytes() == data


def test_its_file_is_set_aside_when_no_replicas_file_tells_of_the_table():
    run(a=1)
    shutil.rmtree("out/replicas")  # as if the run had been killed just before it published one
    (file,) = Path("out/visits").iterdir()
    assert f"visits/{file.name}" in status()
    assert run(a=1) == 3
    assert Path("out/damaged/visits", file.name).exists()


def test_a_users_own_folders_and_files_are_neither_moved_nor_reported():
    run(a=1)
    shutil.copytree("out/visits", "out/backup")
    shutil.copytree("out/replicas", "out/superseded/mine")
    own = [Path("out", folder, "mine.parquet") for folder in ("", "plots", "curves", "replicas")]
    for file in own:
        file.parent.mkdir(exist_ok=True)
        pl.DataFrame({"x": [1]}).write_parquet(file)
    own += [*Path("out/backup").iterdir(), *Path("out/superseded/mine").iterdir()]
    assert status() == "study: finished\n3 of 3 replicas done (100%)"
    assert len(seedsweep.open("out").replicas()) == 3
    assert run(a=2) == 3
    assert [file for file in own if not file.exists()] == []
    assert not Path("out/damaged").exists()


@pytest.mark.parametrize(
    "name", ["superseded", "damaged", "tuning", "", "../up", "a/b", ".x", "Steps", "summary.csv"]
)
def test_a_name_that_is_unsafe_or_taken_is_refused(name):
    with pytest.raises(ValueError, match="a table can't be called"):
        fill("out", plan_of(**study(world={"table": name}, a=1)))
    assert not list(Path().rglob("*.parquet"))


def test_a_column_cannot_replace_one_that_names_the_replica():
    with pytest.raises(ValueError, match="'visits' has two columns called 'seed'"):
        fill("out", plan_of(**study(world={"column": "seed"}, a=1)))
