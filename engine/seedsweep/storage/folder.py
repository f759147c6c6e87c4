"""The output folder. Only the driver writes to it, and files appear whole or not at all."""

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

MANIFEST, SUMMARY = "manifest.json", "summary.csv"
COMPARISONS, REPORT = "comparisons.csv", "report.html"

_CONCLUSIONS = (SUMMARY, COMPARISONS, REPORT)  # a run writes them when it ends
_UNFINISHED = ".unfinished"


class _UnreadableError(UserError):
    """The manifest is absent or damaged."""


class Folder:
    def __init__(self, where: str | Path | Location) -> None:
        self.root = where if isinstance(where, Location) else Location.of(where)
        self.store = Store(self.root)

    def __str__(self) -> str:
        return str(self.root)

    @property
    def tuning(self) -> "Folder":
        """The candidates' runs, laid out as any other study's."""
        return Folder(self.root / "tuning")

    def read_manifest(self) -> Manifest:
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
        manifest = self.read_manifest()
        if manifest.command != "run":
            raise UserError(f"{self} holds generated rows, and no results of policies.")
        return manifest

    def failure_report(self) -> str:
        """Empty if no replica has failed."""
        if not (manifest := self.read_manifest()).failures:
            return ""
        return (
            f"{units.count(len(manifest.failures), 'replica')} failed.\n"
            f"{manifest.failure_report()}\nWhole tracebacks are in {self.root / MANIFEST}. "
            "The same command tries again, and `seedsweep replay` runs one replica on its own."
        )

    def earlier_run(self, command: Command) -> Manifest | None:
        """Its manifest, if there is one. Refuses a folder that is anything else's."""
        if self.root.local and not (nearest := _nearest(self.root.local)).is_dir():
            raise UserError(f"{nearest} is a file, not a folder. Choose another --out.")
        if self.root.local and "working_dir_files" in self.root.local.parts:
            raise UserError(
                f"Ray deletes a job's working folder, and {self} would go with it. Give --out an "
                "absolute path or an s3:// URI."
            )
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
        if self.root.local and byte_count > (
            free := shutil.disk_usage(_nearest(self.root.local)).free
        ):
            raise UserError(
                f"the study would write about {units.size(byte_count)}, "
                f"and the disk of {self} has {units.size(free)} free."
            )

    @contextmanager
    def claimed(self) -> Iterator["Writer"]:
        """Holds the folder for one run."""
        with scratch_folder() as scratch, FolderLease(self.root, scratch) as claim:
            unfinished = (self.root.local or scratch) / _UNFINISHED
            shutil.rmtree(unfinished, ignore_errors=True)  # what a killed run left
            drafts = unfinished / scratch.name
            drafts.mkdir(parents=True)
            try:
                yield Writer(self, claim, scratch, drafts)
            finally:
                if drafts.exists():  # or else they are the drafts of a run that has taken over
                    shutil.rmtree(unfinished, ignore_errors=True)


@dataclass(frozen=True)
class Writer:
    """What the run that holds a folder may do to it."""

    folder: Folder
    _claim: FolderLease
    scratch: Path
    _drafts: Path

    def begin(self, manifest: Manifest, keep_earlier: bool) -> None:
        """`keep_earlier` stores the last manifest beside the results that it describes."""
        for name in _CONCLUSIONS:
            (self.folder.root / name).delete()
        if keep_earlier and (self.folder.root / MANIFEST).modified():
            earlier = (self.folder.root / MANIFEST).read()
            self.write(
                f"{SUPERSEDED}manifest-{hashlib.sha256(earlier).hexdigest()[:12]}.json", earlier
            )
        self.write_manifest(manifest)

    def attempt(self) -> Attempt:
        return Attempt(self.folder.store, self._drafts, self._claim.require_held)

    def write(self, name: str, data: bytes) -> None:
        self._claim.require_held()
        (self.folder.root / name).write(data, self._drafts)

    def write_manifest(self, manifest: Manifest) -> None:
        self.write(MANIFEST, f"{manifest.model_dump_json(indent=2)}\n".encode())


def _nearest(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())
