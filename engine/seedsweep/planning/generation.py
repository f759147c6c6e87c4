"""Planning `seedsweep generate`, which cuts each seed's rows into slices that run in parallel."""

import math
from collections.abc import Iterator
from dataclasses import replace

from seedsweep.core.cells import AnyCell, RowSlice
from seedsweep.core.shards import Estimate
from seedsweep.core.sources import Sources
from seedsweep.core.workloads import RowGenerator
from seedsweep.planning.fingerprints import (
    Provenance,
    files_provenance,
    fingerprint,
    settings_provenance,
)
from seedsweep.planning.plan import Plan, prepare_worlds
from seedsweep.studies.classes import require_distinct_modules
from seedsweep.studies.study import Study

SLICE_ROWS = 1 << 20
_MOST_SLICES = 1_000  # of one seed. Beyond that, slices grow


def plan_generation(study: Study) -> Plan:
    """Plans the slices of every world's rows. The study's policies and precision play no part."""
    study = replace(study.without_steps(), precision=None)
    sources = Sources()
    experiments = prepare_worlds(study, sources)
    estimates: dict[AnyCell, Estimate] = {}
    provenances: dict[AnyCell, Provenance] = {}
    inputs: dict[AnyCell, dict[str, str]] = {}
    for world in study.worlds:
        experiment = experiments[world.label]
        with world.place.locating_errors():
            generators = experiment.row_generators()
        files = experiment.about.inputs | world.parameters.inputs()
        of_world = settings_provenance("world", world) | files_provenance(files)
        for features, generator in generators.items():
            code = sources.facts(*world.parameters.modules(), type(generator).__module__)
            for start, stop in _slice_bounds(generator):
                provenance = of_world | {"features": features, "start": start, "stop": stop} | code
                row_slice = RowSlice(
                    world=world.label,
                    features=features,
                    start=start,
                    stop=stop,
                    fingerprint=fingerprint(provenance),
                )
                estimates[row_slice] = _estimate(generator, stop - start)
                provenances[row_slice] = provenance
                inputs[row_slice] = files
    require_distinct_modules(sources.users_own())
    return Plan(study, experiments, sources, range(study.seeds), estimates, provenances, inputs)


def _slice_bounds(generator: RowGenerator) -> Iterator[tuple[int, int]]:
    """Yields each slice's first row, and the row after its last."""
    size = SLICE_ROWS * math.ceil(generator.rows / (SLICE_ROWS * _MOST_SLICES))
    size = generator.alignment * math.ceil(size / generator.alignment)
    for start in range(0, generator.rows, size):
        yield start, min(start + size, generator.rows)


def _estimate(generator: RowGenerator, rows: int) -> Estimate:
    """Returns the cost of drawing and encoding a slice, most of which is its continuous columns."""
    return Estimate(
        seconds=5e-4 + rows * (generator.seconds + 3e-8 * generator.numbers),
        memory=32 * generator.numbers * min(rows, 4096),
        disk=7 * generator.numbers * rows,
        alone=True,
    )
