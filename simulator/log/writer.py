"""The log of a run in progress."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..code.describe import plain
from ..model.round import Floats
from .buffer import LogBuffer
from .ledger import Ledger
from .store import FolderStore, MemoryStore
from .tables import MESSAGES, UPDATES, Columns, Layout, column, text_column

_EVENT_BYTES = 2**22
_ROW_BYTES, _ROWS_A_TABLE_COSTS = 200, 32
_DETAIL = UPDATES.names.index("detail")

_as_json = json.JSONEncoder(ensure_ascii=False).encode


class _Events:
    """Rows that Python writes one at a time. They lie end to end, which spares the garbage collector."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema, self.size = schema, 0
        self.cells: list[Any] = []

    def take(self) -> pa.Table:
        cells, width, self.cells, self.size = self.cells, len(self.schema), [], 0
        columns = [cells[column::width] for column in range(width)] if cells else None
        # Even an empty list would make PyArrow load pandas.
        return pa.table(columns or [pa.nulls(0, each.type) for each in self.schema], schema=self.schema)


class Log:
    """Holds rounds, points of the series, messages and learning events, and hands them to a store in parts.

    Args:
        who: Returns each bidder's name and the name of its strategy.
        annotate: Adds the markets' own labels to rows of the named table.

    Attributes:
        muted: Whether rows are dropped, as while a resumed run catches up with what is stored.
        updates: How many rows `updates` has had.
    """

    def __init__(
        self,
        layout: Layout,
        ledger: Ledger,
        buffer: LogBuffer,
        who: Callable[[], tuple[Sequence[str], Sequence[str]]],
        annotate: Callable[[str, pa.Table], pa.Table],
    ) -> None:
        self.store: FolderStore | MemoryStore = MemoryStore()
        self.layout, self.ledger, self.buffer, self.muted = layout, ledger, buffer, False
        self._who, self._annotate = who, annotate
        self._series: list[Floats] = []
        self._accounts: list[Columns] = []
        self._events = {"updates": _Events(UPDATES)} | (
            {"messages": _Events(MESSAGES)} if layout.talks else {}
        )
        self.updates = 0
        self._bidders: list[pa.Array] = []

    def add_update(self, time: float, round: int, kind: str, sender: str, receiver: str, detail: Any) -> None:
        """Keep a learning event or a note. Its detail is copied now, so later changes cannot reach it."""
        self.add_event("updates", (self.updates, float(time), round, kind, sender, receiver, json_of(detail)))
        self.updates += 1

    def add_event(self, table: str, row: tuple[Any, ...]) -> None:
        """Keep a row of `updates` or `messages`."""
        events = self._events[table]
        events.cells += row
        events.size += _ROW_BYTES + len(row[_DETAIL] or "")
        if events.size >= _EVENT_BYTES:
            self._append(table, events.take())

    def add_accounts(self, rows: Columns) -> None:
        """Keep a statement for each bidder."""
        self._accounts.append(rows)
        if len(self._accounts) * (len(rows["time"]) + _ROWS_A_TABLE_COSTS) * _ROW_BYTES >= _EVENT_BYTES:
            self._flush_accounts()

    def _flush_accounts(self) -> None:
        if self._accounts:
            parts, self._accounts = self._accounts, []
            rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            self._append(
                "accounts", pa.table({name: column(each, ~np.isnan(each)) for name, each in rows.items()})
            )

    def collect_series(self, final: bool = False) -> None:
        """Take the points that the ledger has sampled. The `final` one is the run's end."""
        if self.ledger.series_rows or final:
            self._series.append(self.ledger.take_series(final))

    def flush_rounds(self) -> None:
        """Store the rounds kept in full."""
        buffer, layout = self.buffer, self.layout
        if buffer.rounds.filled or "rounds" not in self.store.parts:
            rounds = buffer.rounds.take()
            self._append("bids", layout.bids(rounds, buffer.bids.take()))
            self._append("rounds", layout.rounds(rounds))
            for name, rows in buffer.tables.items():
                self._append(name, layout.of_format(rows.take(), rows.kinds))

    def flush(self, final: bool = False) -> None:
        """Store all that is buffered, and each bidder's and seller's totals."""
        layout, ledger = self.layout, self.ledger
        self.collect_series(final)
        self.flush_rounds()
        self._flush_accounts()
        rows, self._series = np.concatenate([ledger.take_series(), *self._series]), []
        self._append("series", layout.series(rows, ledger.first_bidder))
        for name, events in self._events.items():
            self._append(name, events.take())
        if not self.muted:
            sums, first = ledger.sums(), ledger.first_bidder
            self._bidders = self._bidders or [text_column(each) for each in self._who()]
            self.store.replace("bidders", layout.bidders(self._bidders[0], self._bidders[1], sums[:, first:]))
            if ledger.several:
                self.store.replace("sellers", layout.by_seller(np.array(ledger.sold), sums[:, 2:first]))

    def _append(self, name: str, table: pa.Table) -> None:
        # A table's first part is stored even if it is empty, for its columns.
        if not self.muted and (len(table) or name not in self.store.parts):
            self.store.append(name, self._annotate(name, table))


def json_of(detail: Any) -> str:
    """Return an event's detail as it is logged."""
    return _as_json(plain(detail))
