"""What a workload measures, and which of it the report draws as curves."""

from dataclasses import dataclass, field
from typing import Literal

RESAMPLED = "_resampled"
"""Ends the name of a column that has a metric again, on that seed's own resample of fixed data."""


@dataclass(frozen=True)
class Metric:
    name: str
    better: Literal["higher", "lower"] | None  # None for a figure that is no score
    meaning: str
    headline: bool = False  # whether the terminal shows it without being asked
    alarm: bool = False  # a 0 or 1 for each replica, and every table reports a 1
    is_resampled: bool = False  # see RESAMPLED
    is_share: bool = False  # it lies from 0 to 1, and so does its default interval
    lacking: str = ""  # why a replica may have no value. If empty, it must have one

    @property
    def is_score(self) -> bool:
        """Whether policies are compared on it."""
        return bool(self.better) and not self.alarm

    @property
    def resampled_column(self) -> str:
        """The column that has it again, on each seed's resample of the data, if `is_resampled`."""
        return self.name + RESAMPLED

    @property
    def columns(self) -> list[str]:
        """Its columns in the table of replicas."""
        if self.is_resampled:
            return [self.name, self.resampled_column]
        return [self.name]


@dataclass(frozen=True)
class Curve:
    """One column of the `curves` table against another, for the report to draw."""

    title: str
    y: str
    x: str
    x_label: str
    only: dict[str, str] = field(default_factory=dict)  # the rows with these values
    points: int | None = None  # to average each replica's rows down to, if they are noisy
