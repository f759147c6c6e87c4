"""A ridge regression for each arm, kept up to date a round at a time.

A⁻¹ is symmetric, so only a half H is kept, with A⁻¹ = H + Hᵀ. H is cut into strips of eight
columns. A strip starts at the square on the diagonal, which holds half of A⁻¹'s values, and its
rows lie one after another. That halves the work, and keeps five arms of 32 columns in the
first-level cache.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.simd import (
    LANES,
    aligned_zeros,
    broadcast,
    fetch,
    load,
    padded,
    store,
    total,
)
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Feedback

_AT_ONCE = 4  # rows or arms, so that no sum waits for the one before it


class Ridge(NamedTuple):
    """Each arm's regression, with A = λI + Σxxᵀ and θ = A⁻¹Σrx over its own rounds.

    Columns are padded to whole SIMD vectors.
    """

    half: Floats  # [arms, rows of all the strips, lanes]
    theta: Floats  # [arms, columns]
    v: Floats  # [arms, columns]: Hᵀx, and during an update A⁻¹x
    variances: Floats  # [arms]: xᵀA⁻¹x, or NaN until it and `v` are worked out for this x
    x: Floats  # [columns]: the context that was set last
    values: Floats  # those of x that aren't zero
    places: Integers  # where the row of each lies in a strip
    firsts: Integers  # for each strip, the first of them that it has a row for; then their count


class RidgePolicy(OnlinePolicy):
    """The base of the policies that keep a ridge regression for each arm."""

    starts_alike = True

    # Below its limit, rounding spoils the updated inverse.
    ridge: float = Field(default=1.0, ge=1e-6, description="λ: the ridge penalty.")

    def cost(self, problem: Problem) -> Cost:
        size = padded(problem.dim) * (padded(problem.dim) + LANES) / 2
        return Cost(5e-8 + 4e-11 * (problem.arms + 3) * size, 8 * problem.arms * size)

    def model(self, problem: Problem) -> Ridge:
        """Returns regressions that have seen no round."""
        arms, columns = problem.arms, padded(problem.dim)
        lengths = np.arange(columns, 0, -LANES)
        half = aligned_zeros(arms, lengths.sum(), LANES)
        for start in lengths.cumsum() - lengths:
            half[:, start : start + LANES] = np.eye(LANES) / (2 * self.ridge)
        theta, v = aligned_zeros(2, arms, columns)
        x = aligned_zeros(columns)
        x[0] = np.nan  # so that the first context counts as new
        listed = np.zeros(columns + _AT_ONCE), np.zeros(columns + _AT_ONCE, np.int64)
        firsts = np.zeros(len(lengths) + 1, np.int64)
        return Ridge(half, theta, v, np.full(arms, np.nan), x, *listed, firsts)


@compilable
def set_context(model: Ridge, x: Floats) -> None:
    """Makes x the context of the calls that follow. Its zeros then cost Hᵀx nothing."""
    is_new = False
    for i in range(len(x)):
        is_new |= model.x[i] != x[i]
    if not is_new:  # as when it learns straight after choosing
        return
    for arm in range(len(model.variances)):
        model.variances[arm] = math.nan
    count = 0
    for i in range(len(x)):
        if i % LANES == 0:
            model.firsts[i // LANES] = count
        model.x[i], model.values[count], model.places[count] = x[i], x[i], LANES * i
        count += x[i] != 0
    model.firsts[len(model.x) // LANES] = count
    for spare in range(count, count + _AT_ONCE - 1):
        model.values[spare], model.places[spare] = 0.0, LANES * (len(model.x) - 1)


@compilable
def estimate(model: Ridge, arm: int) -> float:
    """Returns the arm's θᵀx, for the context that was set."""
    return _times_x(model, model.theta, arm)


@compilable
def estimate_all(model: Ridge, x: Floats, estimates: Floats) -> None:
    """Sets the context, and fills `estimates` with each arm's θᵀx."""
    set_context(model, x)
    for arm in range(len(estimates)):
        estimates[arm] = estimate(model, arm)


@compilable
def find_variances(model: Ridge, x: Floats) -> None:
    """Sets the context, and fills `variances` with each arm's xᵀA⁻¹x = 2·xᵀHx."""
    set_context(model, x)
    arms = len(model.variances)
    grouped = arms - arms % _AT_ONCE
    for arm in range(0, grouped, _AT_ONCE):
        _project_four(model, arm)
    for arm in range(grouped, arms):
        _project(model, arm)
    for arm in range(arms):
        model.variances[arm] = 2 * _times_x(model, model.v, arm)


