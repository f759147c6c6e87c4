"""Half-finished code, through the real command. Whatever it does, the rest of the study is safe."""

import json
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from harness import (
    COMMAND,
    environment_for,
    family,
    read_table,
    seedsweep,
    started,
    wait_for,
    write_study,
)
from seedsweep.cli.status import report_status
from seedsweep.planning.plan import make_plan
from seedsweep.storage.folder import Folder
from seedsweep.studies.study import load_study

CODE = """
import ctypes, os, sys, time
with open("pids", "a") as log: print(os.getpid(), file=log)

class Fine:
    def __init__(self, seed): self.rounds, self.seed = 0, seed
    def choose(self, context): return 0
    def learn(self, context, arm, reward): self.rounds += 1
class Exits(Fine):
    def choose(self, context): os._exit(0)
class Crashes(Fine):
    def choose(self, context): ctypes.string_at(0)
class Interrupts(Fine):
    def choose(self, context): raise KeyboardInterrupt
class Floods(Fine):
    def choose(self, context):
        if self.rounds < 20:
            print("x" * 2_000_000)
            os.write(2, b"y" * 2_000_000)
        with open("sizes", "a") as log: print(os.fstat(1).st_size + os.fstat(2).st_size, file=log)
        return 0
class Sleeps(Fine):
    def choose(self, context):
        open("sleeping", "w").close()
        time.sleep(1e6)
"""


def study_of(*policies, **more):
    Path("mine.py").write_text(CODE)
    kinds = ["ucb", *(f"mine.py:{name}" for name in policies)]
    return write_study(**{"world": "linear", "rounds": 20, "seeds": 1, "policies": kinds} | more)


def test_exits_crashes_and_floods_are_named_and_the_other_cells_finish():
    study = study_of("Exits", "Crashes", "Interrupts", "Floods", "Fine")
    with started("run", study, "--out", "out") as driver:
        _, errors = driver.communicate(timeout=240)
    assert driver.returncode == 1
    for name in "Exits", "Crashes":
        assert f"{name} on linear with raw features, seed 0: its worker process died" in errors
    assert "Interrupts on linear with raw features, seed 0: KeyboardInterrupt" in errors
    assert "(Segmentation fault), at " in errors
    assert "mine.py, line 12, in choose" in errors
    assert set(read_table("out", "replicas")["policy"]) == {"ucb", "Floods", "Fine"}
    assert len(errors) < 50_000
    assert set(Path("sizes").read_text().split()) == {"0"}  # no log file grew
    assert str(driver.pid) not in Path("pids").read_text().split()

    replayed = seedsweep("replay", "out", "--policy", "Exits", "--seed", 0)
    assert replayed.returncode == 1
    assert "seed 0, ended its process, with status 0" in replayed.stderr
    assert "Segmentation fault" in seedsweep("check", "mine.py:Crashes").stderr


@pytest.mark.parametrize(
    ("code", "entry", "message"),
    [
        ("import os; os.abort()", {"policies": "bad.py:A"}, "import of bad crashed .* line 1"),
        (
            "import os\nclass A:\n    def draw(self, rng): os._exit(0)",
            {"world": "bad.py:A"},
            "the world A ended its process, with status 0",
        ),
    ],
)
def test_code_that_dies_before_there_are_cells_is_one_message(code, entry, message):
    Path("bad.py").write_text(code)
    result = seedsweep("run", study_of(**entry))
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert re.search(message, result.stderr)


def test_a_trial_that_hangs_can_be_signalled_and_is_otherwise_left_out():
    with started("run", study_of("Sleeps"), "--dry-run") as driver:
        wait_for(Path("sleeping").exists)
        _, child = family(driver.pid)
        driver.terminate()
        assert driver.wait(20) == 143
        assert not child.is_running()
    result = seedsweep("run", "study.yaml", "--dry-run", "--wait", 2)
    assert "mine.py, line 25, in choose" in result.stderr
    assert "2 replicas" in result.stdout


STALLING = """
import os, numba, numpy as np
from seedsweep.interface import stream

@numba.njit
def spin(flag):
    while flag[0] < 2.0: flag[0] = np.sin(flag[0])

class Spins:
    '''Under seed 1, it holds the interpreter's lock for ever.'''
    def __init__(self, seed): self.is_bad = seed == stream(1, "own policy's seed").integers(1 << 31)
    def choose(self, context):
        if self.is_bad: spin(np.ones(1))
        return 0
    def learn(self, context, arm, reward): pass
"""


