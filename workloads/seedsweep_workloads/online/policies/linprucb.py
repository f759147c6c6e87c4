"""LinPRUCB (Chou, Chiang, Lin and Lu, ACML 2014).

The paper's pseudo-code leaves out the updates of z and ẑ, which follow from its equation 5. It
decays by η, as here, where its prose implies η².
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.cholesky import ROWS, factorise, solve
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.simd import LANES, aligned_zeros, broadcast, load, padded, store
from seedsweep_workloads.numerics.vectors import dot
from seedsweep_workloads.online.policies.choosing import best_arm
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Choice, Feedback, Observation


class LinPRUCB(OnlinePolicy):
    """LinUCB whose other arms also learn, from optimistic pseudo-rewards that fade.

    With Q = λI + V + V̂, w = Q⁻¹(z + ẑ) and c = sqrt(xᵀQ⁻¹x), plays the largest wᵀx + α·c. Then

        the chosen arm   V += xxᵀ          z += r·x
        every other arm  V̂ = η·V̂ + xxᵀ     ẑ = η·ẑ + min(wᵀx + β·c, 1)·x
    """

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
        return Cost(arms * (2e-7 + 6e-10 * dim**2 + 8e-12 * dim**3), 8 * 3 * arms * dim**2)

    def start(self, problem: Problem, seed: int) -> Agent:
        arms, columns, rows = problem.arms, padded(problem.dim), padded(problem.dim, ROWS)
        v, v_hat, u = aligned_zeros(3, arms, columns // LANES, rows, LANES)
        i = np.arange(rows)
        v[:, i // LANES, i, i % LANES] = self.ridge
        u[:, i // LANES, i, i % LANES] = self.ridge**-0.5
        z, z_hat, y = aligned_zeros(3, arms, columns)
        x, solved = aligned_zeros(2, columns)
        state = State(
            self.alpha, self.beta, self.eta, v, v_hat, u, z, z_hat, y, x, solved, np.zeros(arms)
        )
        return Agent(state, choose, learn)


class State(NamedTuple):
    """The paper's matrices and vectors, for each arm."""

    alpha: float
    beta: float
    eta: float
    v: Floats  # λI + V for each arm, laid out as in cholesky.py
    v_hat: Floats
    u: Floats  # U, where UᵀU = Q
    z: Floats  # [arms, columns]
    z_hat: Floats
    y: Floats  # U⁻ᵀ(z + ẑ)
    x: Floats  # [columns]: the context, padded
    solved: Floats
    scores: Floats


@compilable
def _optimistic(state: State, arm: int, x: Floats, weight: float) -> float:
    """Returns wᵀx + weight·c. With s = U⁻ᵀx, wᵀx = yᵀs and c = ‖s‖."""
    s = state.solved
    for i in range(len(x)):
        s[i] = x[i]
    solve(state.u[arm], s)
    return dot(state.y[arm], s) + weight * math.sqrt(dot(s, s))


@compilable
def choose(state: State, observation: Observation, rng: np.random.Generator) -> Choice:
    """Picks the arm with the highest upper confidence bound."""
    for arm in range(len(state.scores)):
        state.scores[arm] = _optimistic(state, arm, observation.context, state.alpha)
    return best_arm(state.scores, rng)


@compilable
def learn(state: State, feedback: Feedback) -> None:
    """Teaches the chosen arm its reward, and every other arm its pseudo-reward."""
    x = feedback.observation.context
    for i in range(len(x)):
        state.x[i] = x[i]
    for arm in range(len(state.scores)):
        v, v_hat, u = state.v[arm], state.v_hat[arm], state.u[arm]
        z, z_hat = state.z[arm], state.z_hat[arm]
        if arm == feedback.arm:
            _absorb(v, z, 1.0, state.x, feedback.reward, v_hat, u)
        else:
            pseudo_reward = min(_optimistic(state, arm, x, state.beta), 1.0)
            _absorb(v_hat, z_hat, state.eta, state.x, pseudo_reward, v, u)
        factorise(u)  # afresh, since the decay is not a change of rank one
        for i in range(len(x)):
            state.y[arm, i] = z[i] + z_hat[i]
        solve(u, state.y[arm])


@compilable
def _absorb(
    matrix: Floats, vector: Floats, decay: float, x: Floats, target: float, other: Floats, q: Floats
) -> None:
    """Sets vector = decay·vector + target·x, matrix = decay·matrix + xxᵀ, q = matrix + other."""
    strips, rows, _ = matrix.shape
    for strip in range(strips):
        j, kept = LANES * strip, broadcast(decay)
        store(vector, j, kept * load(vector, j) + broadcast(target) * load(x, j))
        for i in range(min(j + LANES, rows)):
            at = LANES * (strip * rows + i)
            row = kept * load(matrix, at) + broadcast(x[i]) * load(x, j)
            store(matrix, at, row)
            store(q, at, row + load(other, at))
