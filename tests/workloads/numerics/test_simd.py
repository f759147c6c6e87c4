"""The compiled arithmetic that the fast policies and worlds rest on."""

import itertools

import numpy as np
import pytest
from scipy import stats

from seedsweep_workloads.numerics import counters
from seedsweep_workloads.numerics.cholesky import factorise, panel_start
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.numerics.simd import (
    aligned_zeros,
    broadcast,
    fetch,
    load,
    maximum,
    store,
    total,
    transpose_square,
)
from seedsweep_workloads.numerics.span import empty_span, project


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


def transposed_between_rows(source, target):
    transpose_square(source, 3, 40, target, 5, 21)


@pytest.mark.parametrize("run", [transposed_between_rows, compiled(transposed_between_rows)])
def test_a_square_is_transposed_from_and_into_longer_rows(run):
    source, target = np.arange(640, dtype="f").reshape(16, 40), np.zeros((16, 21), "f")
    run(source, target)
    assert np.array_equal(target, np.pad(source[:, 3:19].T, ((0, 0), (5, 0))))


@pytest.mark.parametrize("panels", [1, 2, 5, 16])
def test_cholesky_is_lapacks_whether_in_one_go_or_panel_by_panel(panels):
    rng, size = np.random.default_rng(panels), 8 * panels
    rows, borders = rng.normal(size=(3, 2 * size, size)), rng.normal(size=(3, 8, size))
    q = rows.transpose(0, 2, 1) @ rows
    expected = np.linalg.solve(np.linalg.cholesky(q), borders.transpose(0, 2, 1))

    def set_panel(panel, values):
        start = panel_start(panel)
        matrices[:, start : start + values[0].size] = values.transpose(0, 2, 1).reshape(3, -1)

    matrices, reciprocals = np.zeros((3, panel_start(panels + 1))), np.zeros((3, size))
    for steps in [0, panels], range(panels + 1):
        for done, wanted in itertools.pairwise(steps):
            for panel in range(done, wanted):
                set_panel(panel, q[:, 8 * panel : 8 * panel + 8, : 8 * panel + 8])
            set_panel(wanted, borders[:, :, : 8 * wanted])
            compiled_factorise(matrices, reciprocals, wanted, done)
        solved = matrices[:, panel_start(panels) :][:, : 8 * size]
        assert solved.reshape(expected.shape) == pytest.approx(expected)


compiled_factorise, compiled_project = compiled(factorise), compiled(project)


@pytest.mark.parametrize(("dim", "rank"), [(1, 1), (17, 15), (40, 40), (125, 60)])
def test_the_span_has_the_contexts_rank_and_keeps_their_inner_products(dim, rank):
    rng, span, coordinates = np.random.default_rng(dim), empty_span(dim), []
    contexts = rng.normal(size=(300, rank)) @ rng.normal(size=(rank, dim))
    contexts *= 10.0 ** rng.integers(-6, 6, (300, 1))
    for context in contexts:
        compiled_project(span, context)
        coordinates.append(span.coordinates.copy())
    assert span.rank[0] == rank
    lengths = np.linalg.norm(contexts, axis=1, keepdims=True)
    before, after = contexts / lengths, np.array(coordinates) / lengths
    assert after @ after.T == pytest.approx(before @ before.T, abs=1e-10)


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
