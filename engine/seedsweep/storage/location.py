"""A path on a disk or in an S3 bucket."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from seedsweep.core.errors import UserError

LARGEST_COPY = 5_000_000_000  # bytes that S3 copies in one request


@dataclass(frozen=True)
class Location:
    """A file or folder, with the few operations that a disk and S3 have in common."""

    _system: fs.FileSystem
    _path: str
    _shown: str  # in messages

    @classmethod
    def of(cls, where: str | Path) -> "Location":
        """Returns the location of a path or an s3:// URI, or raises if it can't be used."""
        scheme, is_uri, rest = str(where).partition("://")
        if not is_uri:
            path = Path(where).expanduser()
            return cls(fs.LocalFileSystem(), str(path.absolute()), str(path))
        if scheme.lower() != "s3":
            raise UserError(f"results can't be kept at {scheme}://. Use a path or an s3:// URI.")
        return cls._on_s3(rest)

    @classmethod
    def _on_s3(cls, rest: str) -> "Location":
        """Returns the location for what follows `s3://`, once the bucket has answered."""
        bucket = rest.partition("/")[0]
        if not bucket or "?" in rest or ":" in bucket or "@" in bucket:
            raise UserError(
                "write an S3 location as s3://BUCKET/FOLDER. Keys, region and endpoint come from "
                "the environment: AWS_ACCESS_KEY_ID, AWS_DEFAULT_REGION, AWS_ENDPOINT_URL."
            )
        rest = "/".join(filter(None, rest.split("/")))
        try:
            system, _ = fs.FileSystem.from_uri(f"s3://{bucket}")
            system.get_file_info(fs.FileSelector(rest, allow_not_found=True))
        except (OSError, pa.ArrowInvalid) as error:
            raise UserError(f"s3://{rest} can't be used: {error}") from None
        with suppress(OSError):  # keys that are limited to a prefix may not ask of the bucket
            if system.get_file_info(bucket).type == fs.FileType.NotFound:
                raise UserError(f"s3://{bucket} can't be used: there is no such bucket.")
        return cls(system, rest, f"s3://{rest}")

    def __truediv__(self, name: str) -> "Location":
        return Location(self._system, f"{self._path}/{name}", f"{self._shown}/{name}")

    def __str__(self) -> str:
        return self._shown

    @property
    def local(self) -> Path | None:
        """Its absolute path, or None if it is on S3."""
        return Path(self._path) if isinstance(self._system, fs.LocalFileSystem) else None

    def entries(self) -> dict[str, fs.FileInfo]:
        """Returns what is directly in this folder by name, or nothing if it is absent."""
        found = self._system.get_file_info(fs.FileSelector(self._path, allow_not_found=True))
        return {info.base_name: info for info in sorted(found, key=lambda info: info.path)}

    def modified(self) -> float | None:
        """Returns when the file was last written, in Unix seconds, or None if there is none."""
        if self.local:
            info = self._system.get_file_info(self._path)
        else:  # keys that are limited to a prefix get "denied" for an absent file, so list
            folder, _, name = self._path.rpartition("/")
            info = Location(self._system, folder, "").entries().get(name)
        return info.mtime_ns / 1e9 if info and info.is_file else None

    def open(self) -> pa.NativeFile:
        """Opens the file for reading."""
        return self._system.open_input_file(self._path)

    def read(self) -> bytes:
        """Returns the whole file."""
        with self.open() as file:
            return bytes(file.read())

    def touch(self) -> None:
        """Writes an empty file here."""
        with self._writing():
            self._system.open_output_stream(self._path, compression=None).close()

    def write(self, data: bytes, drafts: Path | None = None) -> None:
        """Replaces the file in one step. `drafts` is a folder on the same disk."""
        if not drafts:
            drafts = self.local.parent if self.local else Path(tempfile.gettempdir())
        draft = drafts / f".draft-{uuid.uuid4().hex}"
        try:
            with self._writing():
                draft.write_bytes(data)
            self.publish(draft)
        finally:
            draft.unlink(missing_ok=True)

    def publish(self, draft: Path) -> None:
        """Moves a local file here. Readers see the whole of it, or none."""
        with self._writing():
            if self.local:
                with draft.open("ab") as file:
                    os.fsync(file.fileno())
                draft.replace(self.local)
            else:
                fs.copy_files(
                    str(draft),
                    self._path,
                    source_filesystem=fs.LocalFileSystem(),
                    destination_filesystem=self._system,
                )
                draft.unlink()

    def move(self, target: "Location") -> None:
        """Moves the file. On S3 that is a copy and then a deletion, so a crash can leave both."""
        with target._writing():
            if self.local or self._system.get_file_info(self._path).size <= LARGEST_COPY:
                self._system.move(self._path, target._path)
                return
            with self.open() as old, self._system.open_output_stream(target._path, None) as new:
                shutil.copyfileobj(old, new, 16 << 20)
            self.delete()

    def delete(self) -> None:
        """Deletes the file, if there is one."""
        with suppress(FileNotFoundError):
            if self.modified() is not None:
                self._system.delete_file(self._path)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Makes the enclosing folder, and names this file in any OSError from the block."""
        try:
            if self.local:
                self.local.parent.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else str(error)
            raise OSError(error.errno or errno.EIO, reason, str(self)) from None
