"""Turn buffered columns into the log's tables. This file is the definition of their columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..protocol import Facts
from ..round import NO_BID, Floats
from .sheet import EXCHANGE_COLUMNS, STEP_COLUMNS, BidColumn, RoundColumn

TABLES = ("bidders", "bids", "events", "exchanges", "rounds", "series", "steps", "updates")
STATUSES = ("on time", "abstained", "late", "lost", "not called")

UPDATES = pa.schema(
    [
        ("event", pa.int64()),
        ("time", pa.float64()),
        ("round", pa.int64()),
        ("kind", pa.string()),
        ("sender", pa.string()),
        ("receiver", pa.string()),
        ("detail", pa.string()),
    ]
)


def column(values: Any, known: Any = None) -> pa.Array:
    """Wrap a NumPy array, with nulls where it is not `known`. Unlike `pa.array`, this needs no pandas."""
    values = np.ascontiguousarray(values)
    valid = None if known is None or known.all() else pa.py_buffer(np.packbits(known, bitorder="little"))
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(values)]
    )


def _finite(values: Floats) -> pa.Array:
    return column(values, np.isfinite(values))


def _lists(rows: Floats) -> pa.Array:
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
    return pa.ListArray.from_arrays(column(offsets), column(rows.ravel()))


def _status(answer: Floats, called: Floats, received: Floats, closed: Floats) -> pa.Array:
    causes = [np.isinf(called), answer == NO_BID, np.isinf(received), received > closed]
    codes = np.select(causes, [STATUSES.index(name) for name in ("not called", "abstained", "lost", "late")])
    return pa.DictionaryArray.from_arrays(column(codes.astype(np.int8)), pa.array(STATUSES))


@dataclass(frozen=True)
class Layout:
    """Which columns a run's tables have."""

    facts: Facts
    logged: list[str]
    logged_by_bidder: list[str]
    delayed: bool
    settles: bool

    def bytes_a_round(self) -> int:
        """Return about how much of the disk a round in full takes."""
        seats = min(2, self.facts.crowd) or self.facts.seats
        floats_a_bid = (
            2.5 + self.settles + 3 * self.delayed + len(self.logged_by_bidder) + 1.5 * self.facts.steps
        )
        return int(8 * (3 + len(self.logged) + self.facts.features + seats * floats_a_bid))

    def _valued(self, values: Floats) -> pa.Array:
        return column(values) if self.facts.knows_values else pa.nulls(len(values), pa.float64())

    def rounds(self, rounds: Floats) -> pa.Table:
        """Return the table with a row for each round."""
        columns = {"round": column(rounds[RoundColumn.ROUND].astype(np.int64))}
        columns["time"] = column(rounds[RoundColumn.TIME])
        if self.delayed:
            columns["closed"] = column(rounds[RoundColumn.CLOSED])
        columns |= {
            "revenue": column(rounds[RoundColumn.REVENUE]),
            "welfare": self._valued(rounds[RoundColumn.WELFARE]),
            "state": column(rounds[RoundColumn.STATE].astype(np.int64)),
            "bound": _finite(rounds[RoundColumn.BOUND]),
            "supply": _finite(rounds[RoundColumn.SUPPLY]),
            "reserve": _finite(rounds[RoundColumn.RESERVE]),
            "price": _finite(rounds[RoundColumn.PRICE]),
            "allocation": column(rounds[RoundColumn.ALLOCATION].astype(np.int64)),
            "seller_reward": column(rounds[RoundColumn.SELLER_REWARD]),
        }
        columns |= {name: column(rounds[row]) for row, name in enumerate(self.logged, len(RoundColumn))}
        if self.facts.features:
            columns["features"] = _lists(rounds[-self.facts.features :].T)
        return pa.table(columns)

    def bids(self, rounds: Floats, bids: Floats) -> pa.Table:
        """Return the table with a row for each seat in each round."""
        seats = rounds[RoundColumn.SEATS].astype(np.int64) if self.facts.crowd else self.facts.seats
        columns = {
            "round": column(rounds[RoundColumn.ROUND].astype(np.int64).repeat(seats)),
            "bidder": column(bids[BidColumn.BIDDER].astype(np.int32)),
            "value": self._valued(bids[BidColumn.VALUE]),
            "bid": _finite(bids[BidColumn.BID]),
            "allocation": column(bids[BidColumn.ALLOCATION]),
            "payment": column(bids[BidColumn.PAYMENT]),
        }
        if self.settles:
            columns["worth"] = self._valued(bids[BidColumn.WORTH])
        if self.delayed:
            called, received, notified = bids[BidColumn.CALLED : len(BidColumn)]
            closed = rounds[RoundColumn.CLOSED].repeat(seats)
            columns["status"] = _status(bids[BidColumn.BID], called, received, closed)
            columns |= {
                "called": _finite(called),
                "received": _finite(received),
                "notified": _finite(notified),
            }
        columns |= {name: column(bids[row]) for row, name in enumerate(self.logged_by_bidder, len(BidColumn))}
        return pa.table(columns)

    def steps(self, steps: Floats) -> pa.Table:
        """Return the table with a row for each step of each bid."""
        return pa.table(_named(STEP_COLUMNS, steps))

    def exchanges(self, exchanges: Floats) -> pa.Table:
        """Return the table with a row for each seat at each reading of a clock."""
        *_, quantity, _, called, received, closed = exchanges
        status = _status(quantity, called, received, closed)
        return pa.table({**_named(EXCHANGE_COLUMNS, exchanges), "status": status})

    def series(self, rows: Floats) -> pa.Table:
        """Return the table of running totals."""
        counts = rows[:, 0].astype(np.int64)
        first_logged = rows.shape[1] - len(self.logged)
        worth, payments = rows[:, 4:first_logged:2], rows[:, 5:first_logged:2]
        unknown = pa.nulls(len(rows), pa.list_(pa.float64()))
        columns = {
            "round": column(counts - 1),
            "rounds": column(counts),
            "time": column(rows[:, 1]),
            "revenue": column(rows[:, 2]),
            "welfare": self._valued(rows[:, 3]),
            "utilities": _lists(self.utilities(worth, payments)) if self.facts.knows_values else unknown,
            "payments": _lists(payments),
        }
        if not payments.shape[1]:
            columns |= {"utilities": unknown, "payments": unknown}
        return pa.table(
            columns | {name: column(rows[:, i]) for i, name in enumerate(self.logged, first_logged)}
        )

    def bidders(self, names: pa.Array, strategies: pa.Array, sums: Floats) -> pa.Table:
        """Return the table of each bidder's totals."""
        columns = {
            "bidder": column(np.arange(len(names), dtype=np.int32)),
            "name": names,
            "strategy": strategies,
        }
        for prefix, totals in zip(("", "discounted_"), sums, strict=False):
            columns[f"{prefix}utility"] = self._valued(self.utilities(totals[2::2], totals[3::2]))
            columns[f"{prefix}payment"] = column(totals[3::2])
        return pa.table(columns)

    def utilities(self, worth: Floats, payments: Floats) -> Floats:
        """Return what bidders gain. In procurement they receive the payments."""
        return worth + payments if self.facts.kind == "procurement" else worth - payments


def _named(names: tuple[str, ...], rows: Floats) -> dict[str, pa.Array]:
    whole = {"round": np.int64, "exchange": np.int64, "bidder": np.int32}
    return {
        name: column(values.astype(whole[name])) if name in whole else _finite(values)
        for name, values in zip(names, rows, strict=True)
    }
