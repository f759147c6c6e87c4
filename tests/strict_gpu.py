"""A stand-in for a GPU that keeps CUDA's rules, though it computes on the processor.

- A tensor is either on the device or on the host. An operation that mixes the two is an error, and
  so is giving NumPy one that is on the device.
- A graph is a recording. Its replay runs the same operations on the same memory, and no Python.
  Reading a value, sending one, or adding atomically while it records is an error.
"""

import importlib
import pkgutil
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from harness import plan_of, tables_of
from seedsweep.core.shards import Shard
from seedsweep.planning.plan import make_plan
from seedsweep_workloads import gpu
from seedsweep_workloads.gpu.hardware import SimulatedGpu

IS_SIMULATED = isinstance(gpu.hardware.gpu(), SimulatedGpu)
DEVICE = torch.device("cpu", 1)
_WAITS = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "is_nonzero", "equal"}
_ATOMIC = {"index_add", "scatter_add", "scatter_reduce", "cumsum", "embedding_dense_backward"}


def on_gpu(**study):
    plan = make_plan(replace(plan_of(**study).study, device="cuda"))
    return plan, tables_of(plan, [Shard((cell,), plan.seeds) for cell in plan.estimates])


def _tensors(*values):
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def _is_on_device(tensor):
    return not tensor.is_sparse and hasattr(tensor.untyped_storage(), "is_on_device")


class _Placement(TorchFunctionMode):
    def __torch_function__(self, function, _, arguments=(), options=None):
        name, options = function.__name__, options or {}
        tensors = _tensors(arguments, options)
        there = [each for each in tensors if _is_on_device(each)]
        is_sent = any(each is DEVICE for each in tree_leaves([arguments, options]))
        is_mixed = there and any(each.ndim and not _is_on_device(each) for each in tensors)
        assert not is_mixed or name == "copy_", f"{name} mixes the host's tensors and the device's"
        assert not (there and name in ("numpy", "__array__")), "NumPy can't read the device"
        if Graph.recording is not None:
            crosses = is_mixed or name in ("cpu", "tolist", "tensor", "as_tensor")
            assert not crosses, f"a graph can't record {name}"
        result = function(*arguments, **options)
        if name == "cpu":
            return result.clone()
        if is_sent and name == "to":
            result = result.clone()
        for each in _tensors(result) if is_sent or (there and name != "copy_") else ():
            each.untyped_storage().is_on_device = True
        return result


class _Recorder(TorchDispatchMode):
    def __torch_dispatch__(self, operation, _, arguments=(), options=None):
        name, options = operation.overloadpacket.__name__.rstrip("_"), options or {}
        is_indexed = name in ("index", "index_put", "_index_put_impl")
        by_mask = is_indexed and any(i.dtype == torch.bool for i in _tensors(arguments[1]))
        waits, adds = name in _WAITS or by_mask, is_indexed and True in arguments[3:4]
        assert not waits, f"a graph can't record {name}"
        is_atomic = name in _ATOMIC or adds
        assert not is_atomic, f"{name} is atomic"
        result = operation(*arguments, **options)

        def again():
            found = operation(*arguments, **options)
            for old, new in zip(_tensors(result), _tensors(found), strict=True):
                old.copy_(new)

        if not operation.is_view:
            Graph.recording.append(again)
        return result


class Graph:
    recording = None
    replays = 0

    def replay(self):
        """Recording has really run the step, which stands for the first replay."""
        steps, self.due = self.due, self.steps
        Graph.replays += 1
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for step in steps:
                step()

    @contextmanager
    def recorded(self, stream):
        self.due = []
        self.steps = Graph.recording = []
        try:
            with _Recorder():
                yield
        finally:
            Graph.recording = None


class _Kernel:
    def __init__(self, interpreted):
        self._interpreted = interpreted

    def __getitem__(self, grid):
        def launch(*arguments, **options):
            def run():
                with torch._C.DisableTorchFunction(), _disable_current_modes():
                    self._interpreted[grid](*arguments, **options)

            with torch._C.DisableTorchFunction():
                assert all(_is_on_device(t) and t.is_contiguous() for t in _tensors(arguments))
            if Graph.recording is not None:
                Graph.recording.append(run)
            run()

        return launch


@pytest.fixture(autouse=True)
def strict_gpu(monkeypatch):
    monkeypatch.setattr(Graph, "replays", 0)
    with _stand_in(monkeypatch) if IS_SIMULATED else _real_one():
        yield


def _real_one():
    replay = torch.cuda.CUDAGraph.replay

    def counted(graph):
        Graph.replays += 1
        replay(graph)

    return mock.patch.object(torch.cuda.CUDAGraph, "replay", counted)


@contextmanager
def _stand_in(monkeypatch):
    for found in pkgutil.walk_packages(gpu.__path__, f"{gpu.__name__}."):
        module = importlib.import_module(found.name)
        if callable(getattr(module, "device", None)):
            monkeypatch.setattr(module, "device", lambda: DEVICE)
        if hasattr(module, "kernel"):
            monkeypatch.setattr(module, "kernel", _Kernel(module.kernel))
    for tiles in gpu.online.features.TILES, gpu.online.worlds.rules.TILES:  # fewer are quicker
        monkeypatch.setitem(tiles, "ROWS", 2048)
    monkeypatch.setattr(SimulatedGpu, "has_graphs", True)
    stream = SimpleNamespace(wait_stream=lambda _: None)
    streams = {"Stream": lambda: stream, "current_stream": lambda: stream, "stream": nullcontext}
    with (
        mock.patch.multiple(torch.cuda, CUDAGraph=Graph, graph=Graph.recorded, **streams),
        _Placement(),
    ):
        yield
