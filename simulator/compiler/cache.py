"""A folder of entries that outlive the process. Whatever goes wrong with it, an entry is merely missing."""

import contextlib
import hashlib
import os
import pickle
import tempfile
from pathlib import Path
from typing import Any

import platformdirs

MOST_BYTES = 256_000_000

_SUFFIX = ".entry"
_SEAL_BYTES = 32
# The second is for a user who has no home.
_TROUBLES = (OSError, RuntimeError)


def read(key: str) -> dict[str, Any] | None:
    """Return the entry with this key, if it is there and whole, and only this user can have written it."""
    with contextlib.suppress(*_TROUBLES):
        if folder := _folder():
            path = folder / f"{key}{_SUFFIX}"
            with path.open("rb") as file:
                # The folder may have been swapped since it was looked at.
                data = file.read() if _is_private(os.fstat(file.fileno())) else b""
            if data[:_SEAL_BYTES] == _seal(key, data[_SEAL_BYTES:]):
                with contextlib.suppress(OSError):
                    os.utime(path)
                return dict(pickle.loads(data[_SEAL_BYTES:]))
    return None


def write(key: str, entry: dict[str, Any]) -> None:
    """Keep an entry, and drop those that have gone unused longest if the folder is then too large."""
    data = pickle.dumps(entry)
    with contextlib.suppress(*_TROUBLES):
        if folder := _folder():
            descriptor, draft = tempfile.mkstemp(_SUFFIX, "draft-", folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(_seal(key, data) + data)
                Path(draft).replace(folder / f"{key}{_SUFFIX}")
            finally:
                Path(draft).unlink(missing_ok=True)
                _trim(folder)


def _folder() -> Path | None:
    chosen = os.environ.get("GAVELSIM_CACHE") or platformdirs.user_cache_dir("gavelsim", appauthor=False)
    if chosen == "off":
        return None
    folder = Path(chosen, "compiled").expanduser()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder if _is_private(folder.stat()) else None


def _is_private(status: os.stat_result) -> bool:
    """Loading an entry runs it. Windows has no such modes, and keeps a user's own folders private."""
    return os.name == "nt" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


def _seal(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def _trim(folder: Path) -> None:
    entries = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
