"""The log of a run in progress."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from ..cast import Cast
from ..ledger import Ledger, series_points
from ..round import Floats
from .describe import plain
from .sheet import EXCHANGE_COLUMNS, SHEET_ROWS, Sheet
from .store import FolderStore, MemoryStore
from .tables import UPDATES, Layout

_UPDATE_BYTES = 2**22
_UPDATE_OVERHEAD_BYTES = 400


class Log:
    """Buffers rounds, points of the series and learning events, and hands them to a store in parts.

    Attributes:
        detail: The rounds that are kept in full.
        muted: Whether rows are dropped, as while a resumed run catches up with what is stored.
    """

    def __init__(self, cast: Cast, layout: Layout, ledger: Ledger, detail: range, horizon: int) -> None:
        self.store: FolderStore | MemoryStore = MemoryStore()
        self.detail, self.layout, self.muted = detail, layout, False
        self.events = 0
        self.last_point: Floats = ledger.series[:0]
        steps = max(cast.facts.steps, 1) * cast.takes_steps
        rounds = len(range(detail.start, min(detail.stop, horizon)))
        self.sheet = Sheet(cast.facts, rounds, len(layout.logged), len(layout.logged_by_bidder), steps)
        self._cast, self._ledger = cast, ledger
        self._series: list[Floats] = []
        self._exchanges: list[Floats] = []
        self._updates: list[tuple[Any, ...]] = []
        self._exchange_rows = self._update_bytes = 0
        self._bidders: tuple[pa.Array, pa.Array] | None = None

    def add_rounds(self, rounds: Floats, bids: Floats, steps: Floats) -> None:
        """Keep some rounds in full."""
        if not self.sheet.extend(rounds, bids, steps):
            self.flush_sheet()
            if not self.sheet.extend(rounds, bids, steps):
                self._store_rounds(rounds, bids, steps)

    def add_exchanges(self, exchanges: Floats) -> None:
        """Keep the exchanges of a clock auction."""
        self._exchanges.append(exchanges)
        self._exchange_rows += exchanges.shape[1] + 2
        if self._exchange_rows >= SHEET_ROWS // 4:
            self._flush_exchanges()

    def add_update(self, time: float, round: int, kind: str, sender: str, receiver: str, detail: Any) -> None:
        """Keep a learning event or a note. Its detail is copied now, so later changes cannot reach it."""
        text = json.dumps(plain(detail), ensure_ascii=False)
        self._updates.append((self.events, float(time), round, kind, sender, receiver, text))
        self.events += 1
        self._update_bytes += len(text) + _UPDATE_OVERHEAD_BYTES
        if self._update_bytes >= _UPDATE_BYTES:
            self._flush_updates()

    def collect_series(self) -> None:
        """Take the points that the ledger has sampled."""
        rows = self._ledger.take_series()
        if len(rows) and rows[-1, 0] == self._ledger.horizon and rows[-1, 0] not in series_points():
            # Held back until the run ends, since a longer run would not have this point.
            rows, self.last_point = rows[:-1], rows[-1:]
        if len(rows):
            self._series.append(rows)

    def flush_sheet(self) -> None:
        """Store the rounds kept in full."""
        self._store_rounds(*self.sheet.take())

    def flush(self, final: bool = False) -> None:
        """Store all that is buffered, and each bidder's totals."""
        self.collect_series()
        if final and len(self.last_point) and self.last_point[0, 0] == self._ledger.horizon:
            self._series.append(self.last_point)
        self.flush_sheet()
        if self._cast.runs_a_clock:
            self._flush_exchanges()
        self._append("series", self.layout.series(np.concatenate([self._ledger.series[:0], *self._series])))
        self._series = []
        self._flush_updates()
        if not self.muted:
            self.store.replace("bidders", self.layout.bidders(*self._who(), self._ledger.sums()))

    def _who(self) -> tuple[pa.Array, pa.Array]:
        if self._bidders is None:
            strategies = [type(bidder).__name__ for bidder in self._cast.bidders]
            strategies *= self._cast.facts.bidders // len(strategies)
            self._bidders = (
                pa.array(self._cast.bidder_names(), pa.string()),
                pa.array(strategies, pa.string()),
            )
        return self._bidders

    def _store_rounds(self, rounds: Floats, bids: Floats, steps: Floats) -> None:
        if rounds.shape[1] or "rounds" not in self.store.parts:
            self._append("bids", self.layout.bids(rounds, bids))
            self._append("rounds", self.layout.rounds(rounds))
            if self._cast.takes_steps:
                self._append("steps", self.layout.steps(steps))

    def _flush_exchanges(self) -> None:
        rows = np.concatenate([np.empty((len(EXCHANGE_COLUMNS), 0)), *self._exchanges], axis=1)
        self._append("exchanges", self.layout.exchanges(rows))
        self._exchanges, self._exchange_rows = [], 0

    def _flush_updates(self) -> None:
        columns = [list(values) for values in zip(*self._updates, strict=True)] or [[]] * len(UPDATES)
        self._append("updates", pa.table(columns, schema=UPDATES))
        self._updates, self._update_bytes = [], 0

    def _append(self, name: str, table: pa.Table) -> None:
        # A table's first part is stored even if it is empty, for its columns.
        if not self.muted and (len(table) or name not in self.store.parts):
            self.store.append(name, self._cast.market.annotate(name, table))
