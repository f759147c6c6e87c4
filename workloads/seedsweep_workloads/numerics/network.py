"""A small ReLU network for compiled policies: its forward and backward passes, and Adam.

A policy supplies only the gradient of its loss at the outputs. The network is in float32, and each
layer is padded to whole cache lines with units that stay zero. All layers share one flat array, so
that the compiled code is the same for any number of them.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Floats, Integers, Singles
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.matrices import multiply, transpose
from seedsweep_workloads.numerics.simd import (
    LINE,
    aligned_zeros,
    broadcast,
    load,
    maximum,
    padded,
    store,
)

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

# An idle unit's moments would decay into denormal numbers, which CPUs handle very slowly.
_NEGLIGIBLE = 1e-30


class Network(NamedTuple):
    """The weights of a network, or their gradient."""

    widths: Integers  # from the inputs to the outputs, without the padding
    weights: Singles  # for each layer, its biases and then its [inputs, outputs] matrix


class Activations(NamedTuple):
    """A [rows, width] array for each layer."""

    layers: Singles  # all of them, one after another
    inputs: Singles  # a view of the first. It is padded, and the padding must stay zero
    outputs: Singles  # the same, of the last


class Gradient(NamedTuple):
    """A loss's gradient, and room to work it out in."""

    weights: Network
    errors: Activations  # the gradient at each layer's values
    transposed: Singles  # any one layer's matrix


class Adam(NamedTuple):
    """The state of Adam (Kingma and Ba, 2015)."""

    learning_rate: float
    steps: Integers  # [1]
    mean: Singles  # of the gradient
    mean_square: Singles


def initial_layers(widths: Sequence[int], seed: int) -> Iterator[Floats]:
    """Yields each layer's biases, as a first row above its matrix.

    They are uniform within ±1/sqrt(inputs), as in `torch.nn.Linear`, from the seed's own stream.
    """
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        draws = stream(seed, "weights", layer).uniform(-1, 1, (inputs + 1, outputs))
        yield draws / math.sqrt(inputs)


def weight_count(widths: Sequence[int]) -> int:
    """Returns how many weights and biases a network holds, with its padding."""
    return sum((padded(m, LINE) + 1) * padded(n, LINE) for m, n in itertools.pairwise(widths))


def new_network(widths: Sequence[int], seed: int) -> Network:
    """Returns an untrained network."""
    network = Network(np.array(widths), aligned_zeros(weight_count(widths), dtype=np.float32))
    for number, layer in enumerate(initial_layers(widths, seed)):
        biases, matrix = layer_weights(network, number)
        inputs, outputs = widths[number : number + 2]
        biases[:outputs], matrix[:inputs, :outputs] = layer[0], layer[1:]
    return network


def copy_of(network: Network) -> Network:
    """Returns a network with the same weights, in memory of its own."""
    weights = _zeros_like(network)
    weights[:] = network.weights
    return Network(network.widths, weights)


def new_activations(widths: Sequence[int], rows: int) -> Activations:
    """Returns room for a batch of that many rows."""
    sizes = [rows * padded(width, LINE) for width in widths]
    layers = aligned_zeros(sum(sizes), dtype=np.float32)
    inputs, outputs = layers[: sizes[0]], layers[-sizes[-1] :]
    return Activations(layers, inputs.reshape(rows, -1), outputs.reshape(rows, -1))


def new_gradient(network: Network, rows: int) -> Gradient:
    """Returns room for the gradient of a batch of that many rows."""
    widths = network.widths.tolist()
    sizes = [padded(m, LINE) * padded(n, LINE) for m, n in itertools.pairwise(widths[1:])]
    return Gradient(
        Network(network.widths, _zeros_like(network)),
        new_activations(widths, rows),
        transposed=aligned_zeros(max(sizes, default=0), dtype=np.float32),
    )


def new_adam(network: Network, learning_rate: float) -> Adam:
    """Returns an optimiser that has taken no step."""
    return Adam(learning_rate, np.zeros(1, np.int64), _zeros_like(network), _zeros_like(network))


def _zeros_like(network: Network) -> Singles:
    return aligned_zeros(len(network.weights), dtype=np.float32)


