"""All that a workload knows of the engine, and all that the engine knows of a workload.

The boundary is "run these cells on these seeds, and yield Arrow batches of named tables".
"""

from seedsweep.core.about import About, Picture, Reference
from seedsweep.core.cells import Cell
from seedsweep.core.devices import CPU, is_gpu_simulated
from seedsweep.core.documents import Document, Place
from seedsweep.core.errors import UserError, failure_of, listing, nearest, unknown
from seedsweep.core.files import file_digest, file_digests, file_version, named_files, texts_in
from seedsweep.core.frames import Frame
from seedsweep.core.isolation.child import note_progress
from seedsweep.core.kinds import Kind, Policy
from seedsweep.core.metrics import RESAMPLED, Curve, Metric
from seedsweep.core.packages import is_ours
from seedsweep.core.settings import (
    AnyValue,
    Flag,
    InputFile,
    InputTable,
    Name,
    Settings,
    Several,
    Whole,
    as_flag,
)
from seedsweep.core.shards import Estimate, Progress
from seedsweep.core.sources import Sources, named_modules
from seedsweep.core.streams import PREPARATION, TUNING, stream
from seedsweep.core.tables import CURVES, GROUPS, REPLICAS, STEPS, Rows, replica_row
from seedsweep.core.temporary import temporary_folder
from seedsweep.core.units import count
from seedsweep.core.workloads import SLICE, Experiment, RowGenerator, Workload, World
from seedsweep.studies.classes import Named
from seedsweep.studies.shipped import shipped_files

__all__ = [
    "CPU",
    "CURVES",
    "GROUPS",
    "PREPARATION",
    "REPLICAS",
    "RESAMPLED",
    "SLICE",
    "STEPS",
    "TUNING",
    "About",
    "AnyValue",
    "Cell",
    "Curve",
    "Document",
    "Estimate",
    "Experiment",
    "Flag",
    "Frame",
    "InputFile",
    "InputTable",
    "Kind",
    "Metric",
    "Name",
    "Named",
    "Picture",
    "Place",
    "Policy",
    "Progress",
    "Reference",
    "RowGenerator",
    "Rows",
    "Settings",
    "Several",
    "Sources",
    "UserError",
    "Whole",
    "Workload",
    "World",
    "as_flag",
    "count",
    "failure_of",
    "file_digest",
    "file_digests",
    "file_version",
    "is_gpu_simulated",
    "is_ours",
    "listing",
    "named_files",
    "named_modules",
    "nearest",
    "note_progress",
    "replica_row",
    "shipped_files",
    "stream",
    "temporary_folder",
    "texts_in",
    "unknown",
]
