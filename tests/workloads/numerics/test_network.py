"""The compiled network against PyTorch's autograd and its Adam."""

import numpy as np
import pytest
import torch

from playing import layers_of
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.numerics.network import (
    backward,
    descend,
    forward,
    new_activations,
    new_adam,
    new_network,
)


@compiled
def step(network, activations, errors, gradient, adam):
    forward(network, activations)
    backward(network, activations, errors, gradient)
    descend(adam, network, gradient)


@pytest.mark.parametrize(
    ("widths", "rows"), [([1, 2], 1), ([7, 1, 3], 5), ([33, 64, 64, 5], 64), ([5, 13, 7, 9, 19], 3)]
)
def test_outputs_gradients_and_steps_are_pytorchs(widths, rows):
    rng, network = np.random.default_rng(0), new_network(widths, 0)
    activations, errors = new_activations(widths, rows), new_activations(widths, rows)
    gradient, adam = new_network(widths, 1), new_adam(network, 0.01)
    theirs = [part.double().requires_grad_() for layer in layers_of(network) for part in layer]
    optimiser = torch.optim.Adam(theirs, 0.01)
    for _ in range(5):
        activations.inputs[:] = rng.normal(size=activations.inputs.shape)
        errors.outputs[:] = rng.normal(size=errors.outputs.shape)
        step(network, activations, errors, gradient, adam)

        values = torch.tensor(activations.inputs).double()
        for number, (weight, bias) in enumerate(zip(theirs[::2], theirs[1::2], strict=True)):
            values = (values.relu() if number else values) @ weight + bias
        optimiser.zero_grad()
        values.backward(torch.tensor(errors.outputs).double())
        optimiser.step()

        assert activations.outputs == pytest.approx(values.detach().numpy(), abs=1e-5)
        for ours, expected in (gradient, [part.grad for part in theirs]), (network, theirs):
            found = [part.double() for layer in layers_of(ours) for part in layer]
            torch.testing.assert_close(found, expected, rtol=0, atol=1e-4)
