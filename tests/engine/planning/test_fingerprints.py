"""A fingerprint changes with all that decides a result, and with nothing else."""

import hashlib
import importlib.machinery
import sys
from pathlib import Path

import pytest

from harness import tables_of, write_study
from seedsweep.core import sources
from seedsweep.core.errors import UserError
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study
from seedsweep_workloads.readers import labelled, ratings

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")

CODE = """
from pathlib import Path
import gymnasium

class Idle:
    def __init__(self, anything=None, save_to=None): pass
    def choose(self, context): return 0
    def learn(self, context, arm, reward): pass

class ByDefault(Idle):
    def __init__(self, table="data/arm.txt"): pass

class Opening(Idle):
    def __init__(self, stem="arm"):
        self.arm = int(Path(__file__).with_name("data").joinpath(stem + ".txt").read_text())

class Updating(Idle):
    def __init__(self): open("data/arm.txt", "r+").close()

class Logging(Idle):
    def __init__(self, log="log.txt"): self.log = log
    def learn(self, context, arm, reward):
        with open(self.log, "a") as file:
            file.write(".")

class World(Opening):
    def draw(self, rng): return [], [0.5, 0.2]

class Maze(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Discrete(2)
    def __init__(self, layout=None): pass
    def reset(self, seed=None, options=None): return 0, {}
    def step(self, action): return 0, 1, True, False, {}

gymnasium.register("Maze-v0", f"{__name__}:Maze")
"""


def plan_for(world="linear", policies="ucb", **rest):
    rounds = {} if world == "catalogue" or "ratings" in str(world) else {"rounds": 3}
    return make_plan(
        load_study(write_study(world=world, seeds=1, policies=policies, **rounds, **rest))
    )


def fingerprints(**study):
    return [cell.fingerprint for cell in plan_for(**study).estimates]


@pytest.fixture(autouse=True)
def files(in_an_empty_folder):
    Path("data").mkdir()
    Path("data/arm.txt").write_text("1")
    Path("reading.py").write_text(CODE)
    Path("at_import.py").write_text(f"{CODE}\nARM = open('data/arm' + '.txt').read()")
    yield
    sys.modules.pop("reading", None)  # Gymnasium imports it by itself


