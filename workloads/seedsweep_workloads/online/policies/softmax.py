"""From a network's logits to the probabilities of the available arms."""

import math

from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers
from seedsweep_workloads.numerics.compiling import subroutine
from seedsweep_workloads.numerics.elementary import exp_of_negative
from seedsweep_workloads.numerics.network import Network
from seedsweep_workloads.numerics.simd import LANES, broadcast, load, store, total
from seedsweep_workloads.online.policies.divergence import require_bounded


@subroutine
def softmax(network: Network, masks: Booleans, rows: Integers, probabilities: Floats) -> None:
    """Fills a row of `probabilities`, whose columns are padded, for each of the latest batch's.

    `rows` says which of the masks each has. If they have no columns, every arm is available. Each
    pass goes through the whole batch, so that no row waits for the one before it.
    """
    logits, arms, columns = network.outputs, network.widths[-1], probabilities.shape[1]
    for at in range(0, len(rows) * columns, LANES):
        store(probabilities, at, broadcast(-math.inf))
    for i, row in enumerate(rows):
        top = -math.inf
        for arm in range(arms):
            require_bounded(logits[i, arm])
            if not masks.shape[1] or masks[row, arm]:
                probabilities[i, arm] = logits[i, arm]
                top = logits[i, arm] if logits[i, arm] > top else top
        for arm in range(arms):
            probabilities[i, arm] -= top

    for at in range(0, len(rows) * columns, LANES):
        store(probabilities, at, exp_of_negative(load(probabilities, at)))

    for start in range(0, len(rows) * columns, columns):
        sums = broadcast(0.0)
        for at in range(start, start + columns, LANES):
            sums = sums + load(probabilities, at)
        for at in range(start, start + columns, LANES):
            store(probabilities, at, load(probabilities, at) / broadcast(total(sums)))