def test_a_replica_that_spins_is_named_holds_no_other_up_and_is_not_taken_for_dead():
    Path("spins.py").write_text(STALLING)
    study = write_study(world="linear", rounds=20, seeds=4, policies=["spins.py:Spins", "ucb"])
    with started("run", study, "--out", "out", "--workers", 1, "--wait", 4) as driver:
        wait_for(Path("out/manifest.json").exists)
        wait_for(lambda: "7 of 8" in "".join(report_status(Folder("out"))), pause=0.5)
        time.sleep(6)
        status = seedsweep("status", "out").stdout
        driver.send_signal(signal.SIGINT)
        _, errors = driver.communicate(timeout=60)
    assert driver.returncode == 130
    for text in status, errors:
        assert "Spins on linear with raw features, seed 1: made no progress for" in text
    assert "lost" not in errors
    assert json.loads(Path("out/manifest.json").read_text())["failures"] == []


def test_packages_find_their_files_in_workers_and_the_report_keeps_no_secret(tmp_path):
    files = {
        "vendor/lib/__init__.py": "import pkgutil\nARM = int(pkgutil.get_data('lib', 'arm.txt'))",
        "vendor/lib/arm.txt": "1",
        "mine/__init__.py": "",
        "mine/arm.txt": "2",
        "mine/p.py": """
from importlib.resources import files
import lib
class P:
    def __init__(self, token="", fails=False):
        if fails: raise ValueError(f"{token} is no good for {__file__}")
    def choose(self, x): return lib.ARM + int((files("mine") / "arm.txt").read_text())
    def learn(self, x, a, r): pass
""",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    policy = {"kind": f"{tmp_path}/mine/p.py:P", "token": "made-up-key"}
    policies = [policy, policy | {"name": "Q", "fails": True}]
    study = {"world": "linear", "rounds": 3, "seeds": 1, "policies": policies, "log": "steps"}
    script = f"import sys, seedsweep; sys.path.append('vendor'); seedsweep.run({study}, 'out')"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "1 replica failed" in result.stderr
    assert set(read_table("out", "steps")["arm"]) == {"3"}
    page = Path("out/report.html").read_text()
    assert "(hidden) is no good for p.py" in page
    assert "made-up-key" not in page
    assert str(tmp_path) not in page


def test_a_run_outlives_whoever_was_reading_its_output():
    command = [*COMMAND, "run", study_of(), "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as driver:
        driver.stdout.readline()
        driver.stdout.close()
    assert driver.returncode == 0
    assert Path("out/report.html").exists()


def test_ctrl_c_during_the_imports_has_its_usual_status():
    Path("polars.py").write_text("import os, time\nos.kill(os.getpid(), 2)\ntime.sleep(5)")
    result = seedsweep("run", "starter", env=environment_for(Path.cwd()))
    assert (result.returncode, result.stderr) == (130, "")


def test_a_policy_whose_trial_was_cut_short_is_never_reused_and_users_cells_stand_alone():
    Path("sub.py").write_text(
        "from seedsweep_workloads.online.policies.ucb import UCB\nclass Sub(UCB): pass"
    )
    study = load_study(study_of(policies=["ucb", "sub.py:Sub", "mine.py:Fine"]))
    first, again = (make_plan(replace(study, untried=frozenset(["Fine"]))) for _ in range(2))
    pairs = zip(first.estimates, again.estimates, strict=True)
    assert [a.fingerprint == b.fingerprint for a, b in pairs] == [True, True, False]
    assert [each.alone for each in first.estimates.values()] == [False, True, True]


def test_code_that_forks_changes_folder_or_has_odd_defaults_affects_no_other():
    Path("model").mkdir()
    for arm, file in enumerate(["arm.txt", "model/arm.txt"], 1):
        Path(file).write_text(str(arm))
    Path("odd.py").write_text(
        "import os, sys, threading\n"
        "if not os.fork(): sys.exit(0) if 'RAY_RAYLET_PID' not in os.environ else os._exit(0)\n"
        "class Reads:\n"
        "    def __init__(self, lock=threading.Lock()): self.arm = int(open('arm.txt').read())\n"
        "    def choose(self, x): return self.arm\n"
        "    def learn(self, x, a, r): pass\n"
        "class Moves(Reads):\n"
        "    def __init__(self):\n"
        "        os.chdir('model')\n"
        "        super().__init__()\n"
    )
    study = study_of(policies=["odd.py:Moves", "odd.py:Reads"], seeds=2, log="steps")
    result = seedsweep("run", study, "--out", "out", "--workers", 1)
    assert result.returncode == 0, result.stderr
    assert set(read_table("out", "steps")["policy", "arm"].rows()) == {
        ("Moves", "2"),
        ("Reads", "1"),
    }
    Path("arm.txt").write_text("3")
    assert "affects 1 cell: Reads" in seedsweep("run", study, "--out", "out", "--dry-run").stdout
