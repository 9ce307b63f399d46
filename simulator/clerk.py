"""Take the message engine's finished rounds to the ledger and the log, in order and in batches."""

from typing import Any

import numpy as np

from .cast import Cast
from .ledger import Ledger
from .log.sheet import EXCHANGE_COLUMNS, STEP_COLUMNS, BidColumn, RoundColumn
from .log.writer import Log
from .messages import Auction
from .round import Floats

# A batch cannot sample more points than the ledger's series has room for.
_BATCH_ROUNDS = 256
_BATCH_BIDS = 2**14


class Clerk:
    """Holds a round back until all before it are over, since late messages let rounds overtake."""

    def __init__(self, ledger: Ledger, log: Log, cast: Cast) -> None:
        self.ledger, self.log, self._runs_a_clock = ledger, log, cast.runs_a_clock
        self.next_round = 0
        self.waiting: dict[int, Auction] = {}
        self._batch = max(1, min(_BATCH_ROUNDS, _BATCH_BIDS // cast.facts.seats))
        self._rows: list[tuple[float, ...]] = []
        self._columns: list[Floats] = []
        self._steps: list[tuple[Any, ...]] = []

    def file(self, auction: Auction) -> None:
        """Take a round whose last message has arrived."""
        waiting = self.waiting
        waiting[auction.item.round] = auction
        while self.next_round in waiting:
            auction = waiting.pop(self.next_round)
            self._rows.append(auction.row)
            self._columns.append(auction.columns.copy())
            if auction.schedules and self.next_round in self.log.detail:
                self._file_schedules(auction)
            if self._runs_a_clock and self.next_round in self.log.detail:
                self._file_exchanges(auction)
            self.next_round += 1
            if len(self._rows) >= self._batch:
                self.flush()

    def _file_schedules(self, auction: Auction) -> None:
        for bidder, bids in zip(auction.item.bidders, auction.schedules, strict=False):
            steps = zip(bids.prices[: bids.steps], bids.quantities, strict=False)
            self._steps += [(self.next_round, bidder, price, quantity) for price, quantity in steps]

    def _file_exchanges(self, auction: Auction) -> None:
        # In the order of `EXCHANGE_COLUMNS`.
        rows = [
            (
                self.next_round,
                number,
                bidder,
                each.terms.price,
                bid,
                each.sent,
                called,
                received,
                each.closing,
            )
            for number, each in enumerate(auction.exchanges)
            for bidder, bid, called, received in zip(
                auction.item.bidders, each.bids, each.called, each.received, strict=False
            )
        ]
        self.log.add_exchanges(np.array(rows, dtype=float).reshape(-1, len(EXCHANGE_COLUMNS)).T)

    def flush(self) -> None:
        """Hand over the batch."""
        if not self._rows:
            return
        rounds = np.array(self._rows, dtype=float).T
        bids = np.concatenate(self._columns, axis=1)[: self.log.sheet.bids.shape[0]]
        steps = np.array(self._steps, dtype=float).reshape(-1, len(STEP_COLUMNS)).T
        self._rows, self._columns, self._steps = [], [], []
        owner = np.arange(rounds.shape[1]).repeat(rounds[RoundColumn.SEATS].astype(int))
        rounds[RoundColumn.REVENUE] = np.bincount(owner, bids[BidColumn.PAYMENT], rounds.shape[1])
        rounds[RoundColumn.WELFARE] = np.bincount(owner, bids[BidColumn.WORTH], rounds.shape[1])
        rounds[RoundColumn.WELFARE] += rounds[RoundColumn.SELLER_REWARD]
        self.log.collect_series()
        self.ledger.add_many(rounds, bids, len(self.log.layout.logged))
        detail, numbers = self.log.detail, rounds[RoundColumn.ROUND]
        kept = (detail.start <= numbers) & (numbers < detail.stop)
        if kept.all():
            self.log.add_rounds(rounds, bids, steps)
        elif kept.any():
            self.log.add_rounds(rounds[:, kept], bids[:, kept[owner]], steps)
