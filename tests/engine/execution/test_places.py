"""Where runs really happen: in containers, on read-only disks, and in notebooks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import (
    ROOT,
    environment_for,
    plan_of,
    read_table,
    started,
    with_own_mounts,
    write_study,
)
from nodes import Cluster
from seedsweep.core.errors import UserError
from seedsweep.execution import memory

STUDY = {"world": "linear", "rounds": 20, "seeds": 4, "policies": ["ucb"]}


@pytest.mark.parametrize("file", ["memory.max", "memory/memory.limit_in_bytes"])
def test_workers_are_fitted_to_a_containers_memory(file, monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("2000000000\n")
    plan = plan_of(**STUDY)
    assert memory.workers_that_fit(plan, None, 100) == 3
    with pytest.raises(UserError, match=r"container has 2\.0 GB\. Use --workers 3"):
        memory.workers_that_fit(plan, 8, 100)
    (tmp_path / file).write_text("max\n")
    assert memory.usable_memory() == os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def test_a_read_only_installation_and_home_are_enough(tmp_path):
    shutil.copytree(ROOT / "workloads", "fixed/code", ignore=shutil.ignore_patterns("__pycache__"))
    prefix = with_own_mounts("mount --bind fixed fixed && mount -o remount,ro,bind fixed")
    env = environment_for(tmp_path / "fixed/code", HOME=str(tmp_path / "fixed"))
    env = {
        key: value for key, value in env.items() if not key.startswith(("XDG_", "NUMBA_", "MPL"))
    }
    with started("run", write_study(**STUDY), "--workers", 1, env=env, prefix=prefix) as driver:
        _, errors = driver.communicate(timeout=240)
    assert driver.returncode == 0, errors
    assert "matplotlib" not in errors.lower()


def test_one_process_runs_locally_then_on_a_cluster_that_lacks_its_files_then_locally(tmp_path):
    Path("private/mine").mkdir(parents=True)
    Path("private/mine/arm.txt").write_text("2")
    Path("private/mine/__init__.py").write_text(
        "import ctypes, os\n"
        "from importlib.resources import files\n"
        "class P:\n"
        "    def __init__(self, holds=0): self.holds = holds\n"
        "    def choose(self, x): return int((files('mine') / 'arm.txt').read_text())\n"
        "    def learn(self, x, a, r):\n"
        "        if 'RAY_RAYLET_PID' in os.environ: ctypes.PyDLL(None).sleep(self.holds)\n"
    )
    study = STUDY | {"rounds": 1, "seeds": 1, "log": "steps"}
    with Cluster() as cluster:
        cluster.add_node(1, with_own_mounts(f"mount -t tmpfs none '{tmp_path}/private'"))
        script = f"""
import sys, seedsweep
sys.path.append("private")
def study(holds): return {study} | dict(policies=[dict(kind="mine:P", holds=holds)])
seedsweep.run(study(0), "before")
seedsweep.run(study(12), "there", address="{cluster.address}", wait=8)
seedsweep.run(study(0), "after")
"""
        env = os.environ | cluster.settings
        result = subprocess.run(
            [sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=240
        )
    assert result.returncode == 0, result.stderr
    assert "lost" not in result.stderr  # though its worker held the lock for longer than `wait`
    assert [read_table(out, "steps")["arm"][0] for out in ("before", "there", "after")] == ["2"] * 3
