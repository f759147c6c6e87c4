"""What happens inside an actor."""

import gc
import importlib.abc
import importlib.util
import os
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from threadpoolctl import threadpool_limits

from seedsweep.devices import CPU
from seedsweep.errors import UserError
from seedsweep.execution.gpus import count_gpus
from seedsweep.execution.shard import ONE_THREAD, Chunk, Failed, Shard, failure, run_shard
from seedsweep.interface import Experiment, Progress
from seedsweep.planning.sources import installation


def set_up(
    expected: Mapping[str, str], modules: Mapping[str, tuple[str, bytes]], device: str = CPU
) -> str | None:
    """Makes this process compute what the driver would, or says why it can't."""
    os.environ.update(ONE_THREAD)
    threadpool_limits(1)
    sys.meta_path.insert(0, SentModules(modules))
    if device != CPU:
        try:
            count_gpus()
        except UserError as error:
            return str(error).rstrip(".")
    found = installation(expected.keys() - {"seedsweep"})
    differences = [
        f"{name} {found[name]}, where the driver has {version}"
        for name, version in expected.items()
        if found[name] != version
    ]
    return f"it has {'; '.join(differences)}" if differences else None


class SentModules(importlib.abc.SourceLoader):
    """Users' modules as the driver read them, whether their files are absent or edited since."""

    def __init__(self, modules: Mapping[str, tuple[str, bytes]]) -> None:
        self._paths = {name: path for name, (path, _) in modules.items()}
        self._texts = dict(modules.values())

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name in self._paths:
            # An installed copy with the same text is better, as it has its data files beside it.
            usual = PathFinder.find_spec(name, path)
            file = Path(usual.origin or "") if usual else Path()
            if (
                "site-packages" in file.parts
                and file.read_bytes() == self._texts[self._paths[name]]
            ):
                return usual
            return importlib.util.spec_from_loader(name, self)
        if any(sent.startswith(f"{name}.") for sent in self._paths):  # has no __init__.py
            return ModuleSpec(name, None, is_package=True)
        return None

    def get_filename(self, name: str) -> str:
        return self._paths[name]

    def get_data(self, path: str) -> bytes:
        if path not in self._texts:
            raise FileNotFoundError(path)
        return self._texts[path]


def events(
    experiment: Experiment, shard: Shard, interval: float
) -> Iterator[Chunk | Progress | Failed]:
    """The shard's files, and its progress at most once in `interval` seconds."""
    # A local Ray hands its block on, and a user's own subprocesses would then ignore the signal.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    share, reported = 0.0, time.monotonic()
    try:
        for event in run_shard(experiment, shard):
            if isinstance(event, Chunk):
                yield event
                continue
            share += event.share
            if time.monotonic() - reported > interval:
                yield Progress(share)
                share, reported = 0.0, time.monotonic()
    except (Exception, SystemExit) as error:
        failed = failure(error)
    else:
        return
    gc.collect()  # an error's frames may hold a whole stack of replicas, and the retry needs room
    yield failed
