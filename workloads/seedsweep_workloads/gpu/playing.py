"""Playing a one-step world on the device, where the choices are also scored."""

from pkgutil import resolve_name
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seedsweep_workloads.gpu.feeding import feed
from seedsweep_workloads.online.drivers import Choices
from seedsweep_workloads.online.environment import BLOCK, Entrant, Played
from seedsweep_workloads.online.one_step import OneStepEnvironment
from seedsweep_workloads.online.scorecard import Scorecard


class Player(Protocol):
    """Replicas, made from the policy, the problem, the seeds and the stack's full size."""

    def play(self, block: int, contexts: Tensor, rewards: Tensor) -> tuple[Tensor, Tensor]:
        """[replicas, rounds, …] → arms and probabilities. It learns only what its arm paid.

        An infinite probability stands for a round in which a score was not finite.
        """


def play(
    world: OneStepEnvironment, entrant: Entrant, seeds: range, rounds: int, stack: int, logs: bool
) -> Played:
    policy, problem, expansion = entrant
    player: Player = resolve_name(str(policy.gpu_player(problem)))(policy, problem, seeds, stack)
    cards = [Scorecard(rounds, world.arms) for _ in seeds]
    sums = np.stack([card.sums for card in cards])  # one array, so that a block is one addition
    for card, own in zip(cards, sums, strict=True):
        card.sums = own
    for index, (contexts, rewards, expected) in enumerate(feed(world, expansion, seeds, rounds)):
        arms, probabilities = player.play(index, contexts, problem.reward_scale(rewards))
        paid, due = (values.gather(2, arms[..., None])[..., 0] for values in (rewards, expected))
        regret = expected.amax(dim=2) - due
        scores = torch.stack([paid, regret, (regret == 0).double()], dim=1)

        size, edges = arms.shape[1], np.append(0, cards[0].ends) - index * BLOCK
        edges = edges.clip(0, size)
        windows = np.flatnonzero(np.diff(edges))
        found = torch.stack([_summed(scores[..., edges[w] : edges[w + 1]]) for w in windows], dim=2)
        if not probabilities.isfinite().all():  # the first wait: all the above is queued by now
            raise FloatingPointError("an arm's score is not finite")
        sums[..., windows] += found.cpu().numpy()
        steps = [part.cpu().numpy() for part in (arms, probabilities, scores[:, :2]) if logs]
        for replica, card in enumerate(cards):
            card.advance(size)
            if logs:
                card.keep(Choices(steps[0][replica], steps[1][replica]), steps[2][replica])
        yield 0, cards


def _summed(values: Tensor) -> Tensor:
    """Over the last axis, by halves: an order that doesn't depend on the other axes' sizes."""
    length = values.shape[-1]
    values = functional.pad(values, (0, (1 << (length - 1).bit_length()) - length))
    while (half := values.shape[-1] // 2) > 0:
        values = values[..., :half] + values[..., half:]
    return values[..., 0]
