"""A small network for compiled policies, and its forward pass. `training.py` fits it.

It is in float32, and each layer is padded to whole cache lines with units that stay zero. All
layers share one flat array, so that the compiled code is the same for any number of them.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Floats, Integers, Singles
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.elementary import tanh
from seedsweep_workloads.numerics.matrices import matrix_at, multiply
from seedsweep_workloads.numerics.simd import (
    LINE,
    aligned_zeros,
    broadcast,
    load,
    maximum,
    padded,
    store,
)
from seedsweep_workloads.numerics.vectors import copy_into


class Network(NamedTuple):
    """A network's weights and its latest batch's values, or a loss's gradient at both."""

    widths: Integers  # from the inputs to the outputs, without the padding
    is_tanh: bool  # or else the hidden layers are ReLU
    weights: Singles  # for each layer, its biases and then its [inputs, outputs] matrix
    values: Singles  # for each layer in turn, [most rows of a batch, width]
    outputs: Singles  # a view of the last of those


def uniform_layers(widths: Sequence[int], seed: int) -> Iterator[Floats]:
    """Yields each layer's biases, as a first row above its matrix.

    They are uniform within ±1/sqrt(inputs), as in `torch.nn.Linear`, from the seed's own stream.
    """
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        draws = stream(seed, "weights", layer).uniform(-1, 1, (inputs + 1, outputs))
        yield draws / math.sqrt(inputs)


def orthogonal_layers(
    widths: Sequence[int], rng: np.random.Generator, last_gain: float
) -> Iterator[Floats]:
    """Yields biases of 0 above random orthogonal matrices. A hidden layer's has a gain of √2."""
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths), 2):
        q, r = np.linalg.qr(rng.standard_normal((max(inputs, outputs), min(inputs, outputs))))
        q *= np.sign(r.diagonal()) * (last_gain if layer == len(widths) else math.sqrt(2))
        yield np.vstack([np.zeros(outputs), q if inputs >= outputs else q.T])


def weight_count(widths: Sequence[int]) -> int:
    """Returns how many weights and biases a network holds, with its padding."""
    return sum((padded(m, LINE) + 1) * padded(n, LINE) for m, n in itertools.pairwise(widths))


def new_network(layers: Iterable[Floats], most_rows: int, is_tanh: bool = False) -> Network:
    """Returns a network with those layers, and with room for a batch of that many rows."""
    layers = list(layers)
    widths = [len(layers[0]) - 1, *(layer.shape[1] for layer in layers)]
    network = _blank(widths, most_rows, is_tanh)
    for number, layer in enumerate(layers):
        biases, matrix = layer_weights(network, number)
        inputs, outputs = widths[number : number + 2]
        biases[:outputs], matrix[:inputs, :outputs] = layer[0], layer[1:]
    return network


def zeros_like(network: Network) -> Network:
    """Returns a network of the same shape, with all its numbers 0."""
    return _blank(network.widths.tolist(), len(network.outputs), network.is_tanh)


def _blank(widths: Sequence[int], most_rows: int, is_tanh: bool) -> Network:
    sizes = [most_rows * padded(width, LINE) for width in widths]
    weights = aligned_zeros(weight_count(widths), dtype=np.float32)
    values = aligned_zeros(sum(sizes), dtype=np.float32)
    outputs = values[-sizes[-1] :].reshape(most_rows, -1)
    return Network(np.array(widths), is_tanh, weights, values, outputs)


@compilable
def predict(network: Network, x: Floats) -> None:
    """Fills the first row of `outputs`, for one input."""
    copy_into(x, network.values)
    _forward(network, np.int64(1))


@compilable
def predict_batch(network: Network, table: Singles, rows: Integers) -> None:
    """Fills a row of `outputs` for each of those rows of a table, whose columns are padded."""
    columns = table.shape[1]
    for i, row in enumerate(rows):
        for column in range(0, columns, LINE):
            store(network.values, i * columns + column, load(table, row * columns + column))
    _forward(network, len(rows))


@subroutine
def _forward(network: Network, rows: Any) -> None:
    """Works out every layer's values from the first's. The last layer is linear."""
    depth, zero = len(network.widths) - 1, broadcast(np.float32(0))
    for number in range(depth):
        biases, matrix = layer_weights(network, number)
        inputs, outputs = layer_values(network, number, rows)
        multiply(inputs, matrix[: network.widths[number]], outputs)
        for unit in range(0, len(biases), LINE):
            bias = load(biases, unit)
            for row in range(rows):
                at = row * len(biases) + unit
                values = load(outputs, at) + bias
                if number < depth - 1:  # NaN stays NaN in both
                    values = tanh(values) if network.is_tanh else maximum(zero, values)
                store(outputs, at, values)


@compilable
def layer_weights(network: Network, number: int) -> tuple[Singles, Singles]:
    """Returns views of a layer's biases and of its matrix, with their padding."""
    start = 0
    for earlier in range(number):
        start += (_width(network, earlier) + 1) * _width(network, earlier + 1)
    inputs, outputs = _width(network, number), _width(network, number + 1)
    biases = network.weights[start : start + outputs]
    return biases, matrix_at(network.weights, start + outputs, inputs, outputs)


@compilable
def layer_values(network: Network, number: int, rows: int) -> tuple[Singles, Singles]:
    """Returns views of the first rows of a layer's inputs and of its outputs."""
    most_rows, start = len(network.outputs), 0
    for earlier in range(number):
        start += most_rows * _width(network, earlier)
    inputs, outputs = _width(network, number), _width(network, number + 1)
    return (
        matrix_at(network.values, start, rows, inputs),
        matrix_at(network.values, start + most_rows * inputs, rows, outputs),
    )


@compilable
def _width(network: Network, number: int) -> int:
    return padded(network.widths[number], LINE)
