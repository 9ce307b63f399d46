"""The log's tables. This file is the definition of their columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..model.facts import Facts
from ..model.formats import STATUSES, Subset
from ..model.round import Floats

Columns: TypeAlias = dict[str, NDArray[Any]]

TABLES = ("accounts", "bidders", "bids", "events", "messages", "rounds", "sellers", "series", "updates")
"""Those of any run. Its formats may add others."""

TOTALS = ("bidders", "sellers")
"""The tables that each commit replaces."""

DETAILED = ("bids", "events", "messages", "rounds")
"""Those that have only the rounds kept in full, as the formats' tables do."""

ROUNDS: dict[str, Any] = {
    "round": np.int64, "seller": np.int32, "seats": np.int32, "time": float, "closed": float,
    "revenue": float, "welfare": float, "state": np.int64, "bound": float, "supply": float, "reserve": float,
    "price": float, "allocation": np.int64, "seller_reward": float,
}  # fmt: skip
BIDS: dict[str, Any] = {
    "bidder": np.int32, "value": float, "bid": float, "allocation": float, "payment": float, "worth": float,
    "status": np.int8, "called": float, "received": float, "notified": float,
}  # fmt: skip

TAKEN_NAMES = {*ROUNDS, *BIDS, "features", "payments", "revenues", "rounds", "utilities"}
"""What no agent's own column may be called."""

_EVENT = [("event", pa.int64()), ("time", pa.float64()), ("round", pa.int64())]
_PARTIES = [(name, pa.string()) for name in ("kind", "sender", "receiver", "detail")]
UPDATES = pa.schema([*_EVENT, *_PARTIES])
MESSAGES = pa.schema(
    [
        *UPDATES,
        ("sent", pa.float64()),
        ("status", pa.string()),
        ("bid", pa.float64()),
        ("exchange", pa.int64()),
    ]
)

_NULL_IF_INFINITE = {
    "bound",
    "supply",
    "reserve",
    "price",
    "quantity",
    "bid",
    "called",
    "received",
    "notified",
}
_OF_VALUES = {"value", "worth", "welfare"}


def is_simulated(table: str, manifest: dict[str, Any]) -> bool:
    """Return whether a run wrote a table itself, and so can write it again. Any other was attached."""
    return table in TABLES or table in manifest["format_tables"]


def column(values: Any, known: Any = None) -> pa.Array:
    """Wrap a NumPy array, with nulls where it is not `known`. Unlike `pa.array`, this needs no pandas."""
    values = np.ascontiguousarray(values)
    valid = None if known is None or known.all() else pa.py_buffer(np.packbits(known, bitorder="little"))
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(values)]
    )


def text_column(texts: Sequence[str]) -> pa.Array:
    """Return an array of strings, likewise without pandas."""
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def _lists(rows: Floats) -> pa.Array:
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
    return pa.ListArray.from_arrays(column(offsets), column(rows.ravel()))


