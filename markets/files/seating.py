"""Giving each bidder in an auction one seat, and storing the auctions.

The store's columns, with an entry for each

- auction: `auction` (text), `line`, `seat starts`, and any `time`, `reserve`, `supply`, `scale`, `segment`
- auction and feature: `features`
- seat: `bidder`, `bid` (its best, or `NO_BID`), and for step bids `step starts`
- step, best first: `price`, and `quantity` (negative to sell) or `goods` (the number of a bundle)
- bundle: `bundle starts`, into `bundle goods`
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gavelsim.simulator import NO_BID, Floats, InputError, Ints

from .account import Account
from .layout import STEP_LIMIT, Layout
from .source import Source
from .store import Store
from .text import quoted


@dataclass
class Seating:
    """Stores auctions, batch by batch.

    Attributes:
        anonymous: The number of the bidder with no name, whose rows are never merged; -1 if none.
        seats: The most seats in an auction so far.
        steps: The most steps in a bid so far.
        rows: The most steps in an auction so far.
        highest: The highest bid so far.
        unclear_reserves: How many auctions list more than one reserve.
        many_units: With two sides, the first line that gives its bidder more or less than one unit, and how.
        on_both_sides: How many seats both buy and sell.
    """

    source: Source
    layout: Layout
    account: Account
    store: Store = field(default_factory=Store)
    anonymous: int = -1
    seats: int = 0
    steps: int = 0
    rows: int = 0
    highest: float = NO_BID
    unclear_reserves: int = 0
    many_units: str | None = None
    on_both_sides: int = 0

    def add(self, table: pa.RecordBatch, starts: Ints, ids: pa.Array) -> None:
        """Store whole auctions, each of which starts at a row of the table."""
        columns = {name: table[name].to_numpy() for name in table.column_names}
        self.store.append_text("auction", ids)
        self.store.append("line", columns["line"][starts])
        for role in ("time", "reserve", "supply", "scale", "segment"):
            if role in columns:
                self.store.append(role, self._one_for_each(role, columns, starts, ids))
        if features := [self._one_for_each(role, columns, starts, ids) for role in self.layout.feature_roles]:
            self.store.append("features", np.column_stack(features).ravel())

        seat, bidders = self._seat(columns.get("bidder"), starts, len(table))
        sizes = np.diff(seat[starts], append=len(bidders))
        self.seats = max(self.seats, int(sizes.max()))
        self.store.append_sizes("seat starts", sizes)
        self.store.append("bidder", bidders)

        self.highest = float(np.fmax.reduce(columns["bid"], initial=self.highest))
        sign = -1.0 if self.layout.lowest_wins else 1.0
        merit = np.where(np.isnan(columns["bid"]), NO_BID, sign * columns["bid"])
        best = merit
        if len(bidders) < len(merit):
            best = np.full(len(bidders), NO_BID)
            np.maximum.at(best, seat, merit)
        if self.layout.side is not None:
            best = self._best_orders(columns, seat, len(bidders))
        self.store.append("bid", np.where(best == NO_BID, NO_BID, sign * best))
        self.account.record("abstained", "the bid is empty", columns["line"][merit == NO_BID])
        if "quantity" in columns or "goods" in columns:
            self._add_steps(columns, seat, merit, len(bidders))
            self.rows = max(self.rows, int(np.add.reduceat(merit > NO_BID, starts, dtype=np.int64).max()))
        else:
            self._account_for_merges(columns["line"], seat, merit, best)

    def _seat(self, bidder: np.ndarray | None, starts: Ints, rows: int) -> tuple[Ints, np.ndarray]:
        """Return each row's seat, counted through the batch, and each seat's bidder."""
        row = np.arange(rows)
        first_row = np.repeat(starts, np.diff(starts, append=rows))
        if bidder is None:
            return row, (row - first_row).astype(np.int32)
        key = np.where(bidder == self.anonymous, -1 - row, first_row << 32 | bidder)
        order = np.argsort(key, kind="stable")
        repeats = np.flatnonzero(np.diff(key[order]) == 0) + 1
        is_first = np.ones(rows, bool)
        is_first[order[repeats]] = False
        seat = np.cumsum(is_first) - 1
        firsts = np.maximum.accumulate(np.where(np.diff(repeats, prepend=-1) > 1, repeats - 1, 0))
        seat[order[repeats]] = seat[order[firsts]]
        return seat, bidder[is_first]

    def _best_orders(self, columns: dict[str, np.ndarray], seat: Ints, seats: int) -> Floats:
        """Return each seat's highest price to buy or, if it only sells, its lowest to sell."""
        prices, quantities, lines = columns["bid"], columns["quantity"], columns["line"]
        highest, lowest = np.full(seats, NO_BID), np.full(seats, np.inf)
        np.fmax.at(highest, seat[quantities > 0], prices[quantities > 0])
        np.fmin.at(lowest, seat[quantities < 0], prices[quantities < 0])
        self.on_both_sides += int(np.count_nonzero((highest > NO_BID) & (lowest < np.inf)))
        if self.many_units is None:
            orders = np.flatnonzero(~np.isnan(prices))
            for row in orders[np.abs(quantities[orders]) != 1][:1]:
                self.many_units = f"{self.source.at(lines[row])} has a quantity of {abs(quantities[row]):g}"
            for row in np.delete(orders, np.unique(seat[orders], return_index=True)[1])[:1]:
                self.many_units = (
                    self.many_units or f"{self.source.at(lines[row])} is its bidder's second order"
                )
        return np.where((highest == NO_BID) & (lowest < np.inf), lowest, highest)

    def _account_for_merges(self, lines: Ints, seat: Ints, merit: Floats, best: Floats) -> None:
        self.account.used += int(np.count_nonzero(best > NO_BID))
        if len(best) < len(merit):
            kept = np.full(len(best), lines.max())
            is_best = merit == best[seat]
            np.minimum.at(kept, seat[is_best], lines[is_best])
            merged = (lines != kept[seat]) & (merit > NO_BID)
            reason = f"the bidder's {'lowest' if self.layout.lowest_wins else 'highest'} bid is kept"
            self.account.record("merged", reason, lines[merged], kept[seat[merged]])

    def _add_steps(self, columns: dict[str, np.ndarray], seat: Ints, merit: Floats, seats: int) -> None:
        order = np.lexsort((-merit, seat))
        order = order[merit[order] > NO_BID]
        sizes = np.bincount(seat[order], minlength=seats)
        self.steps = max(self.steps, int(sizes.max()))
        if self.seats * self.steps > STEP_LIMIT and "goods" not in columns:
            raise InputError(
                f"{self.source.name} has an auction of {self.seats:,} bidders and a bid of {self.steps:,} "
                f"steps: their product is over the limit of {STEP_LIMIT:,}"
            )
        self.account.used += len(order)
        self.store.append_sizes("step starts", sizes)
        self.store.append("price", columns["bid"][order])
        role = "goods" if "goods" in columns else "quantity"
        self.store.append(role, columns[role][order])

    def _one_for_each(
        self, role: str, columns: dict[str, np.ndarray], starts: Ints, ids: pa.Array
    ) -> np.ndarray:
        """Return what each auction's rows say of it. Rows that leave the cell empty say nothing."""
        low, high = np.fmin.reduceat(columns[role], starts), np.fmax.reduceat(columns[role], starts)
        if role == "reserve":
            self.unclear_reserves += int(np.count_nonzero(low < high))
            return np.nan_to_num(low if self.layout.lowest_wins else high, nan=NO_BID)
        for faulty, fault in ((np.isnan(low), "no"), ((low < high) & (role != "time"), "more than one")):
            if faulty.any():
                auction = int(np.argmax(faulty))
                raise InputError(
                    f"{self.source.at(columns['line'][starts[auction]])}: auction {quoted(ids[auction])} has "
                    f"{fault} {role.split()[0]} in column {self.source.header.name(role)}"
                )
        return low
