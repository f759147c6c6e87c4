"""LinPRUCB (Chou, Chiang, Lin and Lu, ACML 2014).

The paper's pseudo-code leaves out the updates of z and ẑ, which follow from its equation 5. It
decays by η, as here, where its prose implies η².
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.cholesky import factorise, panel_start
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.simd import (
    LANES,
    aligned_zeros,
    broadcast,
    fetch,
    load,
    padded,
    store,
)
from seedsweep_workloads.numerics.span import Span, empty_span, project
from seedsweep_workloads.numerics.vectors import copy_into
from seedsweep_workloads.online.policies.choosing import best_arm
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation

_IN_USE, _FACTORISED = 0, 1


class LinPRUCB(OnlinePolicy):
    """LinUCB whose other arms also learn, from optimistic pseudo-rewards that fade.

    With Q = λI + V + V̂, w = Q⁻¹(z + ẑ) and c = sqrt(xᵀQ⁻¹x), plays the largest wᵀx + α·c. Then

        the chosen arm   V += xxᵀ          z += r·x
        every other arm  V̂ = η·V̂ + xxᵀ     ẑ = η·ẑ + min(wᵀx + β·c, 1)·x
    """

    starts_alike = True

    alpha: float = Field(
        default=1.0, ge=0, description="α: the weight of the confidence bound in a choice."
    )
    beta: float = Field(default=0.5, ge=0, description="β: its weight in a pseudo-reward.")
    eta: float = Field(
        default=0.9,
        ge=0,
        le=1,
        description="η: the share of the pseudo-rewards that each round keeps.",
    )
    ridge: float = Field(default=1.0, ge=1e-6, description="λ: the ridge penalty.")

    def cost(self, problem: Problem) -> Cost:
        arms, dim = problem.arms, padded(problem.dim)
        return Cost(arms * (4e-8 + 2e-10 * dim**2 + 3.5e-12 * dim**3), 8 * (2 * arms + 1) * dim**2)

    def start(self, problem: Problem, seed: int) -> Agent:
        arms, columns = problem.arms, padded(problem.dim)
        v, v_hat, factor = aligned_zeros(3, arms, panel_start(columns // LANES + 1))
        for i in range(columns):
            v[:, panel_start(i // LANES) + LANES * i + i % LANES] = self.ridge
        reciprocals, z, z_hat = aligned_zeros(3, arms, columns)
        state = State(
            self.alpha,
            self.beta,
            self.eta,
            empty_span(problem.dim),
            v,
            v_hat,
            factor,
            reciprocals,
            z,
            z_hat,
            panels=np.zeros(2, np.int64),
            context=np.zeros(problem.dim),
            estimates=np.zeros(arms),
            widths=np.zeros(arms),
            scores=np.zeros(arms),
        )
        return Agent(state, choose, learn)


class State(NamedTuple):
    """The paper's matrices and vectors for each arm, in the basis of `span`."""

    alpha: float
    beta: float
    eta: float
    span: Span
    v: Floats  # λI + V, laid out as in cholesky.py
    v_hat: Floats
    factor: Floats  # Q, and then L, where LLᵀ = Q
    reciprocals: Floats
    z: Floats
    z_hat: Floats
    panels: Integers  # how many of `factor`'s are in use, and how many of those are factorised
    context: Floats  # the latest x
    estimates: Floats  # its wᵀx
    widths: Floats  # its c
    scores: Floats


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks the arm with the highest upper confidence bound."""
    _evaluate(state, observation.context)
    for arm in range(len(state.scores)):
        state.scores[arm] = state.estimates[arm] + state.alpha * state.widths[arm]
    return best_arm(state.scores, observation.available, rng)


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Teaches the chosen arm its reward, and every other arm its pseudo-reward."""
    _evaluate(state, feedback.observation.context)
    x = state.span.coordinates[: LANES * state.panels[_IN_USE]]
    for arm in range(len(state.scores)):
        v, v_hat, q = state.v[arm], state.v_hat[arm], state.factor[arm]
        if arm == feedback.arm:
            _absorb(v, state.z[arm], 1.0, x, feedback.reward, v_hat, q)
        else:
            pseudo_reward = min(state.estimates[arm] + state.beta * state.widths[arm], 1.0)
            _absorb(v_hat, state.z_hat[arm], state.eta, x, pseudo_reward, v, q)
    state.panels[_FACTORISED] = 0  # it starts afresh, since the decay is no change of rank one


@compilable
def _absorb(
    matrix: Floats, vector: Floats, decay: float, x: Floats, target: float, other: Floats, q: Floats
) -> None:
    """Sets vector = decay·vector + target·x, matrix = decay·matrix + xxᵀ, q = matrix + other."""
    kept = broadcast(decay)
    for panel in range(len(x) // LANES):
        i = LANES * panel
        store(vector, i, kept * load(vector, i) + broadcast(target) * load(x, i))
        for j in range(i + LANES):
            at = panel_start(panel) + LANES * j
            column = kept * load(matrix, at) + broadcast(x[j]) * load(x, i)
            store(matrix, at, column)
            store(q, at, column + load(other, at))


@compilable
def _evaluate(state: State, x: Floats) -> None:
    """Fills `estimates` and `widths`, unless it has just done so, as when it learns at once."""
    is_known = state.panels[_FACTORISED] > 0
    for i in range(len(x)):
        is_known &= state.context[i] == x[i]
    if not is_known:
        copy_into(x, state.context)
        _solve(state)


@subroutine
def _solve(state: State) -> None:
    """With s = L⁻¹x and y = L⁻¹(z + ẑ), wᵀx = yᵀs and c = ‖s‖. Both come from the border."""
    project(state.span, state.context)
    x = state.span.coordinates[: padded(state.span.rank[0])]
    panels, border = len(x) // LANES, panel_start(len(x) // LANES)
    for arm in range(len(state.scores)):
        factor = state.factor[arm]
        for at in range(panel_start(state.panels[_IN_USE]), border):  # if the span has grown
            factor[at] = state.v[arm, at]
        for i in range(len(x)):
            store(factor, border + LANES * i, broadcast(x[i]))
            factor[border + LANES * i + 1] = state.z[arm, i] + state.z_hat[arm, i]
    factorise(state.factor, state.reciprocals, panels, state.panels[_FACTORISED])
    state.panels[:] = panels

    for arm in range(len(state.scores)):
        factor, sums = state.factor[arm], broadcast(0.0)
        for at in range(border, border + LANES * len(x), LANES):
            sums = sums + load(factor, at) * broadcast(fetch(factor, at))
        store(factor, border, sums)  # sᵀs in the first lane, and yᵀs in the second
        state.widths[arm], state.estimates[arm] = math.sqrt(factor[border]), factor[border + 1]
