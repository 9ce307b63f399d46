"""Keep each finished cell on disk, so that a sweep can go on from where it stopped."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import filelock
import numpy as np

from gavelsim.simulator import GavelsimError, InputError
from gavelsim.simulator.code.digest import Digests
from gavelsim.simulator.saving.manifest import versions

from .cells import Cell, Finding
from .plan import Plan
from .workers import Finished

JOURNAL = "journal.sqlite"
_LOCK = ".lock"


class Journal:
    """Findings by cell, each with a fingerprint of the scenario and code that gave it."""

    def __init__(self, connection: sqlite3.Connection, folder: Path, plan: Plan) -> None:
        self._connection, self._folder, self._plan = connection, folder, plan
        job, fingerprints = plan.job, Digests()
        shared = [job.metrics, job.log, versions()["gavelsim"]]
        self._fingerprints = [fingerprints.of([scenario, shared]) for scenario in job.scenarios]
        connection.execute(
            "create table if not exists cells "
            "(labels text primary key, fingerprint text, finding text, series blob)"
        )

    def kept(self) -> dict[Cell, Finding]:
        """Return the cells that need no running. Refuse a sweep that would drop or replace finished work."""
        cells = {self._key(cell): cell for cell in self._plan.cells}
        rows = [
            (key, fingerprint, Finding(**json.loads(finding)), series)
            for key, fingerprint, finding, series in self._connection.execute("select * from cells")
        ]
        # Mending a mechanism that failed is the one change that a folder accepts.
        mended = {json.loads(key)["mechanism"] for key, _, finding, _ in rows if finding.error}
        kept = {}
        for key, fingerprint, finding, series in rows:
            cell = cells.get(key)
            if cell is not None and fingerprint == self._fingerprints[cell.scenario]:
                if not finding.error and (finding.columns or not cell.keeps_series):
                    finding.series = np.frombuffer(series, "<f8").reshape(len(finding.columns) or 1, -1)
                    kept[cell] = finding
            elif not finding.error and (cell is None or json.loads(key)["mechanism"] not in mended):
                problem = "is not in this one" if cell is None else "had other settings, metrics or code"
                raise InputError(
                    f"{self._folder} holds another sweep, whose cell {key} {problem}: choose a new folder"
                )
        with self._connection:
            keys = {self._key(cell) for cell in kept}
            stale = [(key,) for key, *_ in rows if key not in keys]
            self._connection.executemany("delete from cells where labels = ?", stale)
        return kept

    def add(self, finished: Finished) -> None:
        """Keep a batch, whole or not at all."""
        rows = [
            (
                self._key(cell),
                self._fingerprints[cell.scenario],
                json.dumps({name: each for name, each in vars(finding).items() if name != "series"}),
                finding.series.astype("<f8").tobytes(),
            )
            for cell, finding in finished
        ]
        with self._connection:
            self._connection.executemany("insert or replace into cells values (?, ?, ?, ?)", rows)

    def _key(self, cell: Cell) -> str:
        # The number 1 is the same point of the grid as 1.0.
        labels = self._plan.labels(cell).items()
        whole = {key: int(v) if isinstance(v, float) and v.is_integer() else v for key, v in labels}
        return json.dumps(whole, sort_keys=True, ensure_ascii=False)


@contextlib.contextmanager
def open_journal(folder: Path, plan: Plan) -> Iterator[Journal]:
    """Claim a new or empty folder, or one that holds an earlier part of the sweep."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / JOURNAL).exists() and any(entry.name != _LOCK for entry in folder.iterdir()):
            raise InputError(f"{folder} is not empty: a comparison needs a new or empty folder")
        held = filelock.FileLock(folder / _LOCK, blocking=False).acquire()
    except filelock.Timeout:
        raise InputError(f"another process is running the sweep in {folder}") from None
    except OSError as error:
        raise InputError(f"cannot use the folder {folder}: {error.strerror}") from None
    try:
        with held, contextlib.closing(sqlite3.connect(folder / JOURNAL)) as connection:
            yield Journal(connection, folder, plan)
    except sqlite3.Error as error:
        raise GavelsimError(f"cannot keep finished cells in {folder / JOURNAL}: {error}") from None
