"""What a workload measures, and which of it the report draws as curves."""

from dataclasses import dataclass, field
from typing import Literal

RESAMPLED = "_resampled"
"""The suffix of a metric's second column: see `Metric.is_resampled`."""


@dataclass(frozen=True)
class Metric:
    """A number that is measured once for each replica.

    Where every seed replays the same data, the spread over seeds leaves out that data's sampling
    error. Such a metric `is_resampled`: each seed measures it again on a bootstrap resample of the
    data, and the intervals take their width from that.
    """

    name: str
    better: Literal["higher", "lower"] | None  # None if neither is, as for a count
    meaning: str
    headline: bool = False  # whether the tables show it without being asked
    alarm: bool = False  # whether it is a flag of 0 or 1, and every table warns of a 1
    is_resampled: bool = False
    is_share: bool = False  # whether it lies from 0 to 1. Its default interval is clipped to that
    lacking: str = ""  # why a replica may have no value. If empty, it must have one

    @property
    def is_score(self) -> bool:
        """Whether policies are compared on it."""
        return bool(self.better) and not self.alarm

    @property
    def resampled_column(self) -> str:
        """The column of its values on each seed's resample of the data, if it `is_resampled`."""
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
    only: dict[str, str] = field(default_factory=dict)  # keeps only the rows with these values
    points: int | None = None  # if set, each replica's rows are averaged into this many bins
