"""Files that appear whole, outlast a power cut, and show when they are damaged."""

import contextlib
import hashlib
import io
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import xxhash

_PATIENCE_SECONDS = 5.0 if os.name == "nt" else 0.0


@contextlib.contextmanager
def replacing(path: Path, lasting: bool = False) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all. Readers of Parquet folders skip the hidden draft."""
    draft = path.with_name(f".{path.name}")
    try:
        with draft.open("wb") as file:
            yield file
        if lasting:
            force(draft)
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    # Windows refuses for as long as a reader has the old file open.
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.02)
    draft.replace(path)


def force(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk. Windows cannot open a folder."""
    if not (is_folder := path.is_dir()) or os.name != "nt":
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Summing(io.RawIOBase):
    """Passes bytes on to a file, and takes their checksum on the way."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._hash = file, xxhash.xxh3_64()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._hash.update(data)
        return self._file.write(data)

    def checksum(self) -> str:
        """Return that of the bytes so far."""
        return f"{self._file.tell()}:{self._hash.hexdigest()}"


def checksum_of(data: bytes) -> str:
    """Return the size of some bytes, and their XXH3 hash."""
    return f"{len(data)}:{xxhash.xxh3_64_hexdigest(data)}"


def flaw_of(path: Path, checksum: str | None, quick: bool = False) -> str | None:
    """Say how a file differs from what was written, if it does. A `quick` look reads only its size."""
    try:
        size = path.stat().st_size
        if checksum is None:
            return None if size else "is empty"
        written, _, digest = checksum.partition(":")
        if size != int(written):
            return f"has {size:,} bytes, not {int(written):,}"
        if quick:
            return None
        with path.open("rb", buffering=0) as file:
            found = hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
        return None if found == digest else "does not match its checksum"
    except FileNotFoundError:
        return "is missing"
    except OSError as error:
        return f"cannot be read ({error.strerror})"
