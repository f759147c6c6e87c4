"""The device, and CUDA graphs for steps that are too small to launch one kernel at a time.

The same seed must give the same bits, so nothing here adds with atomic operations.
"""

import os
from collections.abc import Callable
from functools import cache

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from seedsweep_workloads.gpu.hardware import gpu

FUSED = {"enable_fp_fusion": True}
"""For each kernel that multiplies and adds. Triton's default differs between its versions."""

_WARM_UPS = 3


@cache
def device() -> torch.device:
    """Returns the device on which tensors are made."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # or its sums' order may vary
    return torch.device(gpu().torch_device)


def to_device(values: ArrayLike) -> Tensor:
    """Returns a copy on the device."""
    return torch.tensor(values, device=device())


def places(seeds: range, stack: int) -> list[int]:
    """Returns where in a stack each replica goes.

    A GPU's libraries choose their method by sizes and addresses. So a stack always has its full
    size, and a seed the same place in it, whichever others are there.
    """
    return [seed % stack for seed in seeds]


class Graph:
    """Runs one step again and again, as a recording of its kernels.

    The step must work in place, on the same tensors each time, and never read one's value.
    """

    def __init__(self) -> None:
        self._calls, self._can_record = 0, gpu().has_graphs

    def run(self, step: Callable[[], None]) -> None:
        """Runs the step once. It isn't kept, or its owner's memory could never be freed."""
        if not self._can_record:
            return step()
        self._calls += 1
        if self._calls <= _WARM_UPS:  # what libraries do on first use can't be recorded
            side = _side_stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                step()
            return torch.cuda.current_stream().wait_stream(side)
        if self._calls == _WARM_UPS + 1:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=_side_stream()):  # recording runs nothing
                step()
        self._graph.replay()


@cache
def _side_stream() -> torch.cuda.Stream:
    """Returns the only one, since cuBLAS keeps memory for each."""
    return torch.cuda.Stream()
