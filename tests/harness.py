"""Ways to run a study or a policy from a test."""

import io
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal
from rich.console import Console
from scipy.sparse import csr_array

from seedsweep import runner
from seedsweep.core.shards import Shard
from seedsweep.core.tables import Chunk
from seedsweep.execution.shard import run_shard
from seedsweep.planning.plan import make_plan
from seedsweep.planning.sharding import make_shards
from seedsweep.storage.folder import Folder
from seedsweep.storage.manifest import make_manifest
from seedsweep.storage.resume import ResumePlan
from seedsweep.studies.study import load_study
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.model import Task

ROOT = Path(__file__).parents[1]
KEYS = ["world", "features", "policy", "seed"]
POLICIES = ["random", "ucb", "linucb", "linprucb", "dqn"]
RECOMMENDERS = [
    *["random", "popular", "itemknn", "userknn", "ease"],
    *({"kind": kind, "epochs": 3} for kind in ("content", "collaborative", "hybrid")),
    {"kind": "dqn", "epochs": 3, "episodes": 10},
]
FEATURE_SETS = ["raw", "interactions", "polynomial"]
COMMAND = [sys.executable, "-m", "seedsweep"]


def write_study(path="study.yaml", **study):
    """Writes the keys as a study file, and returns its path."""
    Path(path).write_text(json.dumps(study, default=str))
    return path


def plan_of(**study):
    """Returns the plan of a study with these keys."""
    with tempfile.TemporaryDirectory() as folder:
        return make_plan(load_study(write_study(Path(folder, "study.yaml"), **study)))


def experiment_of(world, rounds=None, **study):
    plan = plan_of(world=world, rounds=rounds, policies=["random"], **study)
    (experiment,) = plan.experiments.values()
    return experiment


def ranking_of(world):
    (experiment,) = plan_of(world=world, seeds=1, policies=["random"]).experiments.values()
    return experiment


def tables_of(plan, shards=None):
    """Runs shards in this process, by default one for each world, and reads their files back."""
    frames = defaultdict(list)
    worlds = [tuple(c for c in plan.estimates if c.world == world) for world in plan.experiments]
    for shard in shards or [Shard(cells, plan.seeds) for cells in worlds]:
        files = defaultdict(io.BytesIO)
        for event in run_shard(plan.experiments[shard.cells[0].world], shard):
            if isinstance(event, Chunk):
                files[event.table].write(event.data)
        for table, file in files.items():
            frames[table].append(pl.read_parquet(file.getvalue()))
    return {
        table: pl.concat(parts).sort(KEYS, maintain_order=True) for table, parts in frames.items()
    }


def simulate(**study):
    """Runs a study in this process, and returns its tables by name."""
    return tables_of(plan_of(**study))


def fill(where, plan, command="run"):
    """What a run does to its folder, with this process as the one worker. Returns what it ran."""
    folder = Folder(where)
    with folder.leased() as writer:
        resume = ResumePlan(folder.store, plan)
        writer.begin(make_manifest(plan, command), resume.supersedes)
        resume.apply(writer.new_attempt)
        here = _Here()
        here.run(plan, resume.missing, writer.new_attempt)
    return here.ran


class _Here:
    """Stands in for Ray, and counts what it runs."""

    def __init__(self):
        self.ran = []

    def connect(self):
        pass

    def run(self, plan, missing, new_attempt, *_):
        for shard in make_shards(plan.estimates, missing, 1):
            attempt = new_attempt()
            for event in run_shard(plan.experiments[shard.cells[0].world], shard):
                if isinstance(event, Chunk):
                    attempt.append(event)
            attempt.commit()
            self.ran += itertools.product(shard.cells, shard.seeds)


def run_here(where="out", report=False, **study):
    """The real run, with this process as its one worker. Returns what it ran."""
    here = _Here()
    with (
        mock.patch.object(runner, "Dispatcher", return_value=nullcontext(here)),
        nullcontext() if report else mock.patch.object(runner.Report, "html", return_value=""),
    ):
        runner.run_plan(plan_of(**study), Folder(where), None, Console(quiet=True))
    return here.ran


def assert_holds(folder, tables):
    """Plain Polars finds exactly these rows."""
    for table in ("replicas", "curves", "steps"):
        if table in tables:
            assert_frame_equal(read_table(folder, table), tables[table], check_exact=True)
        else:
            assert not list(Path(folder, table).glob("*"))


def wait_for(condition, seconds=240, pause=0.05):
    """Returns the condition's first true value, and fails if none comes in time."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return result


@contextmanager
def started(*arguments, env=None, prefix=()):
    """The real command, left running. Whatever is left of it is killed afterwards."""
    command = [*prefix, *COMMAND, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env or environment_for(), **pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                send(family(process.pid), signal.SIGKILL)


def family(pid):
    """Returns a process and all its descendants."""
    return [parent := psutil.Process(pid), *parent.children(recursive=True)]


def send(processes, number):
    """Sends a signal to those of the processes that still exist."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def with_own_mounts(script):
    """A prefix for a command that is to see mounts of its own."""
    prefix = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*prefix, script]).returncode:
        pytest.skip("this system gives no mount namespaces")
    return [*prefix, f'{script} && exec "$@"', "sh"]


def read_table(folder, table):
    """Returns a table of an output folder as plain Polars reads it, sorted by replica."""
    return pl.read_parquet(Path(folder, table, "**/*.parquet")).sort(KEYS, maintain_order=True)


def environment_for(*plugins, **variables):
    """Returns a command's environment, with the tests' plug-in and these folders importable."""
    paths = os.pathsep.join(map(str, [ROOT / "tests" / "plugin", *plugins]))
    return os.environ | {"PYTHONPATH": paths} | variables


def seedsweep(*arguments, env=None, **options):
    """The real command. It starts Ray only through its own private local mode."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=env or environment_for(),
        **options,
    )


def replicas_of(values):
    """[worlds, policies, seeds] as rows with a `score`. A NaN is a missing seed."""
    world, policy, seed = (index.ravel() for index in np.indices(np.shape(values)))
    labels = {"world": world.astype(str), "features": "raw", "policy": policy.astype(str)}
    return pl.DataFrame(labels | {"seed": seed, "score": np.ravel(values) * 1.0}).drop_nans()


def interactions_of(ratings):
    """From a matrix of ratings, in which 0 is none and 4 or more is relevant."""
    ratings = np.asarray(ratings)
    user, item = ratings.nonzero()
    order = np.random.default_rng(0).random(len(user))
    return Interactions(ratings.shape, user, item, ratings[user, item] >= 4, order)


def small_task():
    """20 users, one of them with no rating, and 25 items with 9 terms."""
    rng = np.random.default_rng(0)
    ratings = rng.integers(2, 6, (20, 25)) * (rng.random((20, 25)) < 0.3)
    ratings[3] = 0
    texts = rng.random((25, 9), np.float32) * (rng.random((25, 9)) < 0.4)
    return Task(interactions_of(ratings), csr_array(texts), k=5, seed=0)