@compilable
def add_round(model: Ridge, feedback: Feedback) -> None:
    """Adds a round to the regression of the arm that was chosen."""
    set_context(model, feedback.observation.context)
    update(model, feedback.arm, feedback.reward, 1.0)


@compilable
def update(model: Ridge, arm: int, reward: float, sign: float) -> None:
    """Adds a round, or with a sign of −1 removes one, by Sherman and Morrison's formula.

    With v = A⁻¹x and s = 1 ± xᵀv, A⁻¹ ∓= vvᵀ/s and θ ±= v·(r − θᵀx)/s.
    """
    if math.isnan(model.variances[arm]):
        _project(model, arm)
        model.variances[arm] = 2 * _times_x(model, model.v, arm)
    gain = sign / (1 + sign * model.variances[arm])
    half, v, columns = model.half, model.v[arm], len(model.x)
    model.variances[arm] = math.nan
    for i in range(0, columns, _AT_ONCE):  # v += Hx
        a = b = c = d = broadcast(0.0)
        for strip in range(i // LANES + 1):
            x, at = load(model.x, LANES * strip), _origin(model, arm, strip) + LANES * i
            a, b = a + x * load(half, at), b + x * load(half, at + LANES)
            c, d = c + x * load(half, at + 2 * LANES), d + x * load(half, at + 3 * LANES)
        v[i], v[i + 1] = v[i] + total(a), v[i + 1] + total(b)
        v[i + 2], v[i + 3] = v[i + 2] + total(c), v[i + 3] + total(d)

    step = broadcast(gain * (reward - estimate(model, arm)))
    for strip in range(columns // LANES):
        j, origin = LANES * strip, _origin(model, arm, strip)
        weights = arm * columns + j
        store(model.theta, weights, load(model.theta, weights) + step * load(v, j))
        for square in range(j, columns, LANES):
            scaled = load(v, j) * broadcast(gain / 2 if square == j else gain)
            for k in range(LANES):
                at = origin + LANES * (square + k)
                store(half, at, load(half, at) - broadcast(fetch(v, square + k)) * scaled)


@compilable
def _origin(model: Ridge, arm: int, strip: int) -> int:
    """Returns where the strip's row 0 would be. Its row i is `LANES` × i further on."""
    rows_before = strip * len(model.x) - LANES * strip * (strip + 1) // 2
    return int(LANES * (arm * model.half.shape[1] + rows_before))


@compilable
def _times_x(model: Ridge, rows: Floats, arm: int) -> float:
    columns, sums = len(model.x), broadcast(0.0)
    for j in range(0, columns, LANES):
        sums = sums + load(rows, arm * columns + j) * load(model.x, j)
    return total(sums)


@compilable
def _project(model: Ridge, arm: int) -> None:
    """Sets v = Hᵀx, four rows at a time."""
    half, values, places, columns = model.half, model.values, model.places, len(model.x)
    for strip in range(columns // LANES):
        origin = _origin(model, arm, strip)
        a = b = c = d = broadcast(0.0)
        for k in range(model.firsts[strip], model.firsts[columns // LANES], _AT_ONCE):
            a = a + broadcast(fetch(values, k)) * load(half, origin + fetch(places, k))
            b = b + broadcast(fetch(values, k + 1)) * load(half, origin + fetch(places, k + 1))
            c = c + broadcast(fetch(values, k + 2)) * load(half, origin + fetch(places, k + 2))
            d = d + broadcast(fetch(values, k + 3)) * load(half, origin + fetch(places, k + 3))
        store(model.v, arm * columns + LANES * strip, (a + b) + (c + d))


@compilable
def _project_four(model: Ridge, arm: int) -> None:
    """Does the same for this arm and the next three, which share the loads of x."""
    half, columns, size = model.half, len(model.x), LANES * model.half.shape[1]
    for strip in range(columns // LANES):
        origin = _origin(model, arm, strip)
        a = b = c = d = broadcast(0.0)
        for k in range(model.firsts[strip], model.firsts[columns // LANES]):
            x, at = broadcast(fetch(model.values, k)), origin + fetch(model.places, k)
            a, b = a + x * load(half, at), b + x * load(half, at + size)
            c, d = c + x * load(half, at + 2 * size), d + x * load(half, at + 3 * size)
        for other, sums in enumerate((a, b, c, d), arm):
            store(model.v, other * columns + LANES * strip, sums)
