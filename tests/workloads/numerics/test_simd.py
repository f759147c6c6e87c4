"""The compiled arithmetic that the fast policies and worlds rest on."""

import numpy as np
import pytest
from scipy import stats

from seedsweep_workloads.numerics import counters
from seedsweep_workloads.numerics.cholesky import factorise, solve
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.numerics.simd import (
    aligned_zeros,
    broadcast,
    fetch,
    load,
    maximum,
    store,
    total,
)


def every_operation(numbers, places):
    a, b = load(numbers, 3), load(numbers, fetch(places, 1))
    store(numbers, 20, maximum(a, b) * broadcast(fetch(numbers, 2)) - a / b + a)
    return total(a * b)


def test_lanes_compute_what_numpy_does():
    plain, places = np.random.default_rng(0).normal(size=(4, 8)), np.array([0, 9])
    fast = plain.copy()
    assert compiled(every_operation)(fast, places) == pytest.approx(every_operation(plain, places))
    assert fast == pytest.approx(plain)
    assert all(aligned_zeros(size, 3).ctypes.data % 64 == 0 for size in range(1, 20))


@compiled
def factorise_and_solve(u, x):
    factorise(u)
    solve(u, x)


@pytest.mark.parametrize("size", [4, 8, 12, 36, 128])
def test_cholesky_is_lapacks(size):
    rng, columns = np.random.default_rng(size), -(-size // 8) * 8
    rows, x = rng.normal(size=(2 * size, size)), np.pad(rng.normal(size=size), (0, columns - size))
    q, expected = rows.T @ rows, np.linalg.solve(np.linalg.cholesky(rows.T @ rows), x[:size])
    strips = np.pad(q, ((0, 0), (0, columns - size))).reshape(size, -1, 8).transpose(1, 0, 2).copy()
    factorise_and_solve(strips, x)
    assert x == pytest.approx(np.pad(expected, (0, columns - size)))


def test_counted_numbers_are_splitmix64s_halves_and_uniform():
    # The generator's first two words from the seed 1234567, a widely published test of it.
    halves = np.array([6457827717110365317, 3203168211198807973], np.uint64).view(np.int32)
    assert counters.uniforms(1234567, 0, 1, 4, -(2.0**31), 2.0**31)[0].tolist() == list(
        halves + 0.5
    )
    table = counters.uniforms(counters.key(0, "test"), 0, 40_000, 5, 0.0, 1.0)
    assert np.array_equal(
        table[30:40], counters.uniforms(counters.key(0, "test"), 30, 10, 5, 0.0, 1.0)
    )
    assert stats.kstest(table.ravel(), "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef(np.hstack([table[1:], table[:-1]]).T) - np.eye(10)).max() < 0.02
