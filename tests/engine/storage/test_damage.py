"""Any changed bit in a result file is found, named and mended."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import seedsweep
from harness import ROOT, assert_holds, read_table, run_here
from seedsweep.cli.status import report_status
from seedsweep.core.errors import UserError
from seedsweep.storage.folder import Folder

ONLINE = {
    "world": "linear",
    "rounds": 30,
    "seeds": 3,
    "policies": ["random", "ucb"],
    "log": "steps",
}
WORLD = {"kind": "catalogue", "users": 30, "items": 20, "ratings": 8, "split": "time"}
RANKING = {"world": WORLD, "seeds": 2, "policies": ["random", "popular"]}
CONCLUSIONS = "summary.csv", "comparisons.csv"


def flip(file, share, bit):
    data = bytearray(file.read_bytes())
    data[int(share * (len(data) - 1))] ^= 1 << bit
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("study", "pattern"),
    [
        *((ONLINE, f"{table}/*") for table in ("replicas", "curves", "steps")),
        (RANKING, "groups/*"),
        (ONLINE, "manifest.json"),
    ],
)
def test_after_any_flipped_bit_the_same_command_ends_with_the_undisturbed_results(study, pattern):
    run_here(**study)
    tables = {each.parent.name: None for each in Path("out").glob("*/*.parquet")}
    tables = {table: read_table("out", table) for table in tables}
    conclusions = [Path("out", name).read_bytes() for name in CONCLUSIONS]
    rng = np.random.default_rng(0)
    for share in 0, 1, *(np.arange(28) + rng.random(28)) / 28:
        file = rng.choice(sorted(Path("out").glob(pattern)))
        flip(file, share, rng.integers(8))
        if is_table := file.suffix == ".parquet":
            name, results = f"{file.parent.name}/{file.name}", seedsweep.open("out")
            assert name in "".join(report_status(Folder("out")))
            with pytest.raises(UserError, match=f"{name} is damaged"):
                getattr(results, file.parent.name, results.summary)()
        assert bool(run_here(**study)) == is_table
        assert not is_table or Path("out/damaged", name).exists()
        assert [Path("out", each).read_bytes() for each in CONCLUSIONS] == conclusions
        assert_holds("out", tables)


def test_a_superseded_file_is_checked_before_it_comes_back():
    run_here(**ONLINE)
    steps = read_table("out", "steps")
    run_here(**ONLINE | {"rounds": 5})
    flip(next(Path("out/superseded/steps").iterdir()), 0.3, 0)
    assert run_here(**ONLINE)
    assert read_table("out", "steps").equals(steps)


@pytest.mark.parametrize("table", ["replicas", "curves"])
def test_damage_to_an_older_format_is_named_too(table):
    shutil.copytree(ROOT / "tests/stored/format-1", "out")
    flip(file := next(Path("out", table).iterdir()), 1, 0)
    with pytest.raises(UserError, match=f"{table}/{file.name}"):
        seedsweep.open("out").report()
