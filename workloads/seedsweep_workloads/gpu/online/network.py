"""A ReLU network for each replica, stacked so that one batched product serves them all.

A replica's numbers must not depend on its place in the stack. Matrix libraries choose their code
path by alignment, and PyTorch treats the last few elements of a tensor apart, so every layer is
padded to whole cache lines. The padding is zero, has zero gradient, and stays zero.
"""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from seedsweep_workloads.numerics.network import uniform_layers
from seedsweep_workloads.numerics.simd import LINE, padded

_through_relu = torch.ops.aten.threshold_backward.grad_input


class StackedMLP:
    """The networks of a stack. `values` holds every weight and bias, and `layers` are its views."""

    def __init__(
        self, widths: Sequence[int], replicas: int, device: torch.device | None = None
    ) -> None:
        """All zero. `widths` goes from the inputs to the outputs."""
        self.widths = widths
        shapes = [
            (replicas, rows, outputs)
            for inputs, outputs in itertools.pairwise(padded(width, LINE) for width in widths)
            for rows in (inputs, 1)
        ]
        sizes = [math.prod(shape) for shape in shapes]
        self.values = torch.zeros(padded(sum(sizes), 4 * LINE), dtype=torch.float32, device=device)
        parts = list(map(Tensor.view, self.values[: sum(sizes)].split_with_sizes(sizes), shapes))
        self.layers = list(zip(parts[::2], parts[1::2], strict=True))  # weight, bias

    def initialise(self, seeds: Sequence[int]) -> None:
        """Gives each replica the weights that it starts with on a CPU. It must be on the host."""
        for replica, seed in enumerate(seeds):
            drawn = uniform_layers(self.widths, seed)
            for (weight, bias), values in zip(self.layers, drawn, strict=True):
                inputs, outputs = values[1:].shape
                bias.numpy()[replica, 0, :outputs] = values[0]
                weight.numpy()[replica, :inputs, :outputs] = values[1:]

    def forward(self, inputs: Tensor) -> list[Tensor]:
        """Returns each layer's activations, inputs first: [replicas, batch, padded width]."""
        activations = [inputs]
        for layer, (weight, bias) in enumerate(self.layers, start=1):
            outputs = torch.baddbmm(bias, activations[-1], weight)
            activations.append(outputs.relu_() if layer < len(self.layers) else outputs)
        return activations

    def __call__(self, inputs: Tensor) -> Tensor:
        """Returns the outputs without their padding."""
        return self.forward(inputs)[-1][..., : self.widths[-1]]

    def backward(self, activations: list[Tensor], error: Tensor, gradient: "StackedMLP") -> None:
        """Fills `gradient`, given the loss's gradient at the outputs.

        Written out, because on networks this small autograd's bookkeeping costs as much as the
        products do.
        """
        for layer in reversed(range(len(self.layers))):
            inputs, (weight_gradient, bias_gradient) = activations[layer], gradient.layers[layer]
            torch.bmm(inputs.mT, error, out=weight_gradient)
            torch.sum(error, dim=1, keepdim=True, out=bias_gradient)
            if layer > 0:
                error = torch.bmm(error, self.layers[layer][0].mT)
                _through_relu(error, inputs, 0, grad_input=error)
