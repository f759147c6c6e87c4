"""Planning a study that has users' code in it, without loading that code here.

Another process makes the plan. Its worlds and policies come back sealed: the driver can pass them
on to workers, in which they open, and never opens them itself.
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
    """A policy that doesn't survive its trial is left for its replicas to show the fault."""
    if not names_users_code(document.values):
        return planner(replace(read_study(document), device=device))
    untried = frozenset[str]()
    while True:
        try:
            (sealed,) = isolated(
                _sealed_plan, planner, document, device, untried, wait=wait, say=say
            )
        except StoppedError as error:
            if not error.step.optional:
                raise
            say(f"Warning: {error} It will run untried, so its results can't be resumed.")
            untried |= {error.step.optional}
        else:
            plan: Plan = pickle.loads(sealed)
            return plan


def _sealed_plan(
    planner: Planner, document: Document, device: str, untried: frozenset[str]
) -> Iterator[bytes]:
    plan = planner(replace(read_study(document), device=device, untried=untried))
    _Sealer(sealed := io.BytesIO(), protocol=5).dump(plan)
    yield sealed.getvalue()


class _Sealer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Kind | Experiment):
            return NotImplemented
        # Large arrays stay apart, so that a node's workers can share one copy of them.
        buffers: list[pickle.PickleBuffer] = []
        data = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        return _Sealed, (data, arrays, value.about if isinstance(value, Experiment) else None)


class _Sealed:
    def __init__(self, data: bytes, arrays: list[Any], about: About | None) -> None:
        self._data, self._arrays, self.about = data, arrays, about

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened, (self._data, self._arrays)


def _opened(data: bytes, arrays: list[Any]) -> Any:
    return pickle.loads(data, buffers=arrays)
