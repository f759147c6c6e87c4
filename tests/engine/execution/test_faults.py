"""Whatever befalls a run on real Ray, it ends with an undisturbed run's summary and rows."""

import os
import shutil
import signal
import socket
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from harness import (
    ROOT,
    assert_holds,
    environment_for,
    family,
    read_table,
    seedsweep,
    send,
    started,
    wait_for,
    with_own_mounts,
    write_study,
)
from nodes import Cluster
from seedsweep.cli.status import report_status
from seedsweep.storage.folder import Folder

SEEDS = 60


def write_sweep(folder, gates):
    """`first` runs first, and pauses once. `last` holds the run open until its gate opens."""
    rows = np.random.default_rng(0).normal(size=(3000, 6))
    Path(folder).mkdir(exist_ok=True)
    lines = [",".join(map(str, [*row, "pqr"[row[:3].argmax()]])) for row in rows]
    Path(folder, "data.csv").write_text("\n".join(["a,b,c,d,e,f,y", *lines]))
    pause = {"kind": "faulty", "fault": "pause", "bad_seeds": [0]}
    first = {"name": "first", "once": gates / "pid", "gate": gates / "first", "seconds": 1e-4}
    return write_study(
        Path(folder, "study.yaml"),
        world={"kind": "table", "path": "data.csv", "label": "y"},
        seeds=SEEDS,
        features=["polynomial"],
        policies=[
            "ucb",
            "linprucb",
            pause | first,
            pause | {"name": "last", "gate": gates / "last"},
        ],
        log="steps",
    )


def open_gates(gates, *names):
    for name in names or ("first", "last"):
        (gates / name).touch()


def paused_worker(gates):
    return psutil.Process(
        int(wait_for(lambda: (gates / "pid").exists() and (gates / "pid").read_text()))
    )


def shards(folder="out"):
    return len(list(Path(folder, "replicas").glob("*.parquet")))


@pytest.fixture(scope="module")
def assert_undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    open_gates(folder)
    result = seedsweep("run", write_sweep(folder, folder), "--out", folder / "out", "--workers", 2)
    assert result.returncode == 0, result.stderr
    tables = {name: read_table(folder / "out", name) for name in ("replicas", "curves", "steps")}
    assert len(tables["steps"]) == 4 * SEEDS * 3000

    def check(out):
        assert Path(out, "summary.csv").read_bytes() == (folder / "out/summary.csv").read_bytes()
        assert (
            Path(out, "comparisons.csv").read_text() == (folder / "out/comparisons.csv").read_text()
        )
        assert_holds(out, tables)

    return check


@pytest.fixture(scope="module")
def head():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(head):
    yield head
    head.remove_nodes()


