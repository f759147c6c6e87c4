import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import triton.runtime

from harness import environment_for, read_table, seedsweep, write_study
from seedsweep.core.errors import UserError
from seedsweep_workloads.gpu import device
from seedsweep_workloads.gpu.backend import Cuda
from strict_gpu import IS_SIMULATED

COMPILE = """
import re, subprocess, triton
from triton.backends.compiler import GPUTarget
from seedsweep_workloads.gpu.online import linucb
from seedsweep_workloads.gpu.online import features
from seedsweep_workloads.gpu import adam, counters, device
from seedsweep_workloads.gpu.online import features, linucb
from seedsweep_workloads.gpu.online.worlds import rules
from seedsweep_workloads.gpu.ranking import sparse

def machine_code(kernel, pointers, settings, ones):
    names, pointers = kernel.arg_names, pointers.split()
    constants = {name: value for name, value in settings.items() if name in names}
    options = {name: value for name, value in settings.items() if name not in names}
    numbers = [name for name in names[len(pointers):] if name not in constants]
    constants |= dict.fromkeys(numbers * ones, 1)  # as Triton does with an argument of 1
    kinds = {name: "constexpr" if name in constants else "i32" for name in names}
    kinds |= {name: f"*{kind}" for name, kind in zip(names, pointers)}
    aligned = {(place,): [["tt.divisibility", 16]] for place in range(len(pointers))}
    source = triton.compiler.ASTSource(kernel, kinds, constants, aligned)
    made = triton.compile(source, GPUTarget("cuda", 90, 32), options | device.FUSED)
    open("kernel.cubin", "wb").write(made.asm["cubin"])
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", "kernel.cubin"]
    usage = subprocess.run(command, capture_output=True, text=True).stdout
    barriers = re.findall(r"\\bbar(?:rier)?\\.", made.asm["ptx"])
    print(re.search(r"STACK:(\\d+)", usage)[1], len(barriers))

for ones in False, True:
    problem = linucb.Problem(2, 1, 1) if ones else linucb.Problem(5, 32, 1)
    machine_code(linucb.kernel, "fp64 " * 7 + "i64 i64", linucb.options(problem), ones)
    constants = counters.CONSTANTS | {"MIDDLE": 0.5, "SCALE": 2**-32}
    machine_code(counters.kernel, "i64 fp64", constants, ones)
    machine_code(features.kernel, "fp64 " * 3, features.TILES, ones)
    machine_code(sparse.kernel, "i64 i32 fp32 i64 fp32 fp32", sparse.TILES, ones)
    constants = adam.CONSTANTS | {"learning_rate": 0.1, "epsilon": 0.1, "IS_SPARSE": ones}
    machine_code(adam.kernel, "fp32 " * 5 + "i1", constants, ones)
    constants = rules.TILES | {"CONDITIONS": 4, "STRETCHES": 9, "SETS": 5}
    machine_code(rules.kernel, "fp64 i32 fp64 i64 i8 i64 fp64", constants, ones)
"""


def test_the_kernels_compile_for_an_h100_and_linucb_has_its_state_in_registers_and_one_barrier():
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(Path("cache").absolute())}
    result = subprocess.run(
        [sys.executable, "-c", COMPILE], env=env, capture_output=True, text=True
    )
    kernels = [[*map(int, line.split())] for line in result.stdout.splitlines()]
    assert [spilled for spilled, _ in kernels] == [0] * 12, result.stderr
    assert kernels[0][1] == 1


def test_a_graph_runs_its_step_once_a_call_and_then_without_python():
    total, graph, calls = device.to_device([0]), device.Graph(), []

    def step():
        calls.append(None)
        total.add_(len(calls))

    for _ in range(6):
        graph.run(step)
    assert total.item() == 1 + 2 + 3 + 4 + 4 + 4


@pytest.mark.skipif(not IS_SIMULATED, reason="there is a real GPU")
@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (lambda x: x + torch.ones(2), "mixes"),
        (lambda x: x.numpy(), "NumPy"),
        (lambda x: bool(x.sum()), "can't record"),
        (lambda x: x[x > 0], "can't record"),
        (lambda x: x + device.to_device([1, 2]), "can't record"),
        (lambda x: x.index_put_([(x > 0).long()], x.clone(), accumulate=True), "atomic"),
    ],
)
def test_the_stand_in_refuses_what_cuda_would_refuse_or_not_repeat(step, complaint):
    x, graph = device.to_device([1.0, 2.0]), device.Graph()
    with pytest.raises(AssertionError, match=complaint):
        [graph.run(lambda: step(x)) for _ in range(4)]


def test_on_real_ray_cells_go_to_their_devices_and_record_them():
    policies = ["ucb", "linucb", {"kind": "linucb", "name": "window", "window": 5}]
    study = write_study(world={"kind": "linear", "dim": 2}, rounds=20, seeds=3, policies=policies)
    result = seedsweep("run", study, "--out", "out", "--device", "cuda", "--workers", 1)
    assert "of one core or GPU" in result.stderr
    assert "On a GPU, 1 of 3 cells: linucb" in result.stderr
    assert len(read_table("out", "replicas")) == 9
    cells = json.loads(Path("out/manifest.json").read_text())["cells"]
    gpu = "simulated cuda" if IS_SIMULATED else "cuda"
    assert [cell["facts"]["device"] for cell in cells] == ["cpu", gpu, "cpu"]
    said = seedsweep("run", study, "--out", "out", "--dry-run").stdout
    assert f"device went from {gpu} to cpu. That affects 1 cell" in said


def test_asking_for_cuda_where_there_is_none_is_one_clear_line():
    env = environment_for(TRITON_INTERPRET="0", CUDA_VISIBLE_DEVICES="")
    result = seedsweep("run", "starter", "--device", "cuda", env=env)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "--device cuda can't be used: PyTorch is" in result.stderr
    assert not Path("outputs").exists()


def test_so_is_a_gpu_for_which_triton_cannot_build(monkeypatch):
    class NoCompiler:
        @property
        def active(self):
            raise RuntimeError("Failed to find C compiler")

    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(triton.runtime, "driver", NoCompiler())
    with pytest.raises(UserError, match=r"Triton didn't start .*Failed to find C compiler"):
        Cuda().count()
