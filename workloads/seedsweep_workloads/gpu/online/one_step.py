"""Playing a one-step world on the device, where the choices are also added up."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seedsweep.interface import Cell, Progress, Rows
from seedsweep_workloads.gpu.online.draws import DeviceDraws, drifted
from seedsweep_workloads.gpu.online.features import expand
from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.online.environment import BLOCK
from seedsweep_workloads.online.experiment import OnlineExperiment
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.metrics.regret import Regret
from seedsweep_workloads.online.metrics.rewards import Rewards
from seedsweep_workloads.online.metrics.windows import windows_of
from seedsweep_workloads.online.protocol import Trajectory
from seedsweep_workloads.online.reward_range import scaled
from seedsweep_workloads.online.worlds.one_step import OneStepEnvironment


class Player(Protocol):
    """A policy's replicas. It is made from a policy, a problem, seeds and a stack size."""

    def play(self, block: int, contexts: Tensor, rewards: Tensor) -> tuple[Tensor, Tensor]:
        """Plays a block of [replicas, rounds, …], and returns the arms and their probabilities.

        It learns only what its arm paid. An infinite probability marks a score that wasn't finite.
        """


def play(
    experiment: OnlineExperiment,
    cell: Cell,
    seeds: range,
    player: Player,
    blocks: Iterator[DeviceDraws],
) -> Iterator[Rows | Progress]:
    """Plays one stack from its first block to its last. Progress is a share of that."""
    world, rounds = experiment.environments[cell.features], experiment.rounds
    assert isinstance(world, OneStepEnvironment)
    _, problem, expansion = experiment.setup(cell)
    if world.drift:
        blocks = drifted(blocks, world.drift, seeds, problem.arms)
    reward_set, regret_set = Rewards(len(seeds), rounds), Regret(len(seeds), rounds)
    recorder = experiment.recorder(cell, seeds, [reward_set, regret_set])

    for index, (contexts, rewards, expected) in enumerate(expanded(blocks, expansion)):
        arms, probabilities = player.play(index, contexts, scaled(problem.reward_scale, rewards))
        paid = _of_chosen(rewards, arms)
        regrets = expected.amax(dim=2) - _of_chosen(expected, arms)
        # Only their sums are copied to the host, unless the steps are logged.
        scores = torch.stack([paid, regrets, (regrets == 0).double()], dim=1)
        windows, sums = _sums_by_window(scores, index * BLOCK, rounds)
        if not probabilities.isfinite().all():  # the first wait: all the above is queued by now
            raise FloatingPointError("an arm's score is not finite")
        reward_sums, regret_sums, best_choices = sums.cpu().numpy().swapaxes(0, 1)
        reward_set.totals[:, windows] += reward_sums
        regret_set.totals[:, windows] += regret_sums
        regret_set.best_choices[:, windows] += best_choices

        if cell.logs_steps:
            on_host = (part.cpu().numpy() for part in (arms, probabilities, paid, regrets))
            ends = np.ones(arms.shape[1], bool)
            for seed, own_arms, own_probabilities, own_rewards, own_regrets in zip(
                seeds, *on_host, strict=True
            ):
                trajectory = Trajectory(
                    index * BLOCK, own_arms, own_probabilities, own_rewards, ends, own_regrets
                )
                yield recorder.steps(range(seed, seed + 1), trajectory)
        yield Progress(arms.shape[1] / rounds)
    yield from recorder.results()


def expanded(blocks: Iterator[DeviceDraws], expansion: Expansion) -> Iterator[tuple[Tensor, ...]]:
    """Yields each block with contexts in place of its raw features."""
    return ((expand(expansion, raw), rewards, expected) for raw, rewards, expected in blocks)


def _of_chosen(values: Tensor, arms: Tensor) -> Tensor:
    return values.gather(2, arms[..., None])[..., 0]


def _sums_by_window(values: Tensor, start: int, rounds: int) -> tuple[Integers, Tensor]:
    """Returns the windows that a block overlaps, and the sums over its last axis in each."""
    edges = (np.append(0, windows_of(rounds).ends) - start).clip(0, values.shape[-1])
    windows = np.flatnonzero(np.diff(edges))
    sums = [_summed(values[..., edges[window] : edges[window + 1]]) for window in windows]
    return windows, torch.stack(sums, dim=-1)


def _summed(values: Tensor) -> Tensor:
    """Sums the last axis by halves: an order that doesn't depend on the other axes' sizes."""
    length = values.shape[-1]
    values = functional.pad(values, (0, (1 << (length - 1).bit_length()) - length))
    while (half := values.shape[-1] // 2) > 0:
        values = values[..., :half] + values[..., half:]
    return values[..., 0]
