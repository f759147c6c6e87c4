"""Fitted truth: a linear model of each arm's preference stands in for the preference."""

import warnings
from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats

ROWS = 5_000


class Fit(NamedTuple):
    """A linear model of each arm's preference."""

    weights: Floats  # [features, arms]; the first feature is the intercept
    models: list[str]  # the one that was chosen for each arm


def fit(contexts: Floats, preferences: Floats) -> Fit:
    """Chooses among ridge, lasso and SGD regression by cross-validated mean squared error."""
    # Slow to import, and a worker needs only the weights.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import Lasso, Ridge, SGDRegressor
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline
    from threadpoolctl import threadpool_limits

    # Without a random_state, Lasso and SGDRegressor draw from NumPy's global generator.
    grid = [
        {"model": [Ridge()], "model__alpha": [0.1, 10, 1000]},
        {"model": [Lasso(precompute=True, random_state=0)], "model__alpha": [1e-4, 1e-3, 1e-2]},
        {"model": [SGDRegressor(eta0=1e-3, random_state=0)], "model__alpha": [1e-4, 1e-2]},
    ]
    search = GridSearchCV(
        Pipeline([("model", Ridge())]), grid, scoring="neg_mean_squared_error", cv=3
    )
    weights, models = [], []
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # such a candidate just scores worse
        for preference in preferences.T:
            model = search.fit(contexts, preference).best_estimator_["model"]
            weights.append(model.coef_.copy())
            weights[-1][0] += np.asarray(model.intercept_).item()
            models.append(f"{type(model).__name__}(alpha={model.alpha})")
    return Fit(np.stack(weights, axis=1), models)
