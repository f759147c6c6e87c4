import numpy as np
import pytest

from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.numerics.elementary import exp_of_negative, tanh
from seedsweep_workloads.numerics.simd import load, store


def applied(function, values):
    @compiled
    def apply(values):
        for at in range(0, len(values), 64 // values.itemsize):
            store(values, at, function(load(values, at)))

    results = values.copy()
    apply(results)
    return results


def test_tanh_is_within_a_millionth_and_keeps_nan():
    x = np.array([*np.linspace(-12, 12, 16_000 - 4), np.inf, -1e30, 1e-20, np.nan], np.float32)
    assert applied(tanh, x) == pytest.approx(np.tanh(x.astype(float)), abs=1e-6, nan_ok=True)


def test_exp_is_close_above_0_until_it_is_negligible_and_exact_at_both_ends():
    x = np.array([0, -np.inf, *np.linspace(-255, 0, 16_000 - 2)])
    found = applied(exp_of_negative, x)
    assert found == pytest.approx(np.exp(x), abs=1e-13)
    assert found[:2].tolist() == [1, 0]
    assert (np.diff(found[1:]) > 0).all()
