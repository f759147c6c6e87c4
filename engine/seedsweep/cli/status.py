"""How far the run in a folder has got."""

from collections import defaultdict
from collections.abc import Iterator

from seedsweep.core import units
from seedsweep.core.cells import Key, in_words
from seedsweep.core.errors import listing
from seedsweep.core.seed_sets import SeedSet, seed_set
from seedsweep.storage.folder import SUMMARY, Folder
from seedsweep.storage.lease import holder
from seedsweep.storage.manifest import Current
from seedsweep.storage.store import CURRENT

_CELLS_SHOWN = 20


def report_status(folder: Folder) -> Iterator[str]:
    running, manifest = holder(folder.root), folder.read_manifest()
    if manifest.is_tuning:
        folder = folder.tuning
        manifest = folder.read_manifest()
        manifest.name, manifest.is_tuning = f"{manifest.name}, tuning", True
    parts, damaged, unfinished = folder.store.contents(CURRENT, verify=lambda *_: not running)
    if manifest.choices and not running:
        tuning = folder.tuning.store.contents(CURRENT, verify=lambda *_: True)
        damaged += [file._replace(area="tuning/") for file in tuning.damaged]
    current = Current(manifest)
    have: dict[Key, SeedSet] = defaultdict(int)
    for part in parts:
        if part.needed(manifest.study["log"] == "steps") <= part.tables.keys():
            for key in current.cells(part.receipt):
                have[key] |= seed_set(part.receipt.seeds) & seed_set(manifest.seed_range)
    counts = {cell.key: have[cell.key].bit_count() for cell in manifest.cells}
    done, total = sum(counts.values()), len(counts) * manifest.seeds

    has_ended = manifest.command != "run" or (folder.root / SUMMARY).modified()
    is_finished = done == total and has_ended and not (manifest.failures or manifest.is_tuning)
    state = f"running ({running})" if running else "finished" if is_finished else "stopped"
    yield f"{manifest.name}: {state}"
    yield f"{done:,} of {units.count(total, 'replica')} done ({100 * done // total}%)"
    behind = [(key, count) for key, count in counts.items() if count < manifest.seeds]
    for key, count in behind[:_CELLS_SHOWN]:
        yield f"  {in_words(key)}: {count:,} of {units.count(manifest.seeds, 'seed')}"
    if rest := behind[_CELLS_SHOWN:]:
        yield f"  and {units.count(len(rest), 'more unfinished cell')}"
    if manifest.stalls:
        yield "Stalled:"
        yield from (f"  {stall}" for stall in manifest.stalls[:_CELLS_SHOWN])
    if manifest.failures:
        yield f"{units.count(len(manifest.failures), 'replica')} failed:"
        yield manifest.failure_report()
    # During a run, a shard's other files appear a moment before its replicas file.
    if damaged := damaged if running else damaged + unfinished:
        names = listing(file.path for file in damaged)
        yield f"{units.count(len(damaged), 'file')} damaged or unfinished: {names}"
    if not (running or is_finished):
        yield f"To go on, repeat the `seedsweep {manifest.command}` command."
