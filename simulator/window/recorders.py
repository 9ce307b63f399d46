"""How the loop writes rounds on the log's sheet."""

from typing import TYPE_CHECKING

import numpy as np

from ..log.sheet import BidColumn, RoundColumn, Sheet
from ..round import Item, Outcome, Values
from .bidding import Inbox

if TYPE_CHECKING:
    from .loop import Window

_ROUND_COLUMNS, _BID_COLUMNS = len(RoundColumn), len(BidColumn)


class Unrecorded:
    """No round is kept in full."""

    active = False

    def is_full(self) -> bool:
        return False

    def write(
        self,
        window: "Window",
        item: Item,
        values: Values,
        inbox: Inbox,
        outcome: Outcome,
        revenue: float,
        welfare: float,
    ) -> None:
        """Only the ledger counts the round."""


class Recorded:
    """Rounds go on the log's sheet, while `active`."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.active = sheet, True

    def is_full(self) -> bool:
        return self.active and self.sheet.is_full()

    def write(
        self,
        window: "Window",
        item: Item,
        values: Values,
        inbox: Inbox,
        outcome: Outcome,
        revenue: float,
        welfare: float,
    ) -> None:
        if not self.active:
            return
        sheet, seats = self.sheet, len(inbox.sent)
        rounds, bids, row = sheet.rounds, sheet.bids, np.uint64(sheet.round_rows)
        # In the order of `RoundColumn`, and below of `BidColumn`.
        rounds[0, row], rounds[1, row], rounds[2, row] = item.round, seats, item.time
        rounds[4, row], rounds[5, row], rounds[6, row], rounds[7, row] = (
            revenue,
            welfare,
            item.state,
            item.bound,
        )
        rounds[8, row], rounds[9, row], rounds[10, row] = item.supply, item.reserve, item.price
        rounds[11, row], rounds[12, row] = item.allocation, values.seller_reward
        state = window.probe.state()
        for column in range(1, len(state)):
            rounds[_ROUND_COLUMNS + column - 1, row] = state[column]
        for feature in range(len(item.features)):
            rounds[_ROUND_COLUMNS + len(state) - 1 + feature, row] = item.features[feature]
        first = sheet.bid_rows
        for seat in range(seats):
            row = np.uint64(first + seat)
            bids[0, row], bids[1, row], bids[2, row] = (
                inbox.bidders[seat],
                values.value[seat],
                inbox.sent[seat],
            )
            bids[3, row], bids[4, row] = outcome.allocation[seat], outcome.payment[seat]
            bids[5, row] = values.worth[seat]
            own = window.probe.bidder_state(inbox.bidders[seat])
            for column in range(1, len(own)):
                bids[_BID_COLUMNS + column - 1, row] = own[column]
        window.wire.write_times(sheet, seats)
        window.bidding.write_steps(sheet, item.round, inbox)
        sheet.round_rows += 1
        sheet.bid_rows += seats
