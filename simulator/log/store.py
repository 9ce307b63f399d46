"""Where a log's tables live: a folder of Parquet parts with a manifest, or memory."""

import contextlib
import re
import shutil
import tempfile
import weakref
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock
import pyarrow as pa

from ..model.errors import InputError
from .disk import Summing, checksum_of, force, replacing
from .folder import MANIFEST, SPARE_MANIFEST, part_name, sealed
from .parquet import write_part
from .tables import TABLES

_LOCK, _STARTING = ".lock", ".starting"
_PART_NAME = re.compile(r"\.?\d{6,}\.parquet")
_OTHER_NAME = re.compile(r"\.?(checkpoint-\d+\.state|scenario\.(state|pickle))|\.manifest\..*json|\.starting")
_WRITERS, _FORCERS = 2, 8


class MemoryStore:
    """Keeps tables as they are given."""

    path = None
    lasts = failed = False

    def __init__(self) -> None:
        self.tables: dict[str, list[pa.Table]] = {}

    @property
    def parts(self) -> dict[str, dict[str, str | None]]:
        """Each table's files, of which there are none."""
        return {name: {} for name in self.tables}

    def append(self, name: str, table: pa.Table) -> None:
        """Add rows to a table."""
        self.tables.setdefault(name, []).append(table)

    def replace(self, name: str, table: pa.Table) -> None:
        """Replace a table's rows."""
        self.tables[name] = [table]

    def wait(self) -> None:
        """There is nothing to wait for."""

    def commit(self, manifest: dict[str, Any]) -> None:
        """There is nothing to make lasting."""

    def close(self) -> None:
        """There is nothing to release."""


