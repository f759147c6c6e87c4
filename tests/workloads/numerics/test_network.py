"""The compiled network against PyTorch's autograd and its Adam."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from playing import layers_of
from rl_oracles import mlp
from seedsweep_workloads.numerics.compiling import compiled, has_avx512
from seedsweep_workloads.numerics.network import (
    new_network,
    orthogonal_layers,
    predict_batch,
    uniform_layers,
)
from seedsweep_workloads.numerics.simd import LINE, padded
from seedsweep_workloads.numerics.training import new_trainer, train


@compiled
def step(trainer, table, rows):
    predict_batch(trainer.network, table, rows)
    train(trainer, len(rows), 0.01)


@pytest.mark.parametrize(("is_tanh", "max_norm"), [(False, np.inf), (True, 3.0)])
@pytest.mark.parametrize(
    ("widths", "rows"),
    [
        ([1, 2], 1),
        ([7, 1, 3], 5),
        ([33, 64, 64, 5], 64),
        ([5, 13, 7, 9, 19], 3),
        ([20, 80, 37, 50], 19),
    ],
)
def test_outputs_gradients_and_steps_are_pytorchs(widths, rows, is_tanh, max_norm):
    rng, network = np.random.default_rng(0), new_network(uniform_layers(widths, 0), 70, is_tanh)
    trainer, table = new_trainer(network, max_norm), np.zeros((99, padded(widths[0], LINE)), "f")
    table[:, : widths[0]] = rng.normal(size=(99, widths[0]))
    outputs, errors = (each.outputs[:rows, : widths[-1]] for each in (network, trainer.gradient))
    theirs = mlp(layers_of(network), torch.nn.Tanh if is_tanh else torch.nn.ReLU)
    optimiser = torch.optim.Adam(theirs.parameters(), 0.01)

    def assert_close(ours, expected):
        found = [part.double().t() for layer in layers_of(ours) for part in layer]
        torch.testing.assert_close(found, list(expected), rtol=0, atol=1e-4)

    for _ in range(5):
        batch, errors[:] = rng.integers(99, size=rows), rng.normal(size=errors.shape)
        step(trainer, table, batch)

        values = theirs(torch.tensor(table[batch, : widths[0]]).double())
        assert outputs == pytest.approx(values.detach().numpy(), abs=1e-5)
        optimiser.zero_grad()
        values.backward(torch.tensor(errors).double())
        assert_close(trainer.gradient, (part.grad for part in theirs.parameters()))
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_norm)
        optimiser.step()
        assert_close(network, (part.detach() for part in theirs.parameters()))


def test_orthogonal_layers_have_their_gains_and_no_bias():
    wide, narrow = orthogonal_layers([3, 8, 2], np.random.default_rng(0), last_gain=0.1)
    assert wide[1:] @ wide[1:].T == pytest.approx(2 * np.eye(3))
    assert narrow[1:].T @ narrow[1:] == pytest.approx(0.01 * np.eye(2))
    assert not wide[0].any()


def test_a_cpu_without_avx512_gets_the_same_bits():
    """It cuts a product into other strips. Each value is still added up in the same order."""
    script = """
import sys, numpy as np
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.numerics.matrices import multiply
a, b = np.random.default_rng(0).normal(size=(2, 48, 48)).astype(np.float32)
product = np.zeros((19, 48), np.float32)
compiled(multiply)(a, b, product)
assert np.allclose(product, a[:19] @ b, atol=1e-4)
sys.stdout.buffer.write(product.tobytes())
"""
    if not has_avx512():
        pytest.skip("this CPU has only the one way")
    haswell = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    here, there = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | variables)
        for variables in ({}, haswell)
    )
    assert here == there