@subroutine
def forward(network: Network, activations: Activations) -> None:
    """Works out every layer's values from `activations.inputs`. The last has no ReLU."""
    depth = len(network.widths) - 1
    for number in range(depth):
        biases, matrix = layer_weights(network, number)
        inputs, outputs = _layer_values(network, activations, number)
        multiply(inputs, matrix[: network.widths[number]], outputs)
        floor = broadcast(np.float32(0 if number < depth - 1 else -np.inf))
        for unit in range(0, len(biases), LINE):
            bias = load(biases, unit)
            for row in range(len(outputs)):
                at = row * len(biases) + unit
                store(outputs, at, maximum(floor, load(outputs, at) + bias))  # NaN stays NaN


@subroutine
def backward(network: Network, activations: Activations, gradient: Gradient) -> None:
    """Fills `gradient.weights`, after `forward`, from the loss's in `gradient.errors.outputs`."""
    widths, zero = network.widths, np.float32(0)
    for number in range(len(widths) - 2, -1, -1):
        inputs, _ = _layer_values(network, activations, number)
        at_inputs, at_outputs = _layer_values(network, gradient.errors, number)
        at_biases, at_matrix = layer_weights(gradient.weights, number)
        multiply(inputs.T, at_outputs, at_matrix[: widths[number]])
        for unit in range(0, len(at_biases), LINE):
            sums = broadcast(zero)
            for row in range(len(at_outputs)):
                sums = sums + load(at_outputs, row * len(at_biases) + unit)
            store(at_biases, unit, sums)

        if number > 0:
            _, matrix = layer_weights(network, number)
            transposed = gradient.transposed[: matrix.size].reshape(matrix.shape[::-1])
            transpose(matrix, transposed)
            multiply(at_outputs, transposed[: widths[number + 1]], at_inputs)
            values, errors = inputs.reshape(inputs.size), at_inputs.reshape(inputs.size)
            for i in range(len(values)):
                errors[i] = errors[i] if values[i] > 0 else zero


@subroutine
def descend(adam: Adam, network: Network, gradient: Gradient) -> None:
    """Takes one step of Adam."""
    adam.steps[0] += 1
    root_bias = math.sqrt(1 - BETA2 ** adam.steps[0])
    rate = np.float32(adam.learning_rate * root_bias / (1 - BETA1 ** adam.steps[0]))
    epsilon = np.float32(EPSILON * root_bias)
    for i in range(len(network.weights)):
        slope = gradient.weights.weights[i]
        mean = adam.mean[i] + np.float32(1 - BETA1) * (slope - adam.mean[i])
        square = adam.mean_square[i] + np.float32(1 - BETA2) * (slope * slope - adam.mean_square[i])
        adam.mean[i], adam.mean_square[i] = _flushed(mean), _flushed(square)
        network.weights[i] -= rate * mean / (np.sqrt(square) + epsilon)


@compilable
def layer_weights(network: Network, number: int) -> tuple[Singles, Singles]:
    """Returns views of a layer's biases and of its matrix, with their padding."""
    start = 0
    for earlier in range(number):
        start += (_width(network, earlier) + 1) * _width(network, earlier + 1)
    inputs, outputs = _width(network, number), _width(network, number + 1)
    weights = network.weights[start : start + (inputs + 1) * outputs]
    return weights[:outputs], weights[outputs:].reshape(inputs, outputs)


@compilable
def _layer_values(
    network: Network, activations: Activations, number: int
) -> tuple[Singles, Singles]:
    """Returns views of a layer's inputs and of its outputs."""
    rows, start = len(activations.inputs), 0
    for earlier in range(number):
        start += rows * _width(network, earlier)
    inputs, outputs = _width(network, number), _width(network, number + 1)
    values = activations.layers[start : start + rows * (inputs + outputs)]
    return (
        values[: rows * inputs].reshape(rows, inputs),
        values[rows * inputs :].reshape(rows, outputs),
    )


@compilable
def _width(network: Network, number: int) -> int:
    return padded(network.widths[number], LINE)


@compilable
def _flushed(value: np.float32) -> np.float32:
    return np.float32(0) if abs(value) < np.float32(_NEGLIGIBLE) else value
