"""How far the run in a folder has got."""

from collections import defaultdict
from collections.abc import Iterator

from seedsweep.core import units
from seedsweep.core.cells import Key, in_words
from seedsweep.core.errors import listing
from seedsweep.core.seed_sets import SeedSet, seed_set
from seedsweep.storage.folder import SUMMARY, Folder
from seedsweep.storage.lease import holder
from seedsweep.storage.manifest import Current, Manifest
from seedsweep.storage.store import CURRENT, StoredShard, StoreListing

_CELLS_SHOWN = 20


def report_status(folder: Folder) -> Iterator[str]:
    """Yields the lines of `seedsweep status`. While a study is being tuned, they are of tuning."""
    running = holder(folder.root)
    manifest = folder.read_manifest()
    is_tuning = manifest.is_tuning
    if is_tuning:
        folder = folder.tuning
        manifest = folder.read_manifest()
    contents = folder.store.contents(CURRENT, verify=lambda *_: not running)
    seeds_done = _seeds_done(contents.shards, manifest)
    done = sum(seeds_done.values())
    total = len(seeds_done) * manifest.seeds

    has_ended = manifest.command != "run" or (folder.root / SUMMARY).modified()
    is_finished = done == total and has_ended and not (manifest.failures or is_tuning)
    state = "finished" if is_finished else "stopped"
    if running:
        state = f"running ({running})"
    yield f"{manifest.name}, tuning: {state}" if is_tuning else f"{manifest.name}: {state}"
    yield f"{done:,} of {units.count(total, manifest.noun)} done ({100 * done // total}%)"
    yield from _unfinished_cells(seeds_done, manifest)
    yield from _problems(manifest)
    if damaged := _damaged_paths(folder, manifest, contents, is_running=bool(running)):
        yield f"{units.count(len(damaged), 'file')} damaged or unfinished: {listing(damaged)}"
    if not (running or is_finished):
        yield f"To go on, repeat the `seedsweep {manifest.command}` command."


def _seeds_done(shards: list[StoredShard], manifest: Manifest) -> dict[Key, int]:
    """Returns how many of the manifest's seeds each cell has in complete shards."""
    current = Current(manifest)
    stored: dict[Key, SeedSet] = defaultdict(int)
    for shard in shards:
        if shard.is_complete(manifest.logs_steps):
            for key in current.cells(shard.metadata):
                stored[key] |= seed_set(shard.metadata.seeds)
    wanted = seed_set(manifest.seed_range)
    return {record.key: (stored[record.key] & wanted).bit_count() for record in manifest.records}


def _unfinished_cells(seeds_done: dict[Key, int], manifest: Manifest) -> Iterator[str]:
    unfinished = [key for key, count in seeds_done.items() if count < manifest.seeds]
    for key in unfinished[:_CELLS_SHOWN]:
        yield f"  {in_words(key)}: {seeds_done[key]:,} of {units.count(manifest.seeds, 'seed')}"
    if rest := unfinished[_CELLS_SHOWN:]:
        what = "cell" if manifest.command == "run" else "slice"
        yield f"  and {units.count(len(rest), f'more unfinished {what}')}"


def _problems(manifest: Manifest) -> Iterator[str]:
    if manifest.stalls:
        yield "Stalled:"
        yield from (f"  {stall}" for stall in manifest.stalls[:_CELLS_SHOWN])
    if manifest.failures:
        yield f"{units.count(len(manifest.failures), manifest.noun)} failed:"
        yield manifest.failure_report()


def _damaged_paths(
    folder: Folder, manifest: Manifest, contents: StoreListing, is_running: bool
) -> list[str]:
    """Returns the damaged files. Unless a run is at work, also tuning's and unfinished ones."""
    paths = [file.path for file in contents.damaged]
    if is_running:  # a shard's other files appear a moment before its `replicas` file
        return paths
    if manifest.choices:
        tuning = folder.tuning.store.contents(CURRENT, verify=lambda *_: True)
        paths += [f"tuning/{file.path}" for file in tuning.damaged]
    return paths + [file.path for file in contents.unfinished]
