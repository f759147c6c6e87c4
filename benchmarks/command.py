"""Running seedsweep as a user would, in a process of its own, and timing it from outside."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

Study = dict[str, Any]

RELEASE = "9ee90d5"
_HERE = Path(__file__).parent
_FROM_PYTHON = (
    "import sys, seedsweep; print(seedsweep.run(*sys.argv[1:3], workers=int(sys.argv[3])))"
)


@contextmanager
def one_core() -> Iterator[None]:
    """For this process and all that it starts: the driver, Ray and the worker share the core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@cache
def _release() -> tempfile.TemporaryDirectory[str]:
    """Installs the last release from git, without its dependencies, beside this version."""
    folder = tempfile.TemporaryDirectory()
    source = Path(folder.name, "source")
    subprocess.run(["git", "clone", "--quiet", _HERE.parent, source], check=True)
    subprocess.run(["git", "-C", source, "checkout", "--quiet", RELEASE], check=True)
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", folder.name]
    subprocess.run([sys.executable, "-m", "pip", *install, source], check=True)
    return folder


def environment(release: bool = False) -> dict[str, str]:
    """For a process that can import `plain`, and either this version or the release."""
    paths = [_release().name, str(_HERE)] if release else [str(_HERE)]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


@contextmanager
def started(
    study: Study, workers: int, release: bool = False, from_python: bool = False
) -> Iterator[tuple[subprocess.Popen[str], Path]]:
    """The running command, and its output folder."""
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "study.yaml"), Path(folder, "out")
        file.write_text(json.dumps(study))
        arguments = ["-m", "seedsweep", "run", file, "--out", out, "--workers", str(workers)]
        if from_python:
            arguments = ["-c", _FROM_PYTHON, file, out, str(workers)]
        with Path(folder, "log").open("w+") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", *arguments],
                env=environment(release),
                stdout=log,
                stderr=log,
                text=True,
            )
            try:
                yield process, out
            finally:
                if process.wait():
                    sys.exit(Path(log.name).read_text())


def run(study: Study, workers: int = 1, release: bool = False, from_python: bool = False) -> float:
    """Seconds from the command to its table."""
    with started(study, workers, release, from_python) as (process, _):
        start = time.perf_counter()
        process.wait()
        return time.perf_counter() - start


def start_up(study: Study, workers: int = 1, release: bool = False) -> float:
    """Seconds for the same study with next to no work in it."""
    return run(study | {"rounds": 2, "seeds": 2}, workers, release)
