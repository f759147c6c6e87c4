"""Running online cells: which of them share a world's blocks, and what they cost."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from seedsweep.interface import (
    PREPARATION,
    About,
    Cell,
    Estimate,
    Experiment,
    Metric,
    Progress,
    RowGenerator,
    Rows,
)
from seedsweep_workloads.online.environment import BLOCK, Environment
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.metrics.base import MetricSet
from seedsweep_workloads.online.metrics.windows import CURVE_POINTS
from seedsweep_workloads.online.policy import OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Trajectory
from seedsweep_workloads.online.recorder import Recorder
from seedsweep_workloads.online.replicas import PolicySetup, play_replicas
from seedsweep_workloads.online.stacks import play_stack, stack_size

_CHECKED_ROUNDS = 300
# Short replicas are recorded together, so that they share the cost of making their rows.
_BATCH_SECONDS, _LARGEST_BATCH = 0.1, 1024


@dataclass
class OnlineExperiment(Experiment):
    """An online world, ready for any policy and any of the study's feature sets."""

    environments: Mapping[str, Environment]  # by feature set; usually all the same one
    expansions: Mapping[str, Expansion]
    rounds: int
    metrics: Sequence[Metric]
    about: About

    memory_advice = "Use fewer features or a smaller model."

    def __post_init__(self) -> None:
        self.features = list(self.expansions)
        self.facts = {"rounds": self.rounds}
        self._timed: set[tuple[str, str]] = set()  # the feature sets and classes that had a trial

    def run(self, cells: Sequence[Cell], seeds: range) -> Iterator[Rows | Progress]:
        all_rounds = len(cells) * len(seeds) * self.rounds
        for group in self._groups(cells):
            size = self._batch_size(group)
            for start in range(0, len(seeds), size):
                yield from self._run_batch(group, seeds[start : start + size], all_rounds)
            self.require_unchanged_files(group[0])

    def _run_batch(
        self, cells: Sequence[Cell], seeds: range, all_rounds: int
    ) -> Iterator[Rows | Progress]:
        environment = self.environments[cells[0].features]
        setups = [self.setup(cell) for cell in cells]
        recorders = [
            self.recorder(cell, seeds, environment.metric_sets(seeds, self.rounds))
            for cell in cells
        ]
        size = stack_size(environment, setups, self.rounds)
        for start in range(0, len(seeds), size):
            played = seeds[start : start + size]
            for number, trajectory in self._play(environment, setups, played):
                yield from recorders[number].record(played, trajectory)
                yield Progress(len(trajectory.arms) / all_rounds)
        for recorder in recorders:
            yield from recorder.results()

    def _play(
        self, environment: Environment, setups: Sequence[PolicySetup], seeds: range
    ) -> Iterator[tuple[int, Trajectory]]:
        """Plays one seed, or several as a stack. Yields each trajectory with its setup's index."""
        if len(seeds) == 1:
            return play_replicas(environment, setups, seeds[0], self.rounds)
        return play_stack(environment.stacked_block(seeds, self.rounds), setups, seeds)

    def _groups(self, cells: Sequence[Cell]) -> Iterable[list[Cell]]:
        """Groups the cells that can play the same blocks, which are then drawn only once."""
        groups: dict[Environment | Cell, list[Cell]] = defaultdict(list)
        for cell in sorted(cells, key=lambda cell: cell.features):  # each is then expanded once
            environment = self.environments[cell.features]
            # Two of a user's policies could share the state of a module, and so take turns.
            if environment.is_drawn_ahead and not _policy(cell).is_users_class:
                groups[environment].append(cell)
            else:
                groups[cell].append(cell)
        return groups.values()

    def _batch_size(self, cells: Sequence[Cell]) -> int:
        is_ours = all(_policy(cell).is_built_in for cell in cells)
        if not is_ours or self.environments[cells[0].features].runs_users_code:
            return 1  # the engine names a replica that hangs by counting those that have finished
        seconds = sum(self.estimate(cell).seconds for cell in cells)
        return max(1, min(_LARGEST_BATCH, int(_BATCH_SECONDS / seconds)))

    def setup(self, cell: Cell) -> PolicySetup:
        """Returns the cell's policy, with its problem and its feature set."""
        policy = _policy(cell)
        environment, expansion = self.environments[cell.features], self.expansions[cell.features]
        problem = environment.problem(expansion.width, self.rounds)
        if policy.is_users_class:  # it gets rewards in the user's units
            return PolicySetup(policy, problem._replace(columns=expansion.names), expansion)
        # A policy that needs 0 to 1 looks no further than a round, so a shift can't mislead it.
        may_shift = policy.needs_unit_rewards or not problem.has_episodes
        scale = environment.reward_range.scale(may_shift)
        return PolicySetup(policy, problem._replace(reward_scale=scale), expansion)

    def recorder(self, cell: Cell, seeds: range, metric_sets: Sequence[MetricSet]) -> Recorder:
        """Returns a recorder for those of the cell's replicas."""
        arms = self.environments[cell.features].arms
        return Recorder(cell, seeds, arms, self.metrics, metric_sets)

    def require_unchanged_files(self, cell: Cell) -> None:
        """Raises if a file that the user's code reads has been edited during the run."""
        self.environments[cell.features].used_files.require_unchanged()
        _policy(cell).trial(cell).files.require_unchanged()

    def estimate(self, cell: Cell) -> Estimate:
        environment = self.environments[cell.features]
        policy, problem, _ = setup = self.setup(cell)
        policy.require_fit(problem)
        cost = policy.cost(problem)

        # The constants are as measured on the shipped worlds.
        round_seconds = cost.seconds + environment.seconds + 5e-10 * problem.dim
        round_seconds = max(round_seconds, policy.trial(cell).seconds)
        disk = 40.0 + 10 * min(self.rounds, CURVE_POINTS)
        if cell.logs_steps:
            round_seconds += 7e-8
            disk += self.rounds * environment.step_bytes
        queue = 8 * (problem.delay + problem.update_every) * (problem.dim + 3)
        world = self.block_bytes(problem) + environment.seed_bytes + environment.cached_bytes
        memory = cost.memory + world + queue
        start_seconds = 2e-5 if stack_size(environment, [setup], self.rounds) > 1 else 2e-4
        seconds = start_seconds + self.rounds * round_seconds
        return Estimate(seconds, memory, disk, alone=policy.is_users_class)

    def block_bytes(self, problem: Problem) -> int:
        """Returns the memory of a block's contexts, rewards and truth, while the next is made."""
        return 3 * 8 * min(self.rounds, BLOCK) * (problem.dim + 2 * problem.arms)

    def check(self, seeds: range) -> None:
        self.environments[self.features[0]].check(seeds)

    def inputs(self, cell: Cell) -> dict[str, str]:
        policy, problem, _ = self.setup(cell)
        if policy.is_users_class:
            family = cell.features, type(policy).__qualname__
            is_timed = family not in self._timed  # one point of a grid is enough
            self._timed.add(family)
            policy.try_out(cell, problem, partial(self._play_rounds, cell), is_timed)
        return policy.inputs() | dict(policy.trial(cell).files.digests)

    def contract(self, cell: Cell) -> Iterator[tuple[str, Callable[[], object]]]:
        yield (
            "chooses arms that exist",
            partial(self._play_rounds, cell, _policy(cell), _CHECKED_ROUNDS),
        )
        yield "repeats itself under one seed, whatever ran before", partial(self.inputs, cell)

    def _play_rounds(self, cell: Cell, policy: OnlinePolicy, rounds: int) -> None:
        environment, setup = self.environments[cell.features], self.setup(cell)
        setups = [setup._replace(policy=policy)]
        for _ in play_replicas(environment, setups, PREPARATION, min(rounds, self.rounds)):
            pass

    def row_generators(self) -> dict[str, RowGenerator]:
        feature_sets = self.features[:1] if self.about.comparable_features else self.features
        generators = {}
        for name in feature_sets:
            if not (generator := self.environments[name].row_generator(self.rounds)):
                return super().row_generators()
            generators[name] = generator
        return generators


def _policy(cell: Cell) -> OnlinePolicy:
    assert isinstance(cell.parameters, OnlinePolicy)
    return cell.parameters
