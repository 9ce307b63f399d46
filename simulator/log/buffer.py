"""Where both engines put rounds, column by column, until they are stored."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.formats import Format, bid_status
from ..model.markers import Constant, unsigned, view
from ..model.sale import Sale
from .tables import BIDS, ROUNDS, Columns, Layout

PART_ROWS = 2**19
"""The bids in one part of the log."""


class Rows:
    """A table in the making. Each column is an attribute, and `more` has those that agents asked for."""

    def __init__(self, columns: dict[str, Any], room: int, more: int = 0) -> None:
        self._columns, self._more, self.room, self.filled = columns, more, room, 0
        self._allocate()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _allocate(self) -> None:
        # Columns that start alike would all compete for the same few cache lines.
        for place, (name, kind) in enumerate(self._columns.items()):
            setattr(self, name, view(np.empty(self.room + 24 * place, kind)[24 * place :]))
        self.more = view(np.empty((self._more, self.room + 8)))

    def take(self) -> Columns:
        """Hand over the rows so far, and start on fresh arrays."""
        taken = {
            name: np.asarray(getattr(self, name))[..., : self.filled] for name in (*self._columns, "more")
        }
        self.filled = 0
        self._allocate()
        return taken


class LogBuffer:
    """Rows of `rounds`, `bids` and the formats' tables, for the rounds from `first` to before `stop`."""

    def __init__(self, layout: Layout, formats: list[Format], detail: range, horizon: int) -> None:
        self.first, self.stop, self.seats = detail.start, detail.stop, layout.seats
        self.delayed, self.settles = Constant(layout.delayed), Constant(layout.settles)
        self.numbers, self.notes = Constant(len(layout.by_round)), Constant(len(layout.by_seat))
        self.featured, self.qualified = Constant(layout.facts.features > 0), Constant(layout.facts.qualities)
        rounds, more = (
            len(range(detail.start, min(detail.stop, horizon))),
            self.numbers + layout.facts.features,
        )
        bids = min(rounds * self.seats, max(PART_ROWS, self.seats))
        most = 8 * PART_ROWS // (len(ROUNDS) + more) + 1, bids // (1 if layout.crowd else self.seats)
        self.rounds = Rows(ROUNDS, min(rounds, *most), more)
        self.bids = Rows(BIDS | {"quality": float} if self.qualified else BIDS, bids, self.notes)
        # Only the rows that are written take memory.
        a_round = max(each.rows_a_round for each in formats)
        room = min(rounds * a_round, PART_ROWS + a_round)
        self.tables = {each.table: Rows(each.columns, room) for each in formats}

    def is_full(self, own: Rows) -> bool:
        """Return whether one more round might not fit, given its format's table."""
        rounds, bids = self.rounds, self.bids
        return rounds.filled == rounds.room or bids.filled + self.seats > bids.room or own.filled >= PART_ROWS

    def add(self, sale: Sale, seller: int, format: Format) -> None:
        """Write a round's rows."""
        item, answers, seats = sale.item, sale.answers, len(sale.bidders)
        rounds, bids = self.rounds, self.bids
        row = unsigned(rounds.filled)
        rounds.round[row], rounds.seller[row], rounds.seats[row] = sale.round, seller, seats
        rounds.time[row], rounds.revenue[row], rounds.welfare[row] = item.time, sale.revenue, sale.welfare
        rounds.state[row], rounds.bound[row], rounds.supply[row] = item.state, item.bound, item.supply
        rounds.reserve[row], rounds.price[row] = item.reserve, item.price
        rounds.allocation[row], rounds.seller_reward[row] = item.allocation, sale.values.seller_reward
        if self.delayed:
            rounds.closed[row] = answers.closed
        for column in range(self.numbers):
            rounds.more[column, row] = sale.state[column]
        if self.featured:
            for feature in range(len(item.features)):
                rounds.more[self.numbers + feature, row] = item.features[feature]
        first, bidders, logged = bids.filled, sale.bidders, format.logged(sale)
        value, allocation, payment = sale.value, sale.allocation, sale.payment
        for seat in range(seats):
            row = unsigned(first + seat)
            bids.bidder[row], bids.value[row] = bidders[seat], value[seat]
            bids.bid[row] = bid = logged[seat]
            bids.allocation[row], bids.payment[row] = allocation[seat], payment[seat]
            if self.qualified:
                bids.quality[row] = item.qualities[seat]
            if self.settles:
                bids.worth[row] = sale.worth[seat]
            if self.delayed:
                bids.status[row], bids.called[row] = bid_status(answers, seat, bid), answers.called[seat]
                bids.received[row], bids.notified[row] = answers.received[seat], sale.notified[seat]
            if self.notes:
                for column in range(self.notes):
                    bids.more[column, row] = sale.notes[seat * self.notes + column]
        rounds.filled += 1
        bids.filled = first + seats
