"""Planning a study that has users' code in it, without loading that code here.

A child process makes the plan. Its worlds, policies and experiments come back still pickled: the
driver passes them on to workers, and only the workers unpickle them.
"""

import io
import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np

from seedsweep.core.about import About
from seedsweep.core.documents import Document
from seedsweep.core.isolation.parent import StoppedError, isolated
from seedsweep.core.kinds import Kind
from seedsweep.core.workloads import Experiment
from seedsweep.planning.plan import Plan
from seedsweep.studies.study import Study, names_users_code, read_study

Planner = Callable[[Study], Plan]


def plan_safely(
    planner: Planner, document: Document, device: str, wait: float, say: Callable[[str], None]
) -> Plan:
    """Plans a study, in a child process if it names any user's code.

    If a policy crashes or hangs in its trial run, the study is planned again without that trial,
    and the policy's replicas are left to show the fault.
    """
    if not names_users_code(document.values):
        return planner(replace(read_study(document), device=device))
    untried = frozenset[str]()
    while True:
        try:
            arguments = planner, document, device, untried
            (pickled,) = isolated(_pickled_plan, *arguments, wait=wait, say=say)
        except StoppedError as error:
            if not error.step.optional:
                raise
            say(f"Warning: {error} It will run untried, so its results can't be resumed.")
            untried |= {error.step.optional}
        else:
            plan: Plan = pickle.loads(pickled)
            return plan


def _pickled_plan(
    planner: Planner, document: Document, device: str, untried: frozenset[str]
) -> Iterator[bytes]:
    plan = planner(replace(read_study(document), device=device, untried=untried))
    file = io.BytesIO()
    _PlanPickler(file, protocol=5).dump(plan)
    yield file.getvalue()


class _PlanPickler(pickle.Pickler):
    """Pickles whatever may hold users' code so that it loads as a `_StillPickled`."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Kind | Experiment):
            return NotImplemented
        # Large arrays stay apart, so that a node's workers can share one copy of them.
        buffers: list[pickle.PickleBuffer] = []
        data = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        about = value.about if isinstance(value, Experiment) else None
        return _StillPickled, (data, arrays, about)


class _StillPickled:
    """Stands for an object in the driver. Pickled once more, it loads as the object itself."""

    def __init__(self, data: bytes, arrays: list[Any], about: About | None) -> None:
        self._data = data
        self._arrays = arrays
        self.about = about  # all that the driver needs of an experiment

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._data, self._arrays)


def _unpickle(data: bytes, arrays: list[Any]) -> Any:
    return pickle.loads(data, buffers=arrays)
