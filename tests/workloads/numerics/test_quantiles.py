import numpy as np
import pytest
from scipy import stats

from seedsweep_workloads.numerics import counters
from seedsweep_workloads.numerics.quantiles import make_normal, quantile, tables


def every_kind_of_uniform():
    """Numbers that the counters can give, from all over both tails."""
    rng = np.random.default_rng(0)
    words = [0, 2**31 - 1, *rng.integers(2**31, size=300), *np.floor(2 ** rng.uniform(0, 31, 700))]
    lower = (np.array(words) + 0.5) / 2**32
    return np.concatenate([lower, 1 - lower])


@pytest.mark.parametrize("shape", [0.01, 0.3, 1, 3.7, 1e4])
def test_a_gamma_draw_is_scipys_quantile_to_a_millionth_of_a_deviation(shape):
    table, uniforms, law = tables([7.0, shape]), every_kind_of_uniform(), stats.gamma(shape)
    found = [quantile(table, 2, uniform) for uniform in uniforms]
    assert np.abs(found - law.ppf(uniforms)).max() < 1e-6 * law.std()


def test_a_normal_draw_is_too():
    draws = every_kind_of_uniform().reshape(-1, 2)
    exact = stats.norm.ppf(draws)
    make_normal(tables([]), draws)
    assert np.abs(draws - exact).max() < 1e-6


def test_the_counters_are_splitmix64s_words_from_any_place_on():
    """The published first outputs for a seed of 1234567."""
    words = np.array([6457827717110365317, 3203168211198807973, 9817491932198370423], np.uint64)
    expected = (words.view(np.int32).reshape(-1, 1) + 0.5) / 2**32 + 0.5
    assert np.array_equal(counters.uniforms(1234567, 0, 6, 1), expected)
    assert np.array_equal(counters.uniforms(1234567, 2, 3, 1), expected[2:5])