class FolderStore:
    """Writes parts on other threads. Only those that a committed manifest lists belong to the run.

    Attributes:
        parts: The checksum of each of a table's files, in order. A temporary folder's have none.
        files: Those of the files beside the tables.
    """

    def __init__(self, path: Path, temporary: bool = False) -> None:
        self.path, self.lasts, self.failed = path, not temporary, False
        self.parts: dict[str, dict[str, str | None]] = {}
        self.files: dict[str, str] = {}
        self._tables = set(TABLES)
        self._next: Counter[str] = Counter()
        self._writing: deque[tuple[dict[str, str | None], Path, Future[str | None]]] = deque()
        self._forcing: list[Future[None]] = []
        self._writers = ThreadPoolExecutor(_WRITERS, "gavelsim-log")
        self._forcers = ThreadPoolExecutor(_FORCERS, "gavelsim-disk")
        self._lock = _claim(path) if self.lasts else None

    @classmethod
    def create(cls, out: Path | None, format_tables: Iterable[str] = ()) -> "FolderStore":
        """Claim an empty folder, or a temporary one that lasts as long as this store."""
        if out is None:
            store = cls(Path(tempfile.mkdtemp(prefix="gavelsim-")), temporary=True)
            weakref.finalize(store, shutil.rmtree, store.path, ignore_errors=True)
            return store
        try:
            made = [each for each in (out.resolve(), *out.resolve().parents) if not each.exists()]
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {out}: {error.strerror}") from None
        store = cls(out.resolve())
        try:
            check_unused(out)
            store._tables = {*_tables_begun(out), *format_tables}
            # Until the first commit, this tells a later run that it may have the folder and its tables.
            (out / _STARTING).write_text(" ".join(store._tables), "utf-8")
        except (InputError, OSError):
            store.close()
            raise
        store._force(*(each.parent for each in made))
        return store

    def adopt(self, manifest: dict[str, Any]) -> None:
        """Go on from a commit. New parts get new numbers, so that none of its files is written over."""
        futures.wait([future for *_, future in self._writing])
        futures.wait(self._forcing)
        self._writing.clear()
        self._forcing.clear()
        self.parts = {table: dict(files) for table, files in manifest["parts"].items()}
        self.files = dict(manifest["files"])
        for table, files in self.parts.items():
            self._next[table] = 1 + max(int(Path(name).stem) for name in files)

    def append(self, name: str, table: pa.Table) -> None:
        """Add a part to a table."""
        self.wait(unwritten=_WRITERS)
        files, path = self.parts.setdefault(name, {}), self.path / name / part_name(self._next[name])
        self._next[name] += 1
        files[path.name] = None
        self._writing.append((files, path, self._writers.submit(self._write_part, path, table)))

    def replace(self, name: str, table: pa.Table) -> None:
        """Replace a table's rows. The old ones stay until the next commit."""
        self.parts[name] = {}
        self.append(name, table)

    def wait(self, unwritten: int = 0) -> None:
        """Wait until no more than this many parts are still to be written."""
        with self._noting_failure():
            while len(self._writing) > unwritten:
                files, path, checksum = self._writing.popleft()
                files[path.name] = checksum.result()

    def write(self, name: str, data: bytes) -> None:
        """Write a file beside the tables."""
        with self._noting_failure(), replacing(self.path / name) as file:
            file.write(data)
        self.files[name] = checksum_of(data)
        self._force(self.path / name)

    def commit(self, manifest: dict[str, Any]) -> None:
        """Write the manifest, once all that it lists is on the disk, and delete what it does not list."""
        self.wait()
        self._force(self.path, *filter(Path.is_dir, (self.path / table for table in self.parts)))
        with self._noting_failure():
            while self._forcing:
                self._forcing.pop().result()
            data = sealed(manifest)
            for name in (SPARE_MANIFEST, MANIFEST) if self.lasts else (MANIFEST,):
                with replacing(self.path / name, self.lasts) as file:
                    file.write(data)
            if self.lasts:
                force(self.path)
        self.delete_strays()

    def strays(self) -> list[Path]:
        """Return the files that a writer made, and that are no part of the run."""
        found = [each for each in self.path.iterdir() if _OTHER_NAME.fullmatch(each.name)]
        strays = [each for each in found if each.name not in self.files]
        for table in {*self.parts, *self._tables}:
            listed, files = self.parts.get(table, ()), (self.path / table).glob("*.parquet")
            strays += [each for each in files if each.name not in listed and _PART_NAME.fullmatch(each.name)]
        return strays

    def delete_strays(self) -> None:
        """Delete them. Windows keeps one that a reader has open, which the next commit tries again."""
        for file in self.strays():
            with contextlib.suppress(PermissionError):
                file.unlink(missing_ok=True)

    def close(self) -> None:
        """Stop writing, and let another writer in."""
        self._writers.shutdown(cancel_futures=True)
        self._forcers.shutdown(cancel_futures=True)
        self._writing.clear()
        self._forcing.clear()
        if self._lock:
            self._lock.release()

    def _force(self, *paths: Path) -> None:
        if self.lasts:
            self._forcing.extend([self._forcers.submit(force, path) for path in paths])

    def _write_part(self, path: Path, table: pa.Table) -> str | None:
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as file:
            summing = Summing(file) if self.lasts else None
            write_part(table, summing or file)
            checksum = summing.checksum() if summing else None
        self._force(path)
        return checksum

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        # After a failed write the parts have a gap, so no later manifest may list them.
        try:
            yield
        except Exception:
            self.failed = True
            raise


def _claim(folder: Path) -> filelock.BaseFileLock:
    lock = filelock.FileLock(folder / _LOCK, blocking=False, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another process is writing the run in {folder}") from None
    except OSError as error:
        raise InputError(
            f"cannot lock {folder} for writing: {error.strerror}. A run needs a folder that it may write "
            "to, on a file system that has locks"
        ) from None
    return lock


def _tables_begun(out: Path) -> list[str]:
    """Return the tables that a run may have left in a folder before its first commit."""
    listed = (out / _STARTING).read_text("utf-8", "replace") if (out / _STARTING).is_file() else ""
    return [*TABLES, *filter(str.isidentifier, listed.split())]


def check_unused(out: Path) -> None:
    """Refuse a folder that holds anything, but for what a run left before its first commit."""
    if (out / MANIFEST).exists() or (out / SPARE_MANIFEST).exists():
        raise InputError(
            f"{out} already holds a run: choose another folder, or finish it with gavelsim resume"
        )
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file: a run needs a new or empty folder")
    names = {entry.name for entry in out.iterdir()} - {_LOCK} if out.exists() else set()
    if _STARTING in names:
        names = {name for name in names.difference(_tables_begun(out)) if not _OTHER_NAME.fullmatch(name)}
    if names:
        raise InputError(f"{out} is not empty: a run needs a new or empty folder")
