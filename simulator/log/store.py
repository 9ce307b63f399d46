"""Where a log's tables live: a folder of Parquet parts with a manifest, or memory."""

import contextlib
import json
import re
import shutil
import tempfile
import weakref
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import pyarrow as pa
import pyarrow.parquet as pq

from ..model.errors import InputError

MANIFEST = "manifest.json"
_LOCK = ".lock"
_PART_NAME = re.compile(r"\.?\d{6,}\.parquet")
_WRITERS = 2

# Full-precision floats don't compress, and trying costs more than all the rest of a run.
_INCOMPRESSIBLE = {"value", "bid", "revenue", "welfare", "called", "received", "notified"}


def part_path(folder: Path, table: str, number: int) -> Path:
    """Return the file of one part of a table."""
    return folder / table / f"{number:06d}.parquet"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all. Readers of Parquet folders skip the hidden draft."""
    draft = path.with_name(f".{path.name}")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class MemoryStore:
    """Keeps tables as they are given."""

    path = None
    lasts = failed = False

    def __init__(self) -> None:
        self.tables: dict[str, list[pa.Table]] = {}

    @property
    def parts(self) -> dict[str, list[int]]:
        """The range of part numbers in each table."""
        return {name: [0, len(tables)] for name, tables in self.tables.items()}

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
    """Writes parts on other threads. Only those that a committed manifest lists belong to the run."""

    def __init__(self, path: Path, temporary: bool = False) -> None:
        self.path, self.lasts, self.failed = path, not temporary, False
        self.parts: dict[str, list[int]] = {}
        self._replaced: list[Path] = []
        self._writing: deque[Future[None]] = deque()
        self._writers = ThreadPoolExecutor(_WRITERS, "gavelsim-log")
        self._lock = filelock.FileLock(path / _LOCK, blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another process is writing the run in {path}") from None
        except OSError as error:
            raise InputError(f"cannot write to {path}: {error.strerror}") from None

    @classmethod
    def create(cls, out: Path | None) -> "FolderStore":
        """Claim an empty folder, or a temporary one that lasts as long as this store."""
        if out is None:
            store = cls(Path(tempfile.mkdtemp(prefix="gavelsim-")), temporary=True)
            weakref.finalize(store, shutil.rmtree, store.path, ignore_errors=True)
            return store
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {out}: {error.strerror}") from None
        store = cls(out.resolve())
        try:
            check_unused(out)
        except InputError:
            store.close()
            raise
        return store

    def append(self, name: str, table: pa.Table) -> None:
        """Add a part to a table."""
        self.wait(unwritten=_WRITERS)
        numbers = self.parts.setdefault(name, [0, 0])
        path = part_path(self.path, name, numbers[1])
        numbers[1] += 1
        self._writing.append(self._writers.submit(_write_part, path, table))

    def replace(self, name: str, table: pa.Table) -> None:
        """Replace a table's rows. The old ones stay until the next commit."""
        numbers = self.parts.setdefault(name, [0, 0])
        self._replaced += [part_path(self.path, name, number) for number in range(*numbers)]
        numbers[0] = numbers[1]
        self.append(name, table)

    def wait(self, unwritten: int = 0) -> None:
        """Wait until no more than this many parts are still to be written."""
        with self._noting_failure():
            while len(self._writing) > unwritten:
                self._writing.popleft().result()

    def write_state(self, name: str, data: bytes) -> str:
        """Write a checkpoint, which replaces the others at the next commit. Return its name."""
        self._replaced += [file for file in self.path.glob("checkpoint-*") if file.name != name]
        self.write(name, data)
        return name

    def write(self, name: str, data: bytes) -> None:
        """Write a file beside the tables."""
        with self._noting_failure(), replacing(self.path / name) as file:
            file.write(data)

    def commit(self, manifest: dict[str, Any]) -> None:
        """Wait for every part, and then write the manifest."""
        self.wait()
        self.write(MANIFEST, json.dumps(manifest, indent=1).encode())
        while self._replaced:
            self._replaced.pop().unlink(missing_ok=True)

    def strays(self) -> list[Path]:
        """Return the parts and drafts that an interrupted writer left outside the manifest."""
        listed = {
            part_path(self.path, name, n) for name, numbers in self.parts.items() for n in range(*numbers)
        }
        files = (file for name in self.parts for file in (self.path / name).iterdir())
        return [file for file in files if _PART_NAME.fullmatch(file.name) and file not in listed]

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        # After a failed write the parts have a gap, so no later manifest may list them.
        try:
            yield
        except Exception:
            self.failed = True
            raise

    def close(self) -> None:
        """Stop writing, and let another writer in."""
        self._writers.shutdown(cancel_futures=True)
        self._writing.clear()
        self._lock.release()


def check_unused(out: Path) -> None:
    """Refuse a folder that holds anything."""
    if (out / MANIFEST).exists():
        raise InputError(
            f"{out} already holds a run: choose another folder, or finish it with gavelsim resume"
        )
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file: a run needs a new or empty folder")
    if out.exists() and any(entry.name != _LOCK for entry in out.iterdir()):
        raise InputError(f"{out} is not empty: a run needs a new or empty folder")


def _write_part(path: Path, table: pa.Table) -> None:
    path.parent.mkdir(exist_ok=True)
    types = dict(zip(table.column_names, table.schema.types, strict=True))
    leaves = {
        name: f"{name}.list.element" if pa.types.is_list(kind) else name for name, kind in types.items()
    }
    with replacing(path) as file:
        pq.write_table(
            table,
            file,
            use_dictionary=[name for name, kind in types.items() if not pa.types.is_primitive(kind)],
            column_encoding={"round": "DELTA_BINARY_PACKED"} if types.get("round") == pa.int64() else None,
            compression={leaf: "none" if name in _INCOMPRESSIBLE else "lz4" for name, leaf in leaves.items()},
            write_statistics=["round"],
            write_batch_size=2**14,
        )
