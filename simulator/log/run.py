"""A run's results: its totals, its tables and queries on them. Reading a run executes no stored code."""

import glob
import json
import shutil
import tempfile
import weakref
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..model.errors import InputError
from ..model.facts import Trade
from .events import events_query
from .store import MANIFEST, FolderStore, MemoryStore, part_path
from .summary import Summary, summarise

if TYPE_CHECKING:
    import duckdb
    import pandas as pd

FORMAT = 2
"""The version of the run folder's format."""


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
        # Read at once, since a run that is still being written replaces these tables.
        self._totals = {
            name: self._read(name) for name in ("bidders", "sellers")[: len(self.manifest["sellers"])]
        }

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
        """The names that `table` and `sql` know."""
        return sorted([*self.manifest["parts"], "events"])

    def table(self, name: str) -> "pd.DataFrame":
        """Return a whole table. For part of a large one, use `sql`."""
        if name not in self.tables:
            raise InputError(f'the run has no table "{name}"; its tables are {", ".join(self.tables)}')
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
        import duckdb

        with self.connect() as connection:
            try:
                return connection.execute(query, parameters).df()
            except duckdb.Error as error:
                raise InputError(f"the query failed: {error}") from None

    def connect(self) -> "duckdb.DuckDBPyConnection":
        """Return a new DuckDB connection, with a view of each table."""
        import duckdb

        connection = duckdb.connect(config={"temp_directory": self._spill})
        connection.execute("set enable_progress_bar = false")
        for name in self.manifest["parts"]:
            if name in self._totals:
                connection.register(name, self._totals[name])
            elif self.path is None:
                connection.register(name, self._read(name))
            else:
                files = [glob.escape(str(file)) for file in self._files(self.path, name)]
                connection.read_parquet(files, hive_partitioning=False).create_view(name)
        bids = connection.table("bids")
        query = events_query(
            self.manifest["sellers"],
            self.trade.bid,
            talks=self.manifest["talks"],
            clock="exchanges" in self.tables,
            delayed="status" in bids.columns,
            named=bids.select("bidder").types[0] == "VARCHAR",
        )
        connection.execute(f"create temporary view events as {query}")
        return connection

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

    def _files(self, folder: Path, name: str) -> list[Path]:
        files = [part_path(folder, name, number) for number in range(*self.manifest["parts"][name])]
        for file in files:
            if not file.is_file():
                raise InputError(f"the run in {folder} is missing its file {name}/{file.name}")
        return files

    def _read(self, name: str) -> pa.Table:
        if self.path is None:
            assert isinstance(self._store, MemoryStore)
            return pa.concat_tables(self._store.tables[name])
        try:
            return pa.concat_tables(pq.ParquetFile(file).read() for file in self._files(self.path, name))
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"a file in {self.path / name} is damaged: {error}") from None


def read_manifest(folder: Path) -> dict[str, Any]:
    """Return the manifest of a run in a format that this version knows."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version = int(manifest["format"])
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} holds no run: it has no {MANIFEST}") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / MANIFEST} is not a gavelsim manifest: {error!r}") from None
    if version > FORMAT:
        raise InputError(
            f"{folder} holds a run in format {version}, and gavelsim reads up to format {FORMAT}: upgrade it"
        )
    if not all(name.isidentifier() for name in manifest.get("parts", ["?"])):
        raise InputError(
            f"{folder / MANIFEST} is not a gavelsim manifest: its tables are missing or misnamed"
        )
    if version == 1:
        trade = asdict(Trade.of(manifest["kind"]))
        manifest |= {"sellers": ["seller"], "talks": False, "trade": trade, "stopped": None}
    return dict(manifest)


def open_run(path: str | PathLike[str]) -> Run:
    """Open a stored run, finished or not."""
    folder = Path(path).expanduser()
    return Run(read_manifest(folder), folder.resolve())