def test_the_driver_is_killed_at_random_moments_and_then_a_file_is_cut_short(
    tmp_path, assert_undisturbed
):
    open_gates(tmp_path, "first")
    run, rng = (
        ["run", write_sweep(".", tmp_path), "--out", "out", "--workers", 2],
        np.random.default_rng(0),
    )
    for more in (0, 1, 2, 2):
        wanted = shards() + more
        with started(*run) as driver:
            wait_for(lambda: Path("out/manifest.json").exists() and shards() >= wanted)  # noqa: B023
            time.sleep(rng.uniform(0, 0.2))
            others = family(driver.pid)[1:]
            driver.kill()
        wait_for(lambda: all(map(has_ended, others)))  # noqa: B023
        assert shards() >= wanted
        assert not Path("out/summary.csv").exists()
    for table in ("replicas", "steps"):
        file = rng.choice(sorted(Path("out", table).iterdir()))
        os.truncate(file, file.stat().st_size // 2)
    open_gates(tmp_path)
    result = seedsweep(*run)
    assert "aside in damaged/" in result.stderr
    assert "Already done" in result.stderr
    assert_undisturbed("out")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_an_actor_is_killed_while_others_look_on(tmp_path, assert_undisturbed):
    run = ["run", write_sweep(".", tmp_path), "--out", "out", "--workers", 2]
    with started(*run) as driver:
        actor = paused_worker(tmp_path)
        wait_for(shards)
        assert f"in use by another run (process {driver.pid} on" in seedsweep(*run).stderr
        assert seedsweep("status", "out").stdout.startswith(f"study: running (process {driver.pid}")
        assert "PARTIAL RESULTS" in seedsweep("table", "out").stdout
        actor.kill()
        open_gates(tmp_path, "last")
        assert "1 worker lost" in driver.communicate(timeout=240)[1]
    assert_undisturbed("out")


def test_the_only_worker_freezes(tmp_path, assert_undisturbed):
    open_gates(tmp_path, "last")
    with started(
        "run", write_sweep(".", tmp_path), "--out", "out", "--workers", 1, "--wait", 5
    ) as driver:
        paused_worker(tmp_path).suspend()
        assert "1 worker lost" in driver.communicate(timeout=240)[1]
    assert_undisturbed("out")


def test_the_disk_fills_up(tmp_path, assert_undisturbed):
    Path("disk").mkdir()
    run = ["run", write_sweep(".", tmp_path), "--workers", 2, "--out"]
    # The disk goes with its namespace, so what the run leaves there is copied out.
    keep = ["sh", "-c", '"$@"; code=$?; cp -a disk/out out; exit $code', "sh"]
    prefix = [*with_own_mounts("mount -t tmpfs -o size=8m none disk"), *keep]
    with started(*run, "disk/out", prefix=prefix) as driver:
        disk = Path(f"/proc/{driver.pid}/cwd/disk")
        wait_for(lambda: shards(disk / "out"))
        with pytest.raises(OSError, match="No space"):
            (disk / "ballast").write_bytes(bytes(8 << 20))
        open_gates(tmp_path)
        errors = driver.communicate(timeout=240)[1]
    assert driver.returncode == 1
    assert "No space left on device. Finished replicas are kept" in errors
    assert "Traceback" not in errors
    assert "Already done" in seedsweep(*run, "out").stderr
    assert_undisturbed("out")


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_node_fails_and_one_that_joins_later_and_cannot_see_the_drivers_files_takes_over(
    fault, cluster, bucket, tmp_path, assert_undisturbed
):
    study, out = write_sweep("private", tmp_path), "s3://results/out"
    shutil.copytree(ROOT / "tests/plugin", "private/code")
    env = os.environ | cluster.settings | {"PYTHONPATH": str(tmp_path / "private/code")}
    blind = with_own_mounts(f"mount -t tmpfs none '{tmp_path}/private'")
    doomed = cluster.add_node(1, blind)
    with started(
        "run", study, "--out", out, "--address", cluster.address, "--wait", 15, env=env
    ) as driver:
        paused, processes = paused_worker(tmp_path), doomed.family()
        assert paused in processes
        late = cluster.add_node(2, blind)
        assert not list(Path(f"/proc/{late.pid}/root{tmp_path}/private").iterdir())
        send(processes, fault)
        wait_for(lambda: " first on " not in "".join(report_status(Folder(out))), pause=2)

        open_gates(tmp_path, "first")
        send(processes, signal.SIGCONT)
        time.sleep(2)  # for a worker that wakes to finish what has been done again without it
        open_gates(tmp_path, "last")
        errors = driver.communicate(timeout=240)[1]
    assert driver.returncode == 0, errors
    assert "1 worker lost" in errors
    assert_undisturbed(bucket("out"))


def refusal(address, settings, wait=60):
    study = write_study(world="linear", rounds=5, policies="ucb")
    result = seedsweep(
        "run", study, "--address", address, "--wait", wait, env=environment_for(**settings)
    )
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


def test_a_cluster_that_cannot_be_used_says_why(tmp_path):
    with Cluster() as cluster, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere, settings = f"127.0.0.1:{closed.getsockname()[1]}", cluster.settings
        assert f"no Ray cluster took this run at {nowhere}" in refusal(nowhere, settings, 3)
        assert "ray job submit" in refusal(f"ray://{nowhere}", settings)
        assert "token" in refusal(cluster.address, settings | {"RAY_AUTH_TOKEN": "0" * 64})
        Path("impatient").mkdir()  # or else it would wait ten times as long, for an autoscaler
        Path("impatient/sitecustomize.py").write_text(
            "from seedsweep.execution.nodes import Nodes; Nodes.are_awaited = lambda *_: False"
        )
        impatient = settings | {"PYTHONPATH": str(tmp_path / "impatient")}
        assert "no node with a CPU" in refusal(cluster.address, impatient, 12)

        Path("sitecustomize.py").write_text("import ray; ray.__version__ = '2.0.0'")
        assert "Ray: 2.0.0" in refusal(cluster.address, settings | {"PYTHONPATH": str(tmp_path)})

        shutil.copytree(ROOT / "workloads", "other")
        Path("other/seedsweep_workloads/more.py").write_text("x = 1")
        cluster.add_node(1, PYTHONPATH=str(tmp_path / "other"))
        assert "can't be used: it has seedsweep 0." in refusal(cluster.address, settings)
