import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from harness import ROOT
from playing import play, random_problem
from seedsweep_workloads.numerics.compiling import compilable, compiled
from seedsweep_workloads.online.policies import random
from seedsweep_workloads.online.protocol import Agent

PLUG_IN = """
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.protocol import Agent
from seedsweep_workloads.online.policies import random
from helper import favourite

@compilable
def choose(state, x, rng):
    return favourite(), 1.0

class Policy(random.Random):
    def start(self, problem, seed):
        return Agent(random.State(3), choose, random.learn)
"""
HELPER = """
from seedsweep_workloads.numerics.compiling import compilable

@compilable
def favourite():
    return {arm}
"""
PLAY = """
import numpy as np
from playing import play

print(play(Policy(), np.ones((1, 3)), np.ones((1, 3))).arms.item())
"""


def in_a_new_process(imports, **variables):
    env = os.environ | {"NUMBA_CACHE_DIR": "cache", "NUMBA_DEBUG_CACHE": "1"} | variables
    env["PYTHONPATH"] = str(ROOT / "tests")
    command = [sys.executable, "-B", "-c", imports + PLAY]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def test_a_built_in_loop_is_loaded_from_disk_and_each_type_of_processor_has_its_own_files():
    imports = "from seedsweep_workloads.online.policies.random import Random as Policy"
    assert "data saved" in in_a_new_process(imports)
    assert "data saved" not in in_a_new_process(imports)
    before = set(Path("cache").rglob("*.nbi"))
    in_a_new_process(imports, NUMBA_CPU_NAME="generic")
    assert len(set(Path("cache").rglob("*.nbi")) - before) == len(before) > 0


def test_a_plug_in_runs_its_helper_as_that_now_is():
    Path("mine.py").write_text(PLUG_IN)
    for arm in "12":
        Path("helper.py").write_text(HELPER.format(arm=arm))
        assert in_a_new_process("from mine import Policy").split()[-1] == arm


@compilable
def scribble(state, feedback):
    feedback.observation.context[0] = 0.0


def test_a_policy_cannot_write_to_the_contexts_that_others_share():
    class Scribbler(random.Random):
        def start(self, problem, seed):
            return Agent(random.State(2), random.choose, scribble)

    contexts, rewards = random_problem(0, 5, 2, 2)
    with pytest.raises(TypeError, match=r"(?s)can't be compiled.*readonly.*context\[0\] = 0"):
        play(Scribbler(), contexts, rewards)
    assert np.all(contexts[:, 0] == 1)


def test_code_that_was_edited_after_its_import_is_not_cached_as_the_new_code():
    shutil.copytree(ROOT / "workloads", "copy", ignore=shutil.ignore_patterns("__pycache__"))
    imports = "import sys; sys.path.insert(0, 'copy')\n"
    imports += "from seedsweep_workloads.online.policies.random import Random as Policy, __file__\n"
    edit = "text = open(__file__).read().replace('return arm,', 'return 2,')\n"
    edit += "open(__file__, 'w').write(text)\n"
    before = in_a_new_process(imports + edit).split()[-1]
    assert (before, in_a_new_process(imports).split()[-1]) == ("1", "2")


class Pair(NamedTuple):
    first: float
    second: np.ndarray


def test_no_call_is_bent_to_the_types_of_an_earlier_one():
    double, total = compiled(lambda x: 2 * x), compiled(lambda pair: pair.first + pair.second[0])
    assert [double(1), double(0.75), double(2)] == [2, 1.5, 4]
    assert [total(Pair(first, np.ones(1))) for first in (1, 0.5, 2)] == [2, 1.5, 3]