@pytest.mark.parametrize(
    "study",
    [
        {"policies": {"kind": "reading.py:Idle", "anything": "data/arm.txt"}},
        {"policies": {"kind": "reading.py:Idle", "anything": {"files": ["data/arm.txt"]}}},
        {"policies": {"kind": "reading.py:Idle", "anything": "data"}},
        {"policies": "reading.py:ByDefault"},
        {"policies": "reading.py:Opening"},
        {"policies": "reading.py:Updating"},
        {"policies": "at_import.py:Idle"},
        {"world": "reading.py:World"},
        {"world": {"kind": "gym", "id": "reading:Maze-v0", "options": {"layout": "data/arm.txt"}}},
    ],
)
def test_a_file_that_a_parameter_names_or_the_code_reads_counts(study, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    before = fingerprints(**study)
    Path("other.txt").write_text("nothing")
    assert fingerprints(**study) == before
    Path("data/arm.txt").write_text("2")
    assert fingerprints(**study) != before


@pytest.mark.parametrize(
    ("file", "reading"),
    [
        ("settings.py", "import runpy; runpy.run_path('settings' + '.py')"),
        ("trained.py", "import pickle; pickle.loads(b'ctrained' + b'\\nModel\\n.')"),
        ("prices.parquet", "PRICES = 'prices.parquet'"),
    ],
)
def test_code_that_is_run_or_unpickled_and_data_that_a_library_opens_count(
    file, reading, monkeypatch
):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("using.py").write_text(f"{CODE}\n{reading}")
    found = []
    for arm in "112":
        Path(file).write_text(f"class Model: arm = {arm}")
        found += fingerprints(policies="using.py:Idle")
    assert found[0] == found[1] != found[2]


def test_a_module_that_a_parameter_names_counts():
    found = []
    for rate in "12":
        Path("rates.py").write_text(f"decay = {rate}")
        found += fingerprints(policies={"kind": "reading.py:Idle", "anything": "rates:decay"})
    assert found[0] != found[1]


def test_a_script_that_a_parameter_happens_to_name_is_not_run():
    Path("train.py").write_text("open('ran.txt', 'w')")
    tables_of(plan_for(policies={"kind": "reading.py:Idle", "anything": "train"}))
    assert not Path("ran.txt").exists()


def test_a_named_file_that_is_written_late_fails_no_replica():
    Path("saved.txt").write_text("an earlier run's")
    plan = plan_for(policies={"kind": "reading.py:Idle", "anything": "saved.txt"})
    Path("saved.txt").write_text("this run's")
    assert len(tables_of(plan)["replicas"]) == 1


def test_a_file_that_is_named_for_saving_does_not_count():
    policy = {"kind": "reading.py:Idle", "save_to": "saved.txt"}
    before = fingerprints(policies=policy)
    Path("saved.txt").write_text("a model")
    assert fingerprints(policies=policy) == before


def test_a_file_that_the_code_writes_does_not_count():
    tables_of(plan := plan_for(policies="reading.py:Logging"))
    assert fingerprints(policies="reading.py:Logging") == [c.fingerprint for c in plan.estimates]


def test_a_file_that_is_edited_during_the_run_is_not_stored_under_its_old_hash():
    plan = plan_for(policies="reading.py:Opening")
    Path("data/arm.txt").write_text("2")
    with pytest.raises(RuntimeError, match=r"arm\.txt has changed since the run began"):
        tables_of(plan)


def test_classes_of_one_name_in_one_package_are_told_apart():
    Path("pkg").mkdir()
    Path("pkg/__init__.py").write_text("from . import a, b")
    for name in "ab":
        Path(f"pkg/{name}.py").write_text(
            CODE.partition("class ByDefault")[0].replace("return 0", f"return {ord(name) % 2}")
        )
    first, second = fingerprints(
        policies=[{"kind": f"pkg.{name}:Idle", "name": name} for name in "ab"]
    )
    assert first != second


def test_a_rebuilt_extension_counts(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("wrapper.py").write_text("def choose():\n    import fast")
    found = []
    for build in (b"first", b"second"):
        Path(f"fast{importlib.machinery.EXTENSION_SUFFIXES[0]}").write_bytes(build)
        importlib.invalidate_caches()
        found.append((read := sources.Sources()).facts("wrapper")["the code of fast"])
        assert list(read.users_own()) == ["wrapper"]
    assert found[0] != found[1]


@pytest.mark.parametrize(
    "builds", [[("1.0+3.gabc", ""), ("1.0+9.gdef", "")], [("1.0", "abc"), ("1.0", "def")]]
)
def test_two_builds_of_one_release_are_told_apart(monkeypatch, builds):
    monkeypatch.syspath_prepend(Path.cwd())
    (record := Path("mylib-1.0.dist-info")).mkdir()
    Path("mylib.py").touch()
    found = set()
    for version, digest in builds:
        (record / "METADATA").write_text(f"Name: mylib\nVersion: {version}")
        if digest:
            (record / "direct_url.json").write_text("{}")
            (record / "RECORD").write_text(f"mylib.py,sha256={digest},1")
        found.add(sources._version.__wrapped__("mylib"))
    assert len(found) == 2


@pytest.mark.parametrize(
    ("world", "reader", "policy"),
    [
        ({"kind": "table", "label": "item"}, (labelled, "read_raw_table"), "ucb"),
        (
            {"kind": "logged", "action": "item", "reward": "rating", "user": False},
            (labelled, "read_raw_table"),
            "ucb",
        ),
        ({"kind": "ratings"}, (ratings, "read_raw_table"), "popular"),
    ],
)
def test_a_file_that_is_replaced_while_it_is_read_is_read_again(monkeypatch, world, reader, policy):
    def rows(count):
        return "user,item,rating\n" + "".join(f"{n // 2},{n % 2},5\n" for n in range(count))

    def replacing(*arguments):
        sheet = read(*arguments)
        if coming:
            Path("data.csv").write_text(rows(coming.pop()))
        return sheet

    read, coming = getattr(*reader), [600]
    Path("data.csv").write_text(rows(400))
    monkeypatch.setattr(*reader, replacing)
    study = load_study(write_study(world=world | {"path": "data.csv"}, seeds=1, policies=policy))
    (experiment,) = make_plan(study).experiments.values()
    assert "600 rows" in experiment.about.notes[0]
    assert [*experiment.about.inputs.values()] == [hashlib.sha256(rows(600).encode()).hexdigest()]
    coming += range(402, 420, 2)
    with pytest.raises(UserError, match=r"data\.csv keeps changing"):
        make_plan(study)
