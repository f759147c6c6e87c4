"""Running online cells."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

import pyarrow as pa

from seedsweep.interface import (
    PREPARATION,
    About,
    Cell,
    Estimate,
    Experiment,
    Progress,
    RowGenerator,
    Rows,
)
from seedsweep_workloads.online.environment import BLOCK, Entrant, Environment, GpuPath
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.policy import OnlinePolicy, Trial
from seedsweep_workloads.online.scorecard import CURVE_POINTS
from seedsweep_workloads.online.synthesis import Rounds, SyntheticEnvironment

_STACK_MEMORY = 400e6
_TRIAL_SECONDS, _CHECKED_ROUNDS = 0.3, 300


@dataclass
class OnlineExperiment(Experiment):
    environments: Mapping[str, Environment]  # by feature set; usually all the same one
    expansions: Mapping[str, Expansion]
    rounds: int
    about: About

    memory_advice = "Use fewer features or a smaller model."

    def __post_init__(self) -> None:
        self.features, self.facts = list(self.expansions), {"rounds": self.rounds}
        self._trials: dict[tuple[str, type, str], Trial] = {}  # by features and policy
        self._tried: dict[tuple[str, str, str], Trial] = {}  # the same, by cell

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_trials": {}}  # users' classes can't be pickled by name

    def inputs(self, cell: Cell) -> dict[str, str]:
        policy, problem, _ = self._entrant(cell)
        if not policy.is_users:
            return policy.inputs()
        if (key := (cell.features, type(policy), repr(policy))) not in self._trials:
            is_first = all(key[:2] != other[:2] for other in self._trials)  # of its grid
            seconds = _TRIAL_SECONDS if is_first else 0
            self._trials[key] = policy.try_out(partial(self._rehearse, cell), problem, seconds)
        self._tried[cell.key] = self._trials[key]
        return policy.inputs() | dict(self._trials[key].files.digests)

    def contract(self, cell: Cell) -> Iterator[tuple[str, Callable[[], object]]]:
        policy = self._entrant(cell).policy
        yield "chooses arms that exist", partial(self._rehearse, cell, policy, _CHECKED_ROUNDS)
        yield "repeats itself under one seed, whatever ran before", partial(self.inputs, cell)

    def check(self, seeds: range) -> None:
        self.environments[self.features[0]].check(seeds)

    def row_generators(self) -> dict[str, RowGenerator]:
        found: dict[str, RowGenerator] = {}
        for features in self.features[: 1 if self.about.comparable_features else None]:
            if not isinstance(environment := self.environments[features], SyntheticEnvironment):
                return super().row_generators()
            found[features] = Rounds(environment, self.rounds)
        return found

    def gpu_modules(self, cell: Cell) -> Sequence[str]:
        path = self._gpu_path(cell)
        return [each.partition(":")[0] for each in (path.play, *path.others)] if path else []

    def estimate(self, cell: Cell) -> Estimate:
        environment, (policy, problem, _) = self.environments[cell.features], self._entrant(cell)
        cost = policy.cost(problem)

        # The constants are as measured on the shipped worlds.
        step_seconds = cost.seconds + environment.seconds + 1e-9 * problem.dim
        step_seconds = max(step_seconds, self._tried.get(cell.key, Trial()).seconds)
        seconds = 8e-4 + self.rounds * (step_seconds + 2e-7 * cell.logs_steps)
        disk = 40.0 + 10 * min(self.rounds, CURVE_POINTS)
        disk += cell.logs_steps * self.rounds * environment.step_bytes
        # A block's raw and expanded contexts, rewards and truth, and a copy while the next is made.
        block = 3 * 8 * min(self.rounds, BLOCK) * (problem.dim + 2 * problem.arms)
        memory = cost.memory + block + environment.seed_bytes
        memory += 8 * (problem.delay + problem.update_every) * (problem.dim + 3)
        if cell.device != "cpu" and (path := self._gpu_path(cell)):
            host = 5e5 + environment.seed_bytes + block * path.copies
            stack = resolve_name("seedsweep_workloads.gpu.hardware:gpu")().stack_size(
                cost.memory + path.room * block, host
            )
            # The GPU's part of this is rough: it can be three times too long on an H100.
            seconds = 3e-4 + self.rounds * (cost.seconds / 100 + environment.seconds * path.copies)
            return Estimate(seconds, host, disk, stack, alone=True)
        stack = max(1, min(policy.stack if environment.stacks else 1, int(_STACK_MEMORY // memory)))
        return Estimate(seconds, memory, disk, stack, alone=policy.is_users)

    def run(self, cells: Sequence[Cell], seeds: range) -> Iterator[Rows | Progress]:
        sharing: dict[tuple[Environment, Cell | None], list[Cell]] = {}
        for cell in cells:
            apart = (
                cell if self._entrant(cell).policy.is_users else None
            )  # it may share its modules
            sharing.setdefault((self.environments[cell.features], apart), []).append(cell)
        total = len(cells) * len(seeds) * self.rounds
        for (environment, _), group in sharing.items():
            stack = min(self.estimate(cell).stack for cell in group)
            for start in range(0, len(seeds), stack):
                yield from self._play(environment, group, seeds[start : start + stack], total)
            environment.own_files.require_unchanged()
            self._tried.get(group[0].key, Trial()).files.require_unchanged()

    def _rehearse(self, cell: Cell, policy: OnlinePolicy, rounds: int) -> None:
        entrant, seeds = self._entrant(cell)._replace(policy=policy), range(PREPARATION, 0)
        for _ in self.environments[cell.features].play([entrant], seeds, min(rounds, self.rounds)):
            pass

    def _play(
        self, environment: Environment, cells: Sequence[Cell], seeds: range, total: int
    ) -> Iterator[Rows | Progress]:
        cards, entrants = {}, [*map(self._entrant, cells)]
        if cells[0].device != "cpu" and (path := self._gpu_path(cells[0])):
            (cell,), play = cells, resolve_name(path.play)
            stack = self.estimate(cell).stack
            blocks = play(environment, *entrants, seeds, self.rounds, stack, cell.logs_steps)
        else:
            blocks = environment.play(entrants, seeds, self.rounds)
        for place, played in blocks:
            cell = cells[place]
            cards[cell] = played
            if cell.logs_steps:
                for seed, card in zip(seeds, played, strict=True):
                    if card.latest_rounds:
                        yield Rows("steps", cell, seed, pa.record_batch(card.steps()))
            yield Progress(len(seeds) * played[-1].latest_rounds / total)
        for cell, played in cards.items():
            for seed, card in zip(seeds, played, strict=True):
                yield Rows("curves", cell, seed, pa.record_batch(card.curve()))
                yield Rows.of_replica(cell, seed, card.metrics())

    def _gpu_path(self, cell: Cell) -> GpuPath | None:
        policy, problem, _ = self._entrant(cell)
        return self.environments[cell.features].gpu_path(policy, problem)

    def _entrant(self, cell: Cell) -> Entrant:
        policy = cell.parameters
        assert isinstance(policy, OnlinePolicy)
        environment, expansion = self.environments[cell.features], self.expansions[cell.features]
        problem = environment.problem(expansion.width, self.rounds)
        if policy.is_users:  # it gets rewards in the user's units
            return Entrant(policy, problem._replace(columns=expansion.names), expansion)
        # A policy that needs shares looks no further than a round, so a shift can't mislead it.
        scale = environment.reward_range.scale(policy.needs_shares or not problem.has_episodes)
        return Entrant(policy, problem._replace(reward_scale=scale), expansion)
