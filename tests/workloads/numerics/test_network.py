"""The compiled network against PyTorch's autograd and its Adam."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from playing import layers_of
from seedsweep_workloads.numerics.compiling import compiled, has_avx512
from seedsweep_workloads.numerics.network import (
    backward,
    descend,
    forward,
    new_activations,
    new_adam,
    new_gradient,
    new_network,
)


@compiled
def step(network, activations, gradient, adam):
    forward(network, activations)
    backward(network, activations, gradient)
    descend(adam, network, gradient)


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
def test_outputs_gradients_and_steps_are_pytorchs(widths, rows):
    rng, network = np.random.default_rng(0), new_network(widths, 0)
    activations, gradient = new_activations(widths, rows), new_gradient(network, rows)
    adam = new_adam(network, 0.01)
    inputs, outputs = activations.inputs[:, : widths[0]], activations.outputs[:, : widths[-1]]
    errors = gradient.errors.outputs[:, : widths[-1]]
    theirs = [part.double().requires_grad_() for layer in layers_of(network) for part in layer]
    optimiser = torch.optim.Adam(theirs, 0.01)
    for _ in range(5):
        inputs[:], errors[:] = rng.normal(size=inputs.shape), rng.normal(size=errors.shape)
        step(network, activations, gradient, adam)

        values = torch.tensor(inputs).double()
        for number, (weight, bias) in enumerate(zip(theirs[::2], theirs[1::2], strict=True)):
            values = (values.relu() if number else values) @ weight + bias
        optimiser.zero_grad()
        values.backward(torch.tensor(errors).double())
        optimiser.step()

        assert outputs == pytest.approx(values.detach().numpy(), abs=1e-5)
        slopes = [part.grad for part in theirs]
        for ours, expected in (gradient.weights, slopes), (network, theirs):
            found = [part.double() for layer in layers_of(ours) for part in layer]
            torch.testing.assert_close(found, expected, rtol=0, atol=1e-4)


def test_a_cpu_without_avx512_gets_the_same_bits():
    """It cuts a product into other strips. Each value is still one sum, in the same order."""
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
