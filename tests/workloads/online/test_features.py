import itertools

import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

from seedsweep.core.errors import UserError
from seedsweep_workloads.numerics.variables import Category, Number, encode
from seedsweep_workloads.online.features import Expansion


def test_raw_is_an_intercept_standardised_numbers_and_one_hot_categories():
    variables = [
        Number("n", 10, 2),
        Category("two", ("a", "b")),
        Category("three", ("x", "y", "z")),
    ]
    values = {"n": np.array([8.0, 14.0]), "two": np.array([0, 1]), "three": np.array([2, 0])}
    assert encode(variables, values, 2).tolist() == [[1, -1, 0, 0, 0, 1], [1, 2, 1, 1, 0, 0]]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("feature_set", ["interactions", "polynomial"])
def test_expansions_are_scikit_learns_without_zero_and_repeated_columns(seed, feature_set):
    rng = np.random.default_rng(seed)
    levels = rng.choice([0, 0, 1, 2, 3, 4], size=rng.integers(0, 5))  # 0 stands for a number
    variables = [
        Category(str(i), tuple("abcd"[:n])) if n else Number(str(i)) for i, n in enumerate(levels)
    ]
    values = {
        str(i): rng.integers(n, size=500) if n else rng.normal(size=500)
        for i, n in enumerate(levels)
    }
    raw = encode(variables, values, 500)

    expansion = Expansion(variables, feature_set)
    ours = [column.tobytes() for column in expansion(raw).T + 0.0]

    products = PolynomialFeatures(2, interaction_only=feature_set == "interactions")
    theirs = {column.tobytes() for column in products.fit_transform(raw).T + 0.0 if column.any()}
    if feature_set == "interactions":
        theirs -= {(column**2).tobytes() for column in raw.T if len(set(column)) > 2}
    assert sorted(ours) == sorted(theirs)
    assert expansion.width == len(ours)


def test_a_two_valued_number_has_no_square():
    assert Expansion([Number("a", two_valued=True), Number("b")], "polynomial").width == 5


def test_too_many_columns_are_refused_before_any_is_made():
    variables = list(itertools.repeat(Number("x"), 9_000))
    with pytest.raises(UserError, match=r"40,504,501 columns.*limit is 10,000"):
        Expansion(variables, "interactions")
