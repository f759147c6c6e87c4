"""A world in which planning pays: what earns the most clicks now drives the user away."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from seedsweep.interface import About, Reference, Several, Whole, Workload
from seedsweep_workloads.numerics.arrays import Booleans
from seedsweep_workloads.numerics.variables import Category, Number, Variable, encode
from seedsweep_workloads.online.features import FeatureSet
from seedsweep_workloads.online.rows import columns_of, rows_at
from seedsweep_workloads.online.workload import Built, Episodic, OnlineWorld, require_rounds
from seedsweep_workloads.online.worlds.mdp import TabularMDP, best_arms

Chance = Annotated[float, Field(ge=0, le=1)]


class Engagement(OnlineWorld):
    """Episodes in which tempting items earn clicks but wear out the user, who may leave."""

    workload: ClassVar[type[Workload]] = Episodic

    topics: Whole = Field(
        default=3, ge=1, le=20, description="The number of tastes. There are twice as many arms."
    )
    tempting: Chance = Field(
        default=0.9,
        description="The chance of a click on the tempting item of the user's own topic.",
    )
    wholesome: Chance = Field(
        default=0.6, description="The chance of a click on the wholesome item of that topic."
    )
    off_topic: Chance = Field(
        default=0.5, description="Multiplies those two chances for another topic."
    )
    wear: Chance = Field(
        default=0.6, description="The chance that a tempting click lowers satisfaction."
    )
    recovery: Chance = Field(
        default=0.6, description="The chance that a wholesome click raises satisfaction."
    )
    leave: Several[Annotated[float, Field(ge=1e-4, le=1)]] = Field(
        default=[0.5, 0.3, 0.15, 0.1, 0.09],
        min_length=2,
        max_length=20,
        description="The chance of leaving at each level of satisfaction, from the lowest.",
    )

    def build(self, feature_sets: Sequence[FeatureSet], rounds: int | None) -> Built:
        mdp = self.mdp()

        def reference(label: str, meaning: str, choices: Booleans) -> Reference:
            reward = mdp.expected_total(mdp.clicks, choices)
            length = mdp.expected_total(np.ones_like(mdp.clicks), choices)
            values = dict.fromkeys(("return", "final_return"), reward) | {"episode_length": length}
            values |= dict.fromkeys(("reward", "final_reward"), reward / length)
            return Reference(label, meaning, dict.fromkeys(feature_sets, values))

        references = [
            reference("optimal", "the best possible, exactly.", best_arms(mdp.optimal_values)),
            reference(
                "short-sighted", "always the likeliest click, exactly.", best_arms(mdp.clicks)
            ),
        ]
        notes = [f"{len(mdp.states)} states: {len(self.leave)} levels of satisfaction by taste"]
        about = About(notes=notes, references=references)
        return Built(dict.fromkeys(feature_sets, mdp), require_rounds(rounds), about)

    def mdp(self) -> TabularMDP:
        """Returns the world as a table, with a state for each taste and level of satisfaction."""
        levels = len(self.leave)
        taste, level = np.divmod(np.arange(self.topics * levels), levels)  # of each state
        topic, is_tempting = np.divmod(np.arange(2 * self.topics), 2)  # of each arm
        appeal = np.where(is_tempting, self.tempting, self.wholesome)
        clicks = appeal * np.where(taste[:, None] == topic, 1, self.off_topic)

        # A click may move satisfaction by a level. The level that results decides who leaves.
        moves = np.zeros((*clicks.shape, 2, len(level)))
        for state, arm in np.ndindex(clicks.shape):
            chance, step = (self.wear, -1) if is_tempting[arm] else (self.recovery, 1)
            moved = state + step if 0 <= level[state] + step < levels else state
            moves[state, arm, :, state] = 1, 1 - chance
            moves[state, arm, 1, moved] += chance
        moves *= 1 - np.array(self.leave)[level]

        names = tuple(f"topic {number + 1}" for number in range(self.topics))
        variables: list[Variable] = [
            Category("taste", names),
            Number(
                "satisfaction", float(level.mean() + 1), float(level.std()), two_valued=levels == 2
            ),
        ]
        values = {"taste": taste, "satisfaction": level + 1}
        kinds = np.where(is_tempting, "tempting", "wholesome")
        return TabularMDP(
            arms=[f"{kind} {names[t]}" for kind, t in zip(kinds, topic, strict=True)],
            variables=variables,
            states=[f"{names[t]}, satisfaction {s + 1}" for t, s in zip(taste, level, strict=True)],
            raw=encode(variables, values, len(level)),
            arrivals=np.full(len(level), 1 / len(level)),
            clicks=clicks,
            moves=moves,
            rows=list(rows_at(columns_of(variables, values), np.arange(len(level)))),
        )
