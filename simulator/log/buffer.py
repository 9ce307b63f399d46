"""Where both engines put rounds, column by column, until they are stored."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.errors import InputError
from ..model.formats import Format, Subset, bid_status
from ..model.markers import Constant, unsigned, view
from ..model.sale import Sale
from .tables import BIDS, ROUNDS, TABLES, Columns, Layout

PART_ROWS = 2**19
"""The bids in one part of the log."""


class Rows:
    """A table in the making. Each column is an attribute, and `more` has those that agents asked for."""

    def __init__(self, columns: dict[str, Any], room: int, more: int = 0) -> None:
        self.kinds, self._more, self.room, self.filled = columns, more, room, 0
        self._allocate()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _allocate(self) -> None:
        for place, (name, kind) in enumerate(self.kinds.items()):
            if isinstance(kind, Subset):
                setattr(self, name, np.empty((self.room, kind.words), np.int64))
            else:
                # Columns that start alike would all compete for the same few cache lines.
                cells = np.empty(self.room + 24 * place, np.int8 if isinstance(kind, tuple) else kind)
                setattr(self, name, view(cells[24 * place :]))
        self.more = view(np.empty((self._more, self.room + 8)))

    def extend(self, **columns: Any) -> None:
        """In Python, add any number of rows: a sequence for each column, or one value for all its rows."""
        first, (count,) = (
            self.filled,
            np.broadcast_shapes((1,), *(np.shape(each)[:1] for each in columns.values())),
        )
        if first + count > self.room:
            self.room = max(2 * self.room, first + count)
            before = self.take()
            for name in self.kinds:
                np.asarray(getattr(self, name))[:first] = before[name]
        for name in self.kinds:
            np.asarray(getattr(self, name))[first : first + count] = columns[name]
        self.filled = first + count

    def is_full(self) -> bool:
        """Return whether there are enough rows for a part."""
        return self.filled >= PART_ROWS

    def take(self) -> Columns:
        """Hand over the rows so far, and start on fresh arrays."""
        taken = {name: np.asarray(getattr(self, name))[: self.filled] for name in self.kinds}
        taken["more"] = np.asarray(self.more)[:, : self.filled]
        self.filled = 0
        self._allocate()
        return taken


class Tables:
    """The `Rows` of one format's tables, each as the attribute of its name."""

    def __init__(self, tables: dict[str, Rows]) -> None:
        vars(self).update(tables)
        self._every, self._any = tuple(tables.values()), Constant(bool(tables))

    def _is_full(self) -> bool:
        if self._any:
            for rows in self._every:
                if rows.is_full():
                    return True
        return False


def _columns_by_table(formats: list[Format]) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for format in formats:
        for name, kinds in format.tables.items():
            owner = f"{type(format).__name__} cannot have a table named {name!r}"
            if not name.isidentifier() or name.lower() in TABLES:
                raise InputError(f"{owner}: use a plain name that the log does not")
            if found.setdefault(name, kinds) != kinds:
                raise InputError(f"{owner}: another seller's format has one with other columns")
            for column in filter(dir(Rows({}, 0)).__contains__, kinds):
                raise InputError(f"the table {name} cannot have a column named {column!r}: choose another")
    return found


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
        self.tables = {name: Rows(kinds, room) for name, kinds in _columns_by_table(formats).items()}

    def tables_of(self, format: Format) -> Tables:
        """Return what a format is given to `record` a round in."""
        return Tables({name: self.tables[name] for name in format.tables})

    def is_full(self, own: Tables) -> bool:
        """Return whether one more round might not fit, given its format's tables."""
        rounds, bids = self.rounds, self.bids
        return rounds.filled == rounds.room or bids.filled + self.seats > bids.room or own._is_full()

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
