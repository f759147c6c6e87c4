"""Refusing a log that replay would draw a biased answer from, with the cause."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from seedsweep.interface import PREPARATION, UserError, count, listing, stream
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.variables import Values
from seedsweep_workloads.online.worlds.logged.balance import Balance, Groups, Imbalance, divergence

if TYPE_CHECKING:
    from seedsweep_workloads.readers.log import Log

COMPUTES_RESULTS = False  # so no fingerprint covers it

_IMPLAUSIBLE = 1e-6  # a p-value
_KEPT_BY_USERS = 0.75  # of the way from chance to always: the log drew once for each user
_PURE = 0.999
_ROUNDING, _MOST_UNSEEN = 0.005, 15
_NAME_THEM = "Name the column of their probabilities with 'propensity:'."
_NEEDS = (
    "Replay needs the logged action's own probability, and every action to have been possible at "
    "every event."
)


class Soundness:
    """The checks that a log must pass. Each `require_` method raises a UserError if it fails."""

    def __init__(self, log: "Log", propensities: Floats, name: str) -> None:
        self._log, self._name = log, name
        self._arms, self._actions = log.data.label.names, log.data.label.codes
        self._propensities = propensities
        self._weights = self._propensities.min() / self._propensities

        # The tests need independent draws. A log that drew once for each user has one from each.
        self._draws = np.arange(len(self._actions))
        self._pairs = np.empty((2, 0), np.int64)
        if log.users is not None:
            shuffled = stream(PREPARATION, "pairs").permutation(len(log.users))
            self._pairs = _pairs_by_user(log.users, shuffled)
            first, second = self._actions[self._pairs]
            chance = ((np.bincount(self._actions) / len(self._actions)) ** 2).sum()
            if len(first) and (first == second).mean() >= chance + _KEPT_BY_USERS * (1 - chance):
                self._draws = _one_each(log.users, log.is_anonymous, shuffled)
                self._pairs = self._pairs[:, :0]
        self._balance = Balance(
            self._actions[self._draws], self._weights[self._draws], len(self._arms)
        )

    def require_uniform_or_stated(self) -> None:
        """Refuses a log that has no propensities, if its actions weren't chosen uniformly."""
        counts = np.bincount(self._actions[self._draws], minlength=len(self._arms))
        statistic = ((counts - counts.mean()) ** 2).sum() / counts.mean()
        if (
            "propensity" not in self._log.data.outcomes
            and chdtrc(len(counts) - 1, statistic) < _IMPLAUSIBLE
        ):
            counts = np.bincount(self._actions)
            most, least = (
                f"{self._arms[arm]!r} has {count(counts[arm], 'event')}"
                for arm in (counts.argmax(), counts.argmin())
            )
            raise UserError(
                f"the actions of {self._name} weren't chosen uniformly: {most}, and {least}. "
                + _NAME_THEM
                + self._hint_of_users(),
                "path",
            )

    def require_every_arm_possible(self) -> None:
        """Refuses a log in which some actions were ruled out at some events.

        The mean of 1/p estimates how many arms the logging policy could have chosen.
        """
        if forced := int(np.count_nonzero(self._propensities > 1 - 1e-9)):
            raise UserError(
                f"{count(forced, 'event')} of {self._name} had a propensity of 1, so no other "
                "action was possible there, and the log can't say what one would have earned. "
                "Leave those rows out, to compare policies on the rest.",
                "propensity",
            )
        counts, inverses = np.bincount(self._actions), 1 / self._propensities[self._draws]
        possible, error = inverses.mean(), inverses.std() / len(inverses) ** 0.5
        if abs(possible - len(counts)) > 5 * error + 0.05 * len(counts):
            rarest = f"{self._arms[counts.argmin()]!r}, with {count(counts.min(), 'event')}"
            raise UserError(
                f"by its propensities, {self._name} chose among about {possible:.3g} actions at an "
                f"event, but it has {len(counts)}, of which the rarest is {rarest}. {_NEEDS} If "
                "the propensities were rounded, give them more digits.",
                "propensity",
            )

    def require_balance(self) -> None:
        """Refuses a log whose actions depend on something that its propensities leave out."""
        for problem in self._imbalances():
            raise UserError(problem + self._hint_of_users(), "path")

    def caveats(self) -> Iterator[str]:
        """Yields the doubts that the file alone can't settle."""
        dropped = (self._groups(*column) for column in self._log.dropped.items())
        uneven = (each for each in dropped if self._balance.by_columns([each]).is_real)
        # One that has a single value for each action, as an item's price has, describes the action.
        if names := [each.name for each in uneven if self._purity(each, axis=0) < _PURE]:
            yield (
                f"The actions of {self._name} differ in {listing(names)}, which the study drops. "
                "That is harmless in what follows from a choice. If any was known before it, these "
                "results are biased."
            )
        if not self._times:
            yield (
                f"{self._name} is sorted by action or reward and has no time, so it is taken on "
                "trust that every action was possible throughout."
            )

    def _imbalances(self) -> Iterator[str]:
        """Yields a message for each imbalance, the most telling first."""
        balance, name, times = self._balance, self._name, self._times
        columns = [self._groups(*column) for column in self._log.data.columns.items()]
        by_column, by_time = balance.by_columns(columns), balance.by_columns(times)
        if self._by_user().is_real:  # then the other tests' draws aren't independent
            cause = f", or on {by_column.groups[0].name}" if by_column.is_real else ""
            yield (
                f"the actions of {name} depend on the user{cause}: one user's events agree too "
                f"often, {self._unaccounted()} If it drew once for each session, name the "
                "session's column with 'user:'."
            )
        if by_column.is_real and by_column.surprise > by_time.surprise:
            yield self._of_column(by_column)
        if by_time.is_real:
            yield self._of_time(by_time)
        if crowded := self._crowded():
            yield (
                f"at {count(crowded, 'event')} of {name}, the logged action's propensity leaves "
                f"too little for each other action to have had {self._propensities.min():.3g}, the "
                f"least that any was ever chosen with. So some were ruled out there. {_NEEDS}"
            )
        if (found := balance.overall()).is_real:
            yield (
                f"{name} chose {self._arms[found.arm]!r} {found.ratio:.3g} times as often as its "
                f"propensities imply, so it was ruled out at some events, or they are wrong. "
                + _NEEDS
            )
        columns = times + columns
        if (found := balance.by_pairs(columns)).is_real:
            both = " and ".join(each.name for each in found.groups)
            yield f"the actions of {name} depend on {both} together, {self._unaccounted()}"
        if self._pairs.size and (users := self._log.users) is not None:
            columns.append(Groups("user", users, [""] * (users.max() + 1)))
        rewards = self._log.data.outcomes["reward"][self._draws]
        if (found := balance.by_predicted_reward(columns, rewards)).is_real:
            yield (
                f"{name} gave {self._arms[found.arm]!r} to the events whose context promises a "
                f"higher reward, {self._unaccounted()}"
            )

    def _hint_of_users(self) -> str:
        if self._log.users is not None or "propensity" in self._log.data.outcomes:
            return ""
        return " If it drew once for each person, name their column with 'user:'."

    def _crowded(self) -> int:
        """Counts the events that must have had an action below the least propensity, unless few.

        Were such actions possible, the log would show some: about one in each 1/p_min such events.
        """
        least, others = self._propensities.min(), len(self._arms) - 1
        is_crowded = self._propensities + others * least > 1 + _ROUNDING * (others + 1)
        return int(is_crowded.sum()) if is_crowded[self._draws].sum() * least > _MOST_UNSEEN else 0

    def _of_column(self, found: Imbalance) -> str:
        (column,) = found.groups
        if max(self._purity(column, axis) for axis in (0, 1)) >= _PURE:
            return (
                f"the column {column.name} of {self._name} gives the action away, so a policy "
                "could read the logged choice from it. If it describes what was chosen, add it to "
                "'drop'. If the choice followed from it, the log tried nothing else, and can't be "
                "replayed."
            )
        return (
            f"the actions of {self._name} depend on {column.name}: where "
            f"{column.words(*found.stretch)}, {self._how_often(found)}, {self._unaccounted()} If "
            f"{column.name} was only known after the choice, add it to 'drop'. If it was known "
            "before, dropping it would only hide the bias."
        )

    def _purity(self, column: Groups, axis: int) -> float:
        """Returns how often the action predicts the column (axis 0), or the reverse (axis 1)."""
        counts = self._balance.table(column)
        return float(counts.max(axis=axis).sum() / counts.sum())

    def _of_time(self, found: Imbalance) -> str:
        (time,), (first, last) = found.groups, found.stretch
        start, end = (time.codes < first).mean(), (time.codes <= last).mean()
        return (
            f"the actions of {self._name} change with time: from {start:.0%} to {end:.0%} of the "
            f"way through it, by {time.name}, {self._how_often(found)}. {_NEEDS} Use a period in "
            "which that holds."
        )

    def _how_often(self, found: Imbalance) -> str:
        arm = repr(self._arms[found.arm])
        if not 1e-9 < found.ratio < 1e9:
            if found.ratio < 1:
                return f"{arm} was never chosen"
            return f"{arm} was chosen, and nowhere else"
        return f"{arm} was chosen {found.ratio:.2g} times as often as elsewhere"

    def _unaccounted(self) -> str:
        if "propensity" in self._log.data.outcomes:
            return f"which its propensities don't account for. {_NEEDS}"
        return f"so they weren't chosen uniformly. {_NAME_THEM}"

    def _groups(self, name: str, column: Values) -> Groups:
        return Groups.of(name, column._replace(cells=column.cells[self._draws]))

    @cached_property
    def _times(self) -> list[Groups]:
        times = dict(self._log.times)
        if not (self._log.is_dated or self._is_sorted()):
            times["the order of its rows"] = np.arange(len(self._actions), dtype=np.float64)
        return [self._groups(name, Values(values)) for name, values in times.items()]

    def _is_sorted(self) -> bool:
        """Whether the rows are sorted by reward, by action, or by action within some column."""
        steps = np.diff(self._log.data.outcomes["reward"])
        if steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
            return True
        is_new_action = np.diff(self._actions, prepend=-1) != 0
        columns = [*self._log.data.columns.values(), *self._log.dropped.values()]
        for cells in (np.zeros(len(self._actions)), *(each.cells for each in columns)):
            is_new_value = np.diff(cells, prepend=np.nan) != 0
            starts = is_new_value | is_new_action
            if 1.5 <= starts.sum() / is_new_value.sum() <= len(self._arms):
                blocks = np.column_stack([cells[starts], self._actions[starts]])
                if len(np.unique(blocks, axis=0)) == len(blocks):
                    return True
        return False

    def _by_user(self) -> Imbalance:
        """Tests that two events of one user share an action no more often than any two do."""
        (first, second), weights = self._actions[self._pairs], self._weights[self._pairs]
        total = weights.prod(axis=0)[first == second].sum()
        rate = ((self._balance.totals / len(self._draws)) ** 2).sum()
        return Imbalance(divergence(total, len(first), rate) if total > len(first) * rate else 0.0)


def _one_each(users: Integers, is_anonymous: NDArray[np.bool_], shuffled: Integers) -> Integers:
    """Picks an event of each user, and the same share of the events that may be anyone's."""
    known, unknown = shuffled[~is_anonymous[shuffled]], shuffled[is_anonymous[shuffled]]
    firsts = known[np.unique(users[known], return_index=True)[1]]
    return np.union1d(firsts, unknown[: len(unknown) * len(firsts) // len(known)])


def _pairs_by_user(users: Integers, shuffled: Integers) -> Integers:
    """Returns [2, pairs] of events of one user. An event is in one pair at most."""
    events = shuffled[np.argsort(users[shuffled], kind="stable")]
    place = np.arange(len(events)) - np.searchsorted(users[events], users[events])
    seconds = np.flatnonzero(place % 2)
    return np.stack([events[seconds - 1], events[seconds]])
