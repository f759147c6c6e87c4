"""The fuzzy inference of `worlds/routes/rules.py`."""

import itertools

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from seedsweep_workloads.gpu.device import FUSED, to_device
from seedsweep_workloads.online.worlds.routes.rules import Rules

TILES = {"ROWS": 256, "ARMS": 8}


class Favour:
    """The `Rules` on the device.

    Every row takes as many sets of a condition as can hold at once. The spare ones have degree 0.
    """

    def __init__(self, rules: Rules) -> None:
        self._ends, self._lines = to_device(rules.ends), to_device(rules.lines)
        self._sizes, self._verdicts = (
            to_device(rules.sizes),
            to_device(rules.verdicts.astype(np.int8)),
        )
        self._choices = to_device(list(itertools.product(*map(range, rules.counts.max(axis=1)))))

    def __call__(self, conditions: list[Tensor]) -> Tensor:
        """Returns [replicas, rounds, arms], from conditions that are each [replicas, rounds]."""
        values, arms = torch.stack(conditions), self._verdicts.shape[-1]
        stretches = torch.searchsorted(self._ends, values.flatten(1), out_int32=True)
        favour, rows = values.new_empty(*values.shape[1:], arms), stretches.shape[1]
        rules = self._lines, self._sizes, self._verdicts, self._choices
        shape = rows, arms, len(self._choices), *self._lines.shape[:3]
        grid = triton.cdiv(rows, TILES["ROWS"]), triton.cdiv(arms, TILES["ARMS"])
        kernel[grid](values, stretches, *rules, favour, *shape, **TILES, **FUSED)
        return favour


@triton.jit  # type: ignore[untyped-decorator]
def kernel(  # type: ignore[no-untyped-def]
    values, stretches, lines, sizes, verdicts, choices, favour, rows, arms, combinations,
    CONDITIONS: tl.constexpr, STRETCHES: tl.constexpr, SETS: tl.constexpr,
    ROWS: tl.constexpr, ARMS: tl.constexpr,
) -> None:  # fmt: skip
    """Infers one tile. Rows are the last axis, so that a thread has all the arms of its own."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[None, :]
    arm = tl.program_id(1) * ARMS + tl.arange(0, ARMS)[:, None]
    row, arm = tl.minimum(row, rows - 1), tl.minimum(arm, arms - 1)  # the spare repeat the last
    down = tl.zeros([ARMS, ROWS], tl.float64)
    neither, up = down, down
    for combination in range(combinations):
        rule, strength = tl.zeros([1, ROWS], tl.int64), tl.full([1, ROWS], 1, tl.float64)
        for c in tl.static_range(CONDITIONS):
            stretch = c * STRETCHES + tl.load(stretches + c * rows + row)
            line = lines + 4 * (stretch * SETS + tl.load(choices + combination * CONDITIONS + c))
            rule = rule * tl.load(sizes + c) + tl.load(line).to(tl.int64)
            beyond = tl.load(values + c * rows + row) - tl.load(line + 1)
            strength = tl.minimum(strength, tl.load(line + 2) + tl.load(line + 3) * beyond)
        verdict = tl.load(verdicts + rule * arms + arm)
        down = tl.where((verdict < 0) & (strength > down), strength, down)
        neither = tl.where((verdict == 0) & (strength > neither), strength, neither)
        up = tl.where((verdict > 0) & (strength > up), strength, up)
    tl.store(favour + row * arms + arm, (up - down) / (down + neither + up))
