"""Fitting a small network: its backward pass, and Adam (Kingma and Ba, 2015).

A policy predicts a batch, writes its loss's gradient into `gradient.outputs`, and calls `train`.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Integers, Singles
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.matrices import matrix_at, multiply, transpose
from seedsweep_workloads.numerics.network import (
    Network,
    layer_values,
    layer_weights,
    zeros_like,
)
from seedsweep_workloads.numerics.simd import (
    LINE,
    aligned_zeros,
    broadcast,
    load,
    padded,
    store,
    total,
    where_positive,
)

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

# An idle unit's moments would decay into denormal numbers, which CPUs handle very slowly.
_NEGLIGIBLE = 1e-30


class Trainer(NamedTuple):
    """A network, with its gradient and the state of its optimiser."""

    network: Network
    gradient: Network
    transposed: Singles  # room for any one layer's matrix
    max_norm: float  # a longer gradient is scaled down to this length
    steps: Integers  # [1]
    mean: Singles  # of the gradient
    mean_square: Singles


def new_trainer(network: Network, max_norm: float = math.inf) -> Trainer:
    """Returns one that has taken no step."""
    widths = [padded(width, LINE) for width in network.widths.tolist()]
    largest = max((m * n for m, n in itertools.pairwise(widths[1:])), default=0)
    mean, mean_square = aligned_zeros(2, len(network.weights), dtype=np.float32)
    transposed, steps = aligned_zeros(largest, dtype=np.float32), np.zeros(1, np.int64)
    return Trainer(network, zeros_like(network), transposed, max_norm, steps, mean, mean_square)


@subroutine
def train(trainer: Trainer, rows: int, learning_rate: float) -> None:
    """Takes one step down the loss of the latest batch, which had that many rows."""
    _backward(trainer.network, trainer.gradient, trainer.transposed, rows)
    scale = 1.0
    if trainer.max_norm < math.inf:
        norm = _norm(trainer.gradient.weights)
        scale = 1.0 if norm <= trainer.max_norm else trainer.max_norm / norm
    _adam_step(trainer, np.float32(scale), learning_rate)


@compilable
def _backward(network: Network, gradient: Network, room: Singles, rows: int) -> None:
    widths, zero, one = network.widths, broadcast(np.float32(0)), broadcast(np.float32(1))
    for number in range(len(widths) - 2, -1, -1):
        inputs, _ = layer_values(network, number, rows)
        at_inputs, at_outputs = layer_values(gradient, number, rows)
        at_biases, at_matrix = layer_weights(gradient, number)
        multiply(inputs.T, at_outputs, at_matrix[: widths[number]])
        for unit in range(0, len(at_biases), LINE):
            sums = zero
            for row in range(rows):
                sums = sums + load(at_outputs, row * len(at_biases) + unit)
            store(at_biases, unit, sums)

        if number > 0:
            _, matrix = layer_weights(network, number)
            transposed = matrix_at(room, 0, matrix.shape[1], len(matrix))
            transpose(matrix, transposed)
            multiply(at_outputs, transposed[: widths[number + 1]], at_inputs)
            for at in range(0, inputs.size, LINE):
                values, errors = load(inputs, at), load(at_inputs, at)
                if network.is_tanh:
                    store(at_inputs, at, errors * (one - values * values))
                else:
                    store(at_inputs, at, where_positive(values, errors))


@compilable
def _norm(vector: Singles) -> float:
    squares = broadcast(np.float32(0))
    for i in range(0, len(vector), LINE):
        squares = squares + load(vector, i) * load(vector, i)
    return math.sqrt(total(squares))


@compilable
def _adam_step(trainer: Trainer, scale: np.float32, learning_rate: float) -> None:
    trainer.steps[0] += 1
    root_bias = math.sqrt(1 - BETA2 ** trainer.steps[0])
    rate = np.float32(learning_rate * root_bias / (1 - BETA1 ** trainer.steps[0]))
    epsilon = np.float32(EPSILON * root_bias)
    means, squares, weights = trainer.mean, trainer.mean_square, trainer.network.weights
    for i in range(len(weights)):
        slope = scale * trainer.gradient.weights[i]
        mean = means[i] + np.float32(1 - BETA1) * (slope - means[i])
        square = squares[i] + np.float32(1 - BETA2) * (slope * slope - squares[i])
        means[i], squares[i] = _flushed(mean), _flushed(square)
        weights[i] -= rate * mean / (np.sqrt(square) + epsilon)


@compilable
def _flushed(value: np.float32) -> np.float32:
    return np.float32(0) if abs(value) < np.float32(_NEGLIGIBLE) else value
