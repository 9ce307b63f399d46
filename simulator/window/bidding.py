"""How the loop collects bids and reports results."""

from typing import TYPE_CHECKING

import numpy as np

from ..compiler.markers import on_stack
from ..log.sheet import Sheet
from ..protocol import Bidder
from ..referee import MECHANISM_RETURNED
from ..round import NO_BID, Item, Outcome, Result, Values, new_schedules

if TYPE_CHECKING:
    from .loop import Window


class Inbox:
    """Each seat's bidder, the bid that it sent, and the bid that the seller heard in time."""

    on_stack = True

    def __init__(self, seats: int) -> None:
        self.bidders, self.sent, self.heard = np.arange(seats), np.zeros(seats), np.zeros(seats)


class Prices:
    """Bidding with one number."""

    def ask(self, window: "Window", bidder: Bidder, item: Item, values: Values, seat: int) -> float:
        bid = float(bidder.bid(item, values.value[seat]))
        window.referee.check_bid(seat, bid, values.value[seat])
        return bid

    def clear(self, window: "Window", item: Item, inbox: Inbox, outcome: Outcome) -> None:
        if window.mechanism.clear(item, inbox.heard, outcome) is not None:
            window.referee.call_foul(MECHANISM_RETURNED, 0, 0.0, 0.0)

    def write_steps(self, sheet: Sheet, round: int, inbox: Inbox) -> None:
        """There are none."""


class Steps:
    """Bidding with schedules."""

    def __init__(self, seats: int, steps: int) -> None:
        self.sent, self.heard = new_schedules(seats, steps), new_schedules(seats, steps)
        self.single = steps == 0

    def ask(self, window: "Window", bidder: Bidder, item: Item, values: Values, seat: int) -> float:
        if self.single:
            values.schedules[seat].add(values.value[seat], 1.0)
        self.sent[seat].steps = 0
        bidder.bid_steps(item, values.schedules[seat], self.sent[seat])
        return window.referee.check_steps(seat, self.sent[seat])

    def clear(self, window: "Window", item: Item, inbox: Inbox, outcome: Outcome) -> None:
        for seat in range(len(inbox.heard)):
            sent, heard = self.sent[seat], self.heard[seat]
            heard.steps = sent.steps if inbox.heard[seat] > NO_BID else 0
            for step in range(heard.steps):
                heard.prices[step], heard.quantities[step] = sent.prices[step], sent.quantities[step]
        window.mechanism.clear_steps(item, self.heard, outcome)

    def write_steps(self, sheet: Sheet, round: int, inbox: Inbox) -> None:
        for seat in range(len(inbox.sent)):
            sent, steps = self.sent[seat], sheet.steps
            for step in range(sent.steps if inbox.sent[seat] > NO_BID else 0):
                row = sheet.step_rows
                steps[0, row], steps[1, row] = round, inbox.bidders[seat]
                steps[2, row], steps[3, row] = sent.prices[step], sent.quantities[step]
                sheet.step_rows += 1


class Unobserved:
    """No bidder looks at its results."""

    def notify(self, window: "Window", item: Item, values: Values, inbox: Inbox, outcome: Outcome) -> None:
        """There is nobody to tell."""


class Observed:
    """Some bidders learn from their results."""

    def __init__(self) -> None:
        self.result = Result()

    def notify(self, window: "Window", item: Item, values: Values, inbox: Inbox, outcome: Outcome) -> None:
        result = on_stack(self.result, 0)
        for seat in range(len(inbox.sent)):
            if window.wire.tells(seat):
                result.value, result.worth = values.value[seat], values.worth[seat]
                result.bid = inbox.sent[seat] if window.wire.hears(seat) else NO_BID
                result.allocation, result.payment = outcome.allocation[seat], outcome.payment[seat]
                result.feedback = outcome.feedback[seat]
                window.bidders[0 if window.crowd else seat].observe(item, result)
