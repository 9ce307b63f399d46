"""A run's results: its totals, its tables and queries on them. Reading a run executes no stored code."""

import contextlib
import glob
import json
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..model.errors import InputError
from ..model.facts import Trade
from .events import events_query
from .folder import FORMAT, DamageError, damage_report, flaws, parts_of, read_manifest
from .parquet import read_part
from .store import FolderStore, MemoryStore
from .summary import Summary, summarise
from .tables import DETAILED, TOTALS, is_simulated

if TYPE_CHECKING:
    import duckdb
    import pandas as pd

_VECTORS_A_BATCH = 16


@dataclass(eq=False, repr=False)
class Run:
    """A finished or interrupted run.

    Attributes:
        manifest: The run's parameters, seed, library versions and progress.
        path: Its folder, or None if it is held in memory.
    """

    manifest: dict[str, Any]
    path: Path | None
    _store: FolderStore | MemoryStore | None = None

    def __post_init__(self) -> None:
        self._checked: dict[str, list[int]] = {}
        # Read at once, since a run that is still being written replaces these tables.
        self._totals = {name: self._read(name) for name in TOTALS[: len(self.manifest["sellers"])]}

    @cached_property
    def summary(self) -> Summary:
        """The run's totals."""
        return summarise(self.manifest, self._totals)

    @property
    def trade(self) -> Trade:
        """Which way the market's money goes, and the words for it."""
        return Trade(**self.manifest["trade"])

    @property
    def lasts(self) -> bool:
        """Whether the log outlives this object."""
        return self._store is None or self._store.lasts

    @property
    def tables(self) -> list[str]:
        """The tables that the run kept, for `table` and `sql`."""
        return sorted(name for name in self._names if not self._why_not_kept(name))

    def table(self, name: str) -> "pd.DataFrame":
        """Return a whole table. For part of a large one, use `sql`."""
        if name not in self._names:
            raise InputError(f'the run has no table "{name}"; its tables are {", ".join(self.tables)}')
        if why := self._why_not_kept(name):
            raise InputError(why)
        if name == "events":
            return self.sql("from events")
        return (self._totals[name] if name in self._totals else self._read(name)).to_pandas()

    def updates(self) -> "pd.DataFrame":
        """Return the learning events and notes, with a column for each entry of their detail."""
        import pandas as pd

        updates = self.table("updates")
        details = pd.DataFrame([json.loads(detail) for detail in updates.pop("detail")], index=updates.index)
        details = details.rename(columns={name: f"{name}_detail" for name in updates.columns})
        return pd.concat([updates, details], axis=1)

    def sql(self, query: str, *parameters: Any) -> "pd.DataFrame":
        """Run a DuckDB query on the tables. Each `?` in it takes one of the `parameters`, as a value."""
        with self._answering(query, parameters) as answer:
            return answer.df()

    def batches(self, query: str, *parameters: Any) -> Iterator["pd.DataFrame"]:
        """Yield the answer to a query some rows at a time, in bounded memory. The first may be empty."""
        with self._answering(query, parameters) as answer:
            yield answer.fetch_df_chunk(_VECTORS_A_BATCH)
            while len(batch := answer.fetch_df_chunk(_VECTORS_A_BATCH)):
                yield batch

    def connect(self, query: str = "") -> "duckdb.DuckDBPyConnection":
        """Return a new DuckDB connection, with a view of each table, or of those that a `query` names."""
        import duckdb

        # Checking a table reads all of it, which a query on another should not wait for.
        named = [
            name for name in self._names if re.search(rf"\b{name}\b", query, re.IGNORECASE)
        ] or self._names
        needed = {*named, *(("bidders", "updates", "exchanges", *DETAILED) if "events" in named else ())}
        connection = duckdb.connect(
            config={"temp_directory": self._spill, "autoinstall_known_extensions": False}
        )
        # The connection keeps the run, and so its temporary files.
        weakref.finalize(connection, id, self)
        connection.execute("set enable_progress_bar = false")
        for name in filter(needed.__contains__, self._names):
            self._add_view(connection, name)
        connection.execute("set variable views_are_made = true")
        return connection

    def check(self, quick: bool = False) -> None:
        """Raise an error that names any damaged file of the log. A `quick` check reads only their sizes."""
        self._check((name for name in self.manifest["parts"] if name not in self._totals), quick)

    def story(self, round: int) -> str:
        """Tell one round: who knew what, bid what and paid what, and when."""
        from .story import tell

        return tell(self, round)

    def __repr__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

    @cached_property
    def _spill(self) -> str:
        """Where a large query may spill, which would otherwise be the working directory."""
        folder = tempfile.mkdtemp(prefix="gavelsim-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    @property
    def _names(self) -> list[str]:
        return [*self.manifest["parts"], "events"]

    def _why_not_kept(self, name: str) -> str | None:
        log, rounds = self.manifest["log"], self.manifest["rounds"]
        if name not in (*DETAILED, *self.manifest["format_tables"]) or log == "full":
            return None
        if log != "series" and (not rounds or log[0] < min(log[1], rounds)):
            return None
        cause = "" if log == "series" else f" (none of its {rounds:,} rounds is in range({log[0]}, {log[1]}))"
        return (
            f"the run kept only the series{cause}, and so no {name}: run it again with the same seed and "
            'log="full" (--log full), or with a range of rounds'
        )

    def _add_view(self, connection: "duckdb.DuckDBPyConnection", name: str) -> None:
        if why := self._why_not_kept(name):
            # This fails as a query is planned. An error among its rows could be optimised away.
            refusal = f"if(getvariable('views_are_made'), error('{why}'), 0)"
            connection.execute(f"create view {name} as from range({refusal})")
        elif name == "events":
            bids = connection.table("bids")
            events = events_query(
                self.manifest["sellers"],
                self.trade.bid,
                talks=self.manifest["talks"],
                clock="exchanges" in self.manifest["format_tables"],
                delayed="status" in bids.columns,
                named=bids.select("bidder").types[0] == "VARCHAR",
            )
            connection.execute(f"create temporary view events as {events}")
        elif name in self._totals or self.path is None:
            connection.register(name, self._totals[name] if name in self._totals else self._read(name))
        else:
            files = [glob.escape(str(file)) for file in self._files(self.path, name)]
            connection.read_parquet(files, hive_partitioning=False).create_view(name)

    @contextlib.contextmanager
    def _answering(self, query: str, parameters: tuple[Any, ...]) -> Iterator["duckdb.DuckDBPyConnection"]:
        import duckdb

        texts = [each for each in parameters if isinstance(each, str)]
        try:
            with self.connect(" ".join([query, *texts])) as connection:
                if connection.execute(query, parameters) is None:
                    raise InputError("the query is empty: give one, such as: select * from series")
                yield connection
        except duckdb.Error as error:
            raise InputError(f"the query failed: {error}") from None

    def _check(self, tables: Iterable[str], quick: bool = False) -> None:
        if (folder := self.path) is None:
            return
        for table in tables:
            files = parts_of(self.manifest, [table])
            found = flaws(folder, files, quick=True)
            if not found and not quick:
                # A table is read again only if one of its files has been written to.
                times = [(folder / file).stat().st_mtime_ns for file in files]
                if times != self._checked.get(table) and not (found := flaws(folder, files)):
                    self._checked[table] = times
            if found:
                can_rebuild = (
                    self.lasts and is_simulated(table, self.manifest) and self.manifest["format"] == FORMAT
                )
                raise DamageError(damage_report(folder, found), folder if can_rebuild else None)

    def _files(self, folder: Path, name: str) -> list[Path]:
        self._check([name])
        return [folder / file for file in parts_of(self.manifest, [name])]

    def _read(self, name: str) -> pa.Table:
        if self.path is None:
            assert isinstance(self._store, MemoryStore)
            return pa.concat_tables(self._store.tables[name])
        return pa.concat_tables(map(read_part, self._files(self.path, name)))


def open_run(path: str | PathLike[str]) -> Run:
    """Open a stored run, finished or not."""
    folder = Path(path).expanduser()
    while True:
        manifest = read_manifest(folder)
        try:
            return Run(manifest, folder.resolve())
        except InputError:
            # A writer may have replaced the tables of totals since.
            if read_manifest(folder) == manifest:
                raise
