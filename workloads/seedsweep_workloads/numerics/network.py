"""A small ReLU network for compiled policies: its forward and backward passes, and Adam.

It is in float32, and its matrix products are BLAS's. A policy supplies only the gradient of its
loss at the outputs. All layers share one flat array, so that the compiled code is the same for any
number of them.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401 (its BLAS must be loaded by the time that threads are limited)

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Floats, Integers, Singles
from seedsweep_workloads.numerics.compiling import compilable, compilable_with_arrays

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

# An idle unit's moments would decay into denormal numbers, which CPUs handle very slowly.
_NEGLIGIBLE = 1e-30


class Network(NamedTuple):
    """The weights of a network, or their gradient."""

    widths: Integers  # from the inputs to the outputs
    weights: Singles  # for each layer, its biases and then its [inputs, outputs] matrix


class Activations(NamedTuple):
    """A [rows, width] array for each layer: its values, or the loss's gradient at them."""

    layers: Singles  # all of them, one after another
    inputs: Singles  # a view of the first
    outputs: Singles  # a view of the last


class Adam(NamedTuple):
    """The state of Adam (Kingma and Ba, 2015)."""

    learning_rate: float
    steps: Integers  # [1]
    mean: Singles  # of the gradient
    mean_square: Singles


class _Layer(NamedTuple):
    biases: Singles
    matrix: Singles
    inputs: Singles
    outputs: Singles


def initial_layers(widths: Sequence[int], seed: int) -> Iterator[Floats]:
    """Yields each layer's biases, as a first row above its matrix.

    They are uniform within ±1/sqrt(inputs), as in `torch.nn.Linear`, from the seed's own stream.
    """
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        draws = stream(seed, "weights", layer).uniform(-1, 1, (inputs + 1, outputs))
        yield draws / math.sqrt(inputs)


def new_network(widths: Sequence[int], seed: int) -> Network:
    """Returns an untrained network."""
    layers = [layer.ravel() for layer in initial_layers(widths, seed)]
    return Network(np.array(widths), np.concatenate(layers, dtype=np.float32))


def new_activations(widths: Sequence[int], rows: int) -> Activations:
    """Returns room for a batch of that many rows."""
    layers = np.zeros(rows * sum(widths), np.float32)
    inputs, outputs = layers[: rows * widths[0]], layers[-rows * widths[-1] :]
    return Activations(layers, inputs.reshape(rows, -1), outputs.reshape(rows, -1))


def new_adam(network: Network, learning_rate: float) -> Adam:
    """Returns an optimiser that has taken no step."""
    mean, mean_square = np.zeros((2, len(network.weights)), np.float32)
    return Adam(learning_rate, np.zeros(1, np.int64), mean, mean_square)


@compilable
def forward(network: Network, activations: Activations) -> None:
    """Works out every layer's values from `activations.inputs`. The last has no ReLU."""
    depth = len(network.widths) - 1
    for number in range(depth):
        biases, matrix, inputs, outputs = _layer(network, activations, number)
        _multiply(inputs, matrix, outputs)
        floor = np.float32(0 if number < depth - 1 else -np.inf)
        for row in range(len(outputs)):
            for unit in range(len(biases)):
                value = outputs[row, unit] + biases[unit]
                outputs[row, unit] = floor if value < floor else value  # NaN stays NaN


@compilable
def backward(
    network: Network, activations: Activations, errors: Activations, gradient: Network
) -> None:
    """Fills `gradient`, after `forward`, from the loss's gradient in `errors.outputs`."""
    zero = np.float32(0)
    for number in range(len(network.widths) - 2, -1, -1):
        _, matrix, inputs, _ = _layer(network, activations, number)
        at_biases, at_matrix, at_inputs, at_outputs = _layer(gradient, errors, number)
        _multiply(inputs.T, at_outputs, at_matrix)
        at_biases[:] = zero
        for row in range(len(at_outputs)):
            for unit in range(len(at_biases)):
                at_biases[unit] += at_outputs[row, unit]
        if number > 0:
            _multiply(at_outputs, matrix.T, at_inputs)
            for row in range(len(inputs)):
                for unit in range(inputs.shape[1]):
                    at_inputs[row, unit] = at_inputs[row, unit] if inputs[row, unit] > 0 else zero


@compilable
def descend(adam: Adam, network: Network, gradient: Network) -> None:
    """Takes one step of Adam."""
    adam.steps[0] += 1
    root_bias = math.sqrt(1 - BETA2 ** adam.steps[0])
    rate = np.float32(adam.learning_rate * root_bias / (1 - BETA1 ** adam.steps[0]))
    epsilon = np.float32(EPSILON * root_bias)
    for i in range(len(network.weights)):
        slope = gradient.weights[i]
        mean = adam.mean[i] + np.float32(1 - BETA1) * (slope - adam.mean[i])
        square = adam.mean_square[i] + np.float32(1 - BETA2) * (slope * slope - adam.mean_square[i])
        adam.mean[i], adam.mean_square[i] = _flushed(mean), _flushed(square)
        network.weights[i] -= rate * mean / (np.sqrt(square) + epsilon)


@compilable
def copy_weights(source: Network, target: Network) -> None:
    """Makes `target` the same as `source`."""
    for i, weight in enumerate(source.weights):
        target.weights[i] = weight


@compilable_with_arrays
def _multiply(a: Singles, b: Singles, product: Singles) -> None:
    np.dot(a, b, product)


@compilable
def _flushed(value: np.float32) -> np.float32:
    return np.float32(0) if abs(value) < np.float32(_NEGLIGIBLE) else value


@compilable
def _layer(network: Network, activations: Activations, number: int) -> _Layer:
    """Returns views of one layer's weights, and of the values on either side of it."""
    widths, rows = network.widths, len(activations.inputs)
    biases = inputs = 0  # where each starts
    for earlier in range(number):
        biases += (widths[earlier] + 1) * widths[earlier + 1]
        inputs += rows * widths[earlier]
    fan_in, fan_out = widths[number], widths[number + 1]
    matrix, outputs = biases + fan_out, inputs + rows * fan_in
    return _Layer(
        network.weights[biases:matrix],
        network.weights[matrix : matrix + fan_in * fan_out].reshape(fan_in, fan_out),
        activations.layers[inputs:outputs].reshape(rows, fan_in),
        activations.layers[outputs : outputs + rows * fan_out].reshape(rows, fan_out),
    )
