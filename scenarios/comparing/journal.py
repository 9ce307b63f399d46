"""Keep each finished cell on disk, so that a sweep can go on from where it stopped."""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterator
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
_ROUNDING = 1e-9

Findings = dict[Cell, Finding]


class Journal:
    """Findings by cell, each with a fingerprint of the scenario and code that gave it."""

    def __init__(self, connection: sqlite3.Connection, folder: Path, plan: Plan) -> None:
        self._connection, self._folder, self._plan = connection, folder, plan
        job, fingerprints = plan.job, Digests()
        shared = [job.metrics, job.log]
        self._fingerprints = [fingerprints.of([scenario, shared]) for scenario in job.scenarios]
        connection.execute(
            "create table if not exists cells "
            "(labels text primary key, fingerprint text, finding text, series blob)"
        )
        connection.execute("create table if not exists versions (library text primary key, version text)")

    def kept(self, rerun: Callable[[list[Cell]], Findings]) -> Findings:
        """Return the cells that need no running. Refuse a sweep that would drop or replace finished work."""
        cells = {self._key(cell): cell for cell in self._plan.cells}
        rows = [
            (key, fingerprint, Finding(**json.loads(finding)), series)
            for key, fingerprint, finding, series in self._connection.execute("select * from cells")
        ]
        # Mending a mechanism that failed is the one change that a folder accepts.
        mended = {json.loads(key)["mechanism"] for key, _, finding, _ in rows if finding.error}
        finished = [row for row in rows if not row[2].error]
        if finished:
            self._check_versions()
        kept = {}
        for key, fingerprint, finding, series in finished:
            if (cell := cells.get(key)) is None:
                raise self._another(f"whose cell {key} is not in this one")
            if fingerprint == self._fingerprints[cell.scenario]:
                finding.series = np.frombuffer(series, "<f8").reshape(len(finding.columns) or 1, -1)
                kept[cell] = finding
            elif self._mechanism(cell) not in mended:
                raise self._another(f"whose cell {key} had other settings, metrics or code")
        changes = self._changes(kept, rerun)
        for cell, change in changes.items():
            if self._mechanism(cell) not in mended:
                raise self._another(f"whose cell {self._key(cell)} now gives {change}")
        changed = {self._mechanism(cell) for cell in changes}
        kept = {
            cell: finding
            for cell, finding in kept.items()
            if self._mechanism(cell) not in changed and (finding.columns or not cell.keeps_series)
        }
        with self._connection:
            keys = {self._key(cell) for cell in kept}
            stale = [(key,) for key, *_ in rows if key not in keys]
            self._connection.executemany("delete from cells where labels = ?", stale)
            self._connection.executemany("insert or replace into versions values (?, ?)", versions().items())
        return kept

    def _check_versions(self) -> None:
        stored = dict(self._connection.execute("select * from versions"))
        if not stored:
            raise self._another("from an earlier release of gavelsim")
        for library, version in versions().items():
            if stored.get(library) != version:
                raise self._another(f"made with {library} {stored.get(library)}, and this is {version}")

    def _changes(self, kept: Findings, rerun: Callable[[list[Cell]], Findings]) -> dict[Cell, str]:
        """Rerun a longest cell of each variant, since no digest sees all that a run reads."""
        longest = {self._plan.variant(cell): cell for cell in sorted(kept)}
        fresh = sorted(rerun(list(longest.values())).items())
        changes = {cell: new.error or _change(kept[cell].figures, new.figures) for cell, new in fresh}
        return {cell: change for cell, change in changes.items() if change}

    def _another(self, which: str) -> InputError:
        return InputError(f"{self._folder} holds another sweep, {which}: choose a new folder")

    def _mechanism(self, cell: Cell) -> str:
        return str(self._plan.labels(cell)["mechanism"])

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


def _change(old: dict[str, float], new: dict[str, float]) -> str:
    """Describe the first figure that differs by more than the two engines' rounding, if any does."""
    if old.keys() != new.keys():
        return "other figures"
    slack = 1e-12 * abs(old["revenue"])
    for name, figure in new.items():
        if not np.isclose(figure, old[name], rtol=_ROUNDING, atol=slack, equal_nan=True):
            return f"{name} {figure:.10g} in place of {old[name]:.10g}"
    return ""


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
