"""What a prepared world tells the user of itself."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Picture:
    """Something about a world, for the report to draw."""

    section: str
    title: str
    kind: Literal["shares", "lines", "grid"]
    x: list[str] | list[float]  # the bars, the lines' points, or the grid's columns
    series: dict[str, list[float]]  # the one set of bars, each line, or each row of the grid


@dataclass(frozen=True)
class Reference:
    """Figures to read the results against, which come from no policy."""

    label: str
    meaning: str
    values: dict[str, dict[str, float]]  # by feature set, then metric


@dataclass
class About:
    """What a prepared world says of itself. It is kept in the manifest."""

    inputs: dict[str, str] = field(default_factory=dict)  # SHA-256 of each file that was read
    notes: list[str] = field(default_factory=list)  # printed before the run
    caveats: list[str] = field(default_factory=list)  # printed with every table
    references: list[Reference] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    comparable_features: bool = True  # False when each feature set meets a different world
    has_groups: bool = False  # see GROUPS
    details: dict[str, object] = field(default_factory=dict)  # any JSON, for the record