def _labelled(values: NDArray[Any], labels: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(column(values), text_column(labels))


def _members(words: NDArray[np.int64], labels: Sequence[str]) -> pa.Array:
    """Return lists of labels, from a row of bit words for each."""
    octets = np.ascontiguousarray(words, "<i8").view(np.uint8)
    rows, places = np.nonzero(octets)
    found, bits = np.nonzero(np.unpackbits(octets[rows, places, None], axis=1, bitorder="little"))
    offsets = np.r_[0, np.bincount(rows[found], minlength=len(words)).cumsum()].astype(np.int32)
    return pa.ListArray.from_arrays(
        column(offsets), text_column(labels).take(column(8 * places[found] + bits))
    )


def _agents_columns(names: list[str], rows: Floats) -> dict[str, pa.Array]:
    return {name: column(row, ~np.isnan(row)) for name, row in zip(names, rows, strict=False)}


@dataclass(frozen=True)
class Layout:
    """Which columns a run's tables have.

    Attributes:
        seats: The most bidders in a round of any seller.
        crowd: Whether their number can vary.
        logged: The columns of `series` that agents asked for.
        by_round: Those, and then the tags: the agents' columns of `rounds`.
        by_seat: The agents' columns of `bids`.
        delayed: Whether a round can take time.
        talks: Whether any agent has a process or a protocol of its own.
        settles: Whether an allocation's worth can differ from value × allocation.
        format_bytes: About how much of the disk the formats' tables take for a round.
    """

    facts: Facts
    sellers: list[str]
    seats: int
    crowd: bool
    logged: list[str]
    by_round: list[str]
    by_seat: list[str]
    delayed: bool
    talks: bool
    settles: bool
    format_bytes: int

    def bytes_a_round(self) -> int:
        """Return about how much of the disk a round in full takes."""
        seats = min(2, self.seats) if self.crowd else self.seats
        floats_a_bid = 2.5 + self.settles + 3 * self.delayed + len(self.by_seat) + 1.5 * self.facts.steps
        floats_a_bid += self.facts.qualities
        return self.format_bytes + int(
            8 * (3 + len(self.by_round) + self.facts.features + seats * floats_a_bid)
        )

    def _column(self, name: str, values: NDArray[Any]) -> pa.Array:
        if name in ("status", "seller"):
            return _labelled(values, STATUSES if name == "status" else self.sellers)
        if name in _OF_VALUES and not self.facts.knows_values:
            return pa.nulls(len(values), pa.float64())
        return column(values, np.isfinite(values) if name in _NULL_IF_INFINITE else None)

    def own(self, rows: Columns, without: tuple[str, ...] = ()) -> dict[str, pa.Array]:
        """Return buffered columns as they are stored."""
        return {
            name: self._column(name, each) for name, each in rows.items() if name not in (*without, "more")
        }

    def of_format(self, rows: Columns, kinds: dict[str, Any]) -> pa.Table:
        """Return one of a format's tables, given the kind of each column."""

        def stored(name: str, values: NDArray[Any]) -> pa.Array:
            kind = kinds[name]
            if isinstance(kind, Subset):
                return _members(values, kind.labels)
            if isinstance(kind, tuple):
                return _labelled(values, kind)
            if kind is bool:
                return column(values.view(np.int8)).cast(pa.bool_())
            return column(values, np.isfinite(values))

        return pa.table({name: stored(name, rows[name]) for name in kinds})

    def rounds(self, rounds: Columns) -> pa.Table:
        """Return the table with a row for each round."""
        unused = ("seats",) + ("seller",) * (len(self.sellers) == 1) + ("closed",) * (not self.delayed)
        columns = self.own(rounds, unused) | _agents_columns(self.by_round, rounds["more"])
        if self.facts.features:
            columns["features"] = _lists(rounds["more"][len(self.by_round) :].T)
        return pa.table(columns)

    def bids(self, rounds: Columns, bids: Columns) -> pa.Table:
        """Return the table with a row for each seat in each round."""
        unused = ("worth",) * (not self.settles) + ("status", "called", "received", "notified") * (
            not self.delayed
        )
        numbers = column(rounds["round"].repeat(rounds["seats"] if self.crowd else self.seats))
        return pa.table(
            {"round": numbers} | self.own(bids, unused) | _agents_columns(self.by_seat, bids["more"])
        )

    def series(self, rows: Floats, first_bidder: int) -> pa.Table:
        """Return the table of running totals, from rows of the ledger's series."""
        counts, first_logged = rows[:, 0].astype(np.int64), rows.shape[1] - len(self.logged)
        sums = rows[:, 2:first_logged]
        worth, payments = sums[:, first_bidder::2], sums[:, first_bidder + 1 :: 2]
        totals = {"round": counts - 1, "rounds": counts, "time": rows[:, 1]}
        columns = self.own(totals | {"revenue": sums[:, 0], "welfare": sums[:, 1]})
        columns["utilities"] = columns["payments"] = pa.nulls(len(rows), pa.list_(pa.float64()))
        if payments.shape[1]:
            columns["payments"] = _lists(payments)
            if self.facts.knows_values:
                columns["utilities"] = _lists(worth - self.facts.trade.sign * payments)
        if len(self.sellers) > 1:
            columns["revenues"] = _lists(sums[:, 2:first_bidder:2])
        return pa.table(columns | _agents_columns(self.logged, rows[:, first_logged:].T))

    def bidders(self, names: pa.Array, strategies: pa.Array, sums: Floats) -> pa.Table:
        """Return the table of each bidder's totals, from pairs of worth and payment."""
        columns = {
            "bidder": column(np.arange(len(names), dtype=np.int32)),
            "name": names,
            "strategy": strategies,
        }
        for prefix, totals in zip(("", "discounted_"), sums, strict=False):
            utilities = totals[::2] - self.facts.trade.sign * totals[1::2]
            columns[f"{prefix}utility"] = self._column("worth", utilities)
            columns[f"{prefix}payment"] = column(totals[1::2])
        return pa.table(columns)

    def by_seller(self, rounds: NDArray[np.int64], sums: Floats) -> pa.Table:
        """Return the table of each seller's totals, from pairs of revenue and welfare."""
        columns = {"seller": text_column(self.sellers), "rounds": column(rounds)}
        for prefix, totals in zip(("", "discounted_"), sums, strict=False):
            columns[f"{prefix}revenue"] = column(totals[::2])
            columns[f"{prefix}welfare"] = self._column("welfare", totals[1::2])
        return pa.table(columns)
