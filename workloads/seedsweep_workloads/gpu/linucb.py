"""LinUCB as one kernel: a program plays a replica's whole block, with its state in registers."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from seedsweep_workloads.gpu.counters import keys, table
from seedsweep_workloads.gpu.device import device
from seedsweep_workloads.online.environment import BLOCK
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.policies.linucb import LinUCB, gpu_shape
from seedsweep_workloads.policies.ties import TOLERANCE

_COLUMNS_A_WARP = 64  # of all the arms': two for each thread, which it loads as one
_NUMBERS_A_WARP = 2048  # of the inverses: 128 registers of each thread, or half of them


class Player:
    def __init__(self, policy: LinUCB, problem: Problem, seeds: range, stack: int) -> None:
        self._problem, (arms, dim) = problem, gpu_shape(problem)
        exact: dict[str, Any] = {"dtype": torch.float64, "device": device()}
        start = torch.eye(dim, **exact) / policy.ridge
        self._state = (
            start[:, None].repeat(len(seeds), 1, arms, 1),
            torch.zeros(len(seeds), arms, dim, **exact),
            torch.zeros(len(seeds), 2, dim, **exact),
            torch.tensor([policy.alpha, TOLERANCE], **exact),  # a plain argument would be float32
        )
        self._keys = keys(seeds, "ties")

    def play(self, block: int, contexts: Tensor, rewards: Tensor) -> tuple[Tensor, Tensor]:
        replicas, rounds, arms = rewards.shape
        lots = table(self._keys, block * BLOCK, rounds, arms)
        marks = torch.empty(rewards.shape, dtype=torch.int8, device=device())
        inputs = contexts.contiguous(), rewards.contiguous(), lots
        kernel[(replicas,)](*self._state, *inputs, marks, rounds, **options(self._problem))
        tied = marks.count_nonzero(dim=2)
        if not tied.all():
            raise FloatingPointError("an arm's score is not finite")
        return marks.argmax(dim=2), 1 / tied.double()


def options(problem: Problem) -> dict[str, int]:
    arms, dim = gpu_shape(problem)
    warps = max(
        1, dim // 16, min(8, arms * dim // _COLUMNS_A_WARP), arms * dim**2 // _NUMBERS_A_WARP
    )
    return {"ARMS": problem.arms, "DIM": problem.dim, "A": arms, "D": dim, "num_warps": warps}


@triton.jit  # type: ignore[untyped-decorator]
def kernel(  # type: ignore[no-untyped-def]
    inverses, thetas, spare, constants, contexts, rewards, lots, marks, rounds,
    ARMS: tl.constexpr, DIM: tl.constexpr, A: tl.constexpr, D: tl.constexpr,
) -> None:  # fmt: skip
    """The equations of `policies/ridge.py`. A and D are the arms and columns, padded.

    It marks each of a round's best arms with a 1, or with a 2 the one whose lot is highest.

    The axes are row i, arm a and column j. Triton deals the last axes out among threads, so each
    thread holds whole columns, and works out its part of A⁻¹x without waiting for another.
    """
    replica, a = tl.program_id(0).to(tl.int64), tl.arange(0, A)[None, :, None]
    i, j = tl.arange(0, D)[:, None, None], tl.arange(0, D)[None, None, :]
    columns, cells = (replica * A + a) * D + j, ((replica * D + i) * A + a) * D + j
    inverse, theta = tl.load(inverses + cells), tl.load(thetas + columns)
    alpha, tolerance = tl.load(constants), tl.load(constants + 1)
    for t in range(rounds):
        at = replica * rounds + t
        x_i = tl.load(contexts + at * DIM + i, mask=i < DIM, other=0.0)
        x_j = tl.load(contexts + at * DIM + j, mask=j < DIM, other=0.0)
        v = tl.sum(inverse * x_i, axis=0, keep_dims=True)
        variance = tl.sum(v * x_j, axis=2, keep_dims=True)
        estimate = tl.sum(theta * x_j, axis=2, keep_dims=True)
        scores = estimate + alpha * tl.sqrt(variance)

        # An infinite top leaves no arm among the best, which is how a broken score is reported.
        scores = tl.where(scores - scores == 0, scores, float("inf"))
        scores = tl.where(a < ARMS, scores, -float("inf"))
        top = tl.max(scores, axis=1, keep_dims=True)
        is_best = scores >= top - tolerance * tl.maximum(tl.abs(top), 1.0)
        lot = tl.load(lots + at * ARMS + a, mask=a < ARMS, other=0.0) + a * 2.0**-50  # none alike
        is_chosen = is_best & (lot == tl.max(tl.where(is_best, lot, 0.0), axis=1, keep_dims=True))
        tl.store(marks + at * ARMS + a, is_best.to(tl.int8) + is_chosen.to(tl.int8), mask=a < ARMS)

        gain = tl.where(is_chosen, 1 / (1 + variance), 0.0)
        reward = tl.load(rewards + at * ARMS + a, mask=is_chosen, other=0.0)
        theta += v * (gain * (reward - estimate))
        scaled = v * tl.sqrt(gain)  # both factors alike, so A⁻¹ stays symmetric
        # It turns from a row to a column by way of memory: a transpose makes Triton deal the whole
        # inverse out the other way. Of two places in turn, a quick warp can't spoil a slow one's.
        place = spare + (2 * replica + t % 2) * D
        tl.store(place + j + 0 * a, scaled, mask=is_chosen)
        tl.debug_barrier()
        inverse -= tl.load(place + i) * scaled
    tl.store(inverses + cells, inverse)
    tl.store(thetas + columns, theta)
