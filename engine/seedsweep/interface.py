"""All that a workload knows of the engine.

The engine asks a workload to run some cells on some seeds, and gets back Arrow batches of named
tables. It finds the workload's kinds through entry points, and never imports it.
"""

from seedsweep.core.about import About, Picture, Reference
from seedsweep.core.arguments import field_for
from seedsweep.core.cells import Cell
from seedsweep.core.devices import Device
from seedsweep.core.documents import read_settings
from seedsweep.core.errors import UserError, failure_of, listing, unknown
from seedsweep.core.files import file_digests, named_files, read_and_hash
from seedsweep.core.frames import Frame
from seedsweep.core.isolation.child import note_progress
from seedsweep.core.kinds import Policy
from seedsweep.core.metrics import Curve, Metric
from seedsweep.core.settings import (
    AnyValue,
    Flag,
    InputFile,
    InputTable,
    Name,
    Settings,
    Several,
    Whole,
)
from seedsweep.core.shards import Estimate, Progress
from seedsweep.core.sources import Sources
from seedsweep.core.streams import PREPARATION, TUNING, stream, stream_entropy
from seedsweep.core.tables import Rows
from seedsweep.core.temporary import temporary_folder
from seedsweep.core.units import count
from seedsweep.core.workloads import Experiment, RowGenerator, Workload, World

__all__ = [  # noqa: RUF022 (grouped by purpose)
    # What a workload implements
    "Workload", "World", "Policy", "Experiment", "RowGenerator", "Device",
    # What it is given, and gives back
    "Cell", "Estimate", "Rows", "Progress", "Metric", "Curve", "About", "Picture", "Reference",
    # Randomness
    "stream", "stream_entropy", "PREPARATION", "TUNING",
    # Settings, and files of data
    "Settings", "Whole", "Flag", "Name", "Several", "AnyValue", "InputFile", "InputTable", "Frame",
    "read_settings", "read_and_hash",
    # Messages
    "UserError", "count", "listing", "unknown",
    # Only for adapters of users' own classes
    "Sources", "named_files", "file_digests", "field_for", "failure_of", "note_progress",
    "temporary_folder",
]  # fmt: skip
