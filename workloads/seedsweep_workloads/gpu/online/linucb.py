"""LinUCB as one kernel: a program plays a replica's whole block, with its state in registers."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from seedsweep_workloads.gpu.counters import keys, table
from seedsweep_workloads.gpu.device import FUSED, device
from seedsweep_workloads.gpu.online.cells import linucb_shape
from seedsweep_workloads.online.environment import BLOCK
from seedsweep_workloads.online.policies.choosing import TOLERANCE
from seedsweep_workloads.online.policies.linucb import LinUCB
from seedsweep_workloads.online.policy import Problem

_COLUMNS_A_WARP = 64  # of all the arms': two for each thread, which it loads as one
_NUMBERS_A_WARP = 2048  # of the inverses: 128 registers of each thread, or half of them
_MOST_REGISTERS = 168  # a thread's, so that three replicas of four warps share a multiprocessor


class Player:
    """LinUCB's replicas in a one-step world."""

    def __init__(self, policy: LinUCB, problem: Problem, seeds: range, stack: int) -> None:
        self._problem = problem
        arms, dim = linucb_shape(problem)
        exact: dict[str, Any] = {"dtype": torch.float64, "device": device()}
        start = torch.eye(dim, **exact) / policy.ridge
        self._state = (
            start.repeat(len(seeds), 1, arms),
            torch.zeros(len(seeds), arms * dim, **exact),
            torch.zeros(len(seeds), 4 * arms * dim, **exact),
            torch.tensor([policy.alpha, TOLERANCE], **exact),  # a plain argument would be float32
        )
        self._keys = keys(seeds, "ties")

    def play(self, block: int, contexts: Tensor, rewards: Tensor) -> tuple[Tensor, Tensor]:
        """Plays a block, as `one_step.Player` describes."""
        replicas, rounds, _ = rewards.shape
        tie_draws = table(self._keys, block * BLOCK, rounds, 1)
        arms, tied = (tie_draws.new_empty(replicas, rounds, dtype=torch.int64) for _ in range(2))
        tensors = *self._state, contexts.contiguous(), rewards.contiguous(), tie_draws, arms, tied
        kernel[(replicas,)](*tensors, rounds, **options(self._problem), **FUSED)
        return arms, 1 / tied.double()


def options(problem: Problem) -> dict[str, int]:
    """Returns the kernel's constants and launch options for a problem's size."""
    arms, dim = linucb_shape(problem)
    warps = max(
        1, dim // 16, min(8, arms * dim // _COLUMNS_A_WARP), arms * dim**2 // _NUMBERS_A_WARP
    )
    shape = {"ARMS": problem.arms, "DIM": problem.dim, "A": arms, "D": dim}
    return shape | {"num_warps": warps} | ({"maxnreg": _MOST_REGISTERS} if warps <= 4 else {})


@triton.jit  # type: ignore[untyped-decorator]
def kernel(  # type: ignore[no-untyped-def]
    inverses, thetas, boards, constants, contexts, rewards, tie_draws, choices, ties, rounds,
    ARMS: tl.constexpr, DIM: tl.constexpr, A: tl.constexpr, D: tl.constexpr,
) -> None:  # fmt: skip
    """Plays a block by the equations of `policies/ridge.py`. A and D are arms and columns, padded.

    The arms' inverses lie side by side: column c is arm a's column j. Triton deals the last axis
    out among threads, so each holds whole columns, and works out its part of A⁻¹x alone.
    """
    replica, i, c = tl.program_id(0).to(tl.int64), tl.arange(0, D)[:, None], tl.arange(0, A * D)
    a, j = c // D, c % D
    columns, cells = replica * A * D + c, (replica * D + i) * A * D + c
    inverse, theta = tl.load(inverses + cells), tl.load(thetas + columns)
    alpha, tolerance = tl.load(constants), tl.load(constants + 1)
    coming = tl.load(contexts + replica * rounds * DIM + j, mask=j < DIM, other=0.0)
    for t in range(rounds):
        at = replica * rounds + t
        x_i, x_j = tl.load(contexts + at * DIM + i, mask=i < DIM, other=0.0), coming
        # Fetched a round early, so that no round waits for its context.
        following = replica * rounds + tl.minimum(t + 1, rounds - 1)
        coming = tl.load(contexts + following * DIM + j, mask=j < DIM, other=0.0)
        v = tl.sum(inverse * x_i, axis=0)
        variance, estimate = _by_arm(v * x_j, A, D), _by_arm(theta * x_j, A, D)
        root = tl.rsqrt(1 + variance)
        scaled = v * root  # both factors of the update alike, so A⁻¹ stays symmetric
        score = estimate + alpha * tl.sqrt(variance)

        # Threads meet once a round, at a board in memory, and each then finds the choice itself.
        # Of two boards in turn, a quick warp can't spoil a slow one's.
        board = boards + (2 * replica + t % 2) * 2 * A * D
        scores = board + A * D
        tl.store(board + c, scaled)
        # An infinite top leaves no arm among the best, which is how a broken score is reported.
        tl.store(scores + c, tl.where(score - score == 0, score, float("inf")))
        tl.debug_barrier()
        least = _least_of_best(scores, tolerance, ARMS, D)
        chosen, tied = _nth_best(scores, least, 0, ARMS, D)
        if tied > 1:
            drawn = (tl.load(tie_draws + at) * tied).to(tl.int32)
            chosen, _ = _nth_best(scores, least, drawn, ARMS, D)
        tl.store(choices + at, chosen)
        tl.store(ties + at, tied)

        reward, scaled = tl.load(rewards + at * ARMS + chosen), tl.where(a == chosen, scaled, 0.0)
        inverse -= tl.load(board + chosen * D + i) * scaled
        theta += scaled * (root * (reward - estimate))
    tl.store(inverses + cells, inverse)
    tl.store(thetas + columns, theta)


@triton.jit  # type: ignore[untyped-decorator]
def _by_arm(values, A: tl.constexpr, D: tl.constexpr):  # type: ignore[no-untyped-def]
    """Gives each column the sum of its arm's."""
    sums = tl.sum(tl.reshape(values, [A, D]), axis=1, keep_dims=True)
    return tl.reshape(tl.broadcast_to(sums, [A, D]), [A * D])


@triton.jit  # type: ignore[untyped-decorator]
def _least_of_best(scores, tolerance, ARMS: tl.constexpr, D: tl.constexpr):  # type: ignore[no-untyped-def]
    top = tl.load(scores)
    for arm in range(1, ARMS):
        score = tl.load(scores + arm * D)
        top = tl.where(score > top, score, top)
    return top - tolerance * tl.maximum(tl.abs(top), 1.0)


@triton.jit  # type: ignore[untyped-decorator]
def _nth_best(scores, least, n, ARMS: tl.constexpr, D: tl.constexpr):  # type: ignore[no-untyped-def]
    """Returns the nth of the arms that tie for the best, counting from 0, and their number."""
    nth, tied = 0, 0
    for arm in range(ARMS):
        is_best = tl.load(scores + arm * D) >= least
        nth = tl.where(is_best & (tied == n), arm, nth)
        tied += is_best.to(tl.int32)
    return nth, tied
