"""The output folder. Only the driver publishes to it, and files appear whole or not at all."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from seedsweep.core import units
from seedsweep.core.errors import UserError
from seedsweep.storage.lease import FolderLease
from seedsweep.storage.location import Location
from seedsweep.storage.manifest import FORMAT, Command, Manifest
from seedsweep.storage.scratch import scratch_folder
from seedsweep.storage.store import SUPERSEDED, Attempt, Store

MANIFEST = "manifest.json"
SUMMARY = "summary.csv"
COMPARISONS = "comparisons.csv"
REPORT = "report.html"

_CONCLUSIONS = (SUMMARY, COMPARISONS, REPORT)  # a run writes them when it ends
_DRAFTS = ".unfinished"


class _UnreadableError(UserError):
    """The manifest is absent or damaged."""


class Folder:
    """An output folder, on a disk or on S3. To write to it, use `leased`."""

    def __init__(self, where: str | Path | Location) -> None:
        self.root = where if isinstance(where, Location) else Location.of(where)
        self.store = Store(self.root)

    def __str__(self) -> str:
        return str(self.root)

    @property
    def tuning(self) -> "Folder":
        """The folder of the candidates' runs, which is laid out as any other study's."""
        return Folder(self.root / "tuning")

    def read_manifest(self) -> Manifest:
        """Returns the manifest, or raises a UserError that says why it can't be read."""
        file = self.root / MANIFEST
        if file.modified() is None:
            raise _UnreadableError(
                f"{self} is not the output folder of a run: it has no {MANIFEST}."
            )
        try:
            values = json.loads(file.read())
            if values["format"] > FORMAT:
                raise UserError(f"{self} was written by a newer seedsweep. Upgrade to open it.")
            return Manifest.model_validate(values)
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, ValidationError):
            raise _UnreadableError(
                f"{file} is damaged, or is not seedsweep's. Running the study again restores it."
            ) from None

    def read_results_manifest(self) -> Manifest:
        """Returns the manifest, or raises a UserError if the folder holds only generated rows."""
        manifest = self.read_manifest()
        if manifest.command != "run":
            raise UserError(f"{self} holds generated rows, and no results of policies.")
        return manifest

    def failure_report(self) -> str:
        """Returns a message that lists the failed replicas, or "" if there are none."""
        manifest = self.read_manifest()
        if not manifest.failures:
            return ""
        advice = "The same command tries again"
        if manifest.command == "run":
            advice += ", and `seedsweep replay` runs one replica on its own"
        return (
            f"{units.count(len(manifest.failures), manifest.noun)} failed.\n"
            f"{manifest.failure_report()}\n"
            f"Whole tracebacks are in {self.root / MANIFEST}. {advice}."
        )

    def earlier_run(self, command: Command) -> Manifest | None:
        """Returns the manifest of an earlier run of the command here, if there was one.

        Raises a UserError if the folder holds anything else, or is no place for results.
        """
        if self.root.local:
            self._require_suitable(self.root.local)
        try:
            manifest = self.read_manifest()
        except _UnreadableError:
            is_empty = all(name.startswith(".") for name in self.root.entries())
            if is_empty or self.store.has_replicas():
                return None
            raise UserError(
                f"{self} is not empty, and holds no results. Choose another folder with --out."
            ) from None
        if manifest.command != command:
            raise UserError(
                f"{self} was filled by `seedsweep {manifest.command}`. Choose another --out."
            )
        return manifest

    def require_room(self, byte_count: float) -> None:
        """Raises a UserError if the disk hasn't that many bytes free."""
        if not self.root.local:
            return
        free = shutil.disk_usage(_nearest_existing(self.root.local)).free
        if byte_count > free:
            raise UserError(
                f"the study would write about {units.size(byte_count)}, "
                f"and the disk of {self} has {units.size(free)} free."
            )

    @contextmanager
    def leased(self) -> Iterator["Writer"]:
        """Holds the folder for one run, and yields its writer. Raises if another run holds it."""
        with scratch_folder() as scratch, FolderLease(self.root, scratch) as lease:
            unfinished = (self.root.local or scratch) / _DRAFTS
            shutil.rmtree(unfinished, ignore_errors=True)  # what a killed run left
            drafts = unfinished / scratch.name
            drafts.mkdir(parents=True)
            try:
                yield Writer(self, lease, scratch, drafts)
            finally:
                if drafts.exists():  # or else they are the drafts of a run that has taken over
                    shutil.rmtree(unfinished, ignore_errors=True)

    def _require_suitable(self, path: Path) -> None:
        nearest = _nearest_existing(path)
        if not nearest.is_dir():
            raise UserError(f"{nearest} is a file, not a folder. Choose another --out.")
        if "working_dir_files" in path.parts:
            raise UserError(
                f"Ray deletes a job's working folder, and {self} would go with it. Give --out an "
                "absolute path or an s3:// URI."
            )


@dataclass(frozen=True)
class Writer:
    """The means of writing to a folder, which only the run that holds its lease has."""

    folder: Folder
    _lease: FolderLease
    scratch: Path
    _drafts: Path

    def begin(self, manifest: Manifest, keep_earlier: bool) -> None:
        """Removes the last run's summary, comparisons and report, and writes the new manifest.

        `keep_earlier` stores the last manifest beside the superseded results that it describes.
        """
        for name in _CONCLUSIONS:
            (self.folder.root / name).delete()
        if keep_earlier and (self.folder.root / MANIFEST).modified():
            earlier = (self.folder.root / MANIFEST).read()
            digest = hashlib.sha256(earlier).hexdigest()[:12]
            self.write(f"{SUPERSEDED}manifest-{digest}.json", earlier)
        self.write_manifest(manifest)

    def new_attempt(self) -> Attempt:
        """Starts a try at storing one shard."""
        return Attempt(self.folder.store, self._drafts, self._lease.require_held)

    def write(self, name: str, data: bytes) -> None:
        """Writes a file of the folder in one step."""
        self._lease.require_held()
        (self.folder.root / name).write(data, self._drafts)

    def write_manifest(self, manifest: Manifest) -> None:
        """Replaces the manifest in one step."""
        self.write(MANIFEST, f"{manifest.model_dump_json(indent=2)}\n".encode())


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())
