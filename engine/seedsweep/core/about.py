"""What a prepared world tells the user about itself."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Picture:
    """Something about a world, for the report to draw.

    Kind     `x`                   `series`
    shares   The bars' names       One list: each bar's share, from 0 to 1
    lines    Points on the x axis  Each line's heights. The title also labels the x axis
    grid     The columns' names    Each row's values, which are drawn as a heat map
    """

    section: str  # the heading of the report that it goes under
    title: str
    kind: Literal["shares", "lines", "grid"]
    x: list[str] | list[float]
    series: dict[str, list[float]]
    y_label: str = ""  # for lines
    hide_zeros: bool = False  # for lines: whether to leave out the parts that lie along y = 0
    value_range: tuple[float, float] | None = None  # for a grid's colours. By default, its own


@dataclass(frozen=True)
class Reference:
    """Figures to read the results against, which come from no policy."""

    label: str
    meaning: str
    values: dict[str, dict[str, float]]  # by feature set, then metric


@dataclass
class About:
    """What a prepared world says about itself. It is kept in the manifest."""

    inputs: dict[str, str] = field(default_factory=dict)  # SHA-256 of each file that was read
    notes: list[str] = field(default_factory=list)  # printed before the run
    caveats: list[str] = field(default_factory=list)  # printed with every table
    references: list[Reference] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    comparable_features: bool = True  # False when each feature set meets a different world
    has_groups: bool = False  # whether it writes the `groups` table, which `Rows` describes
    details: dict[str, object] = field(default_factory=dict)  # any JSON, for the record
