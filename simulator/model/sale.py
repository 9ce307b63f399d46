"""The engine's own record of one round, which no agent sees."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .errors import AgentError
from .markers import Scratch, compiled_as, overwrite, set_seats
from .messages import Result
from .round import NO_BID, Item, Outcome, Tags, Values, new_schedules

_new = object.__new__
_AGENTS_ARRAYS = ("values.value", "values.worth", "outcome.allocation", "outcome.payment", "outcome.feedback")


class Answers(Scratch):
    """One call to every seat, and what comes back.

    Attributes:
        sent: Each seat's bid, in time or not.
        heard: The same, but `NO_BID` for one that did not count.
        called: When each seat got the call.
        received: When each bid arrived. Both times are infinite for a lost message.
        closed: When the seller stopped listening.
    """

    by_seat = ("sent", "heard")
    borrows = True

    def __init__(self, seats: int, time: float) -> None:
        self.sent: Any = [NO_BID] * seats
        self.heard: Any = [NO_BID] * seats
        self.called: Any = [time] * seats
        self.received: Any = self.called
        self.opened = self.closed = time


class Sale(Scratch):
    """One round, from its opening until it is recorded.

    Attributes:
        terms: The item's arrays as bidders are shown them, which they cannot write to.
        bidders: The bidder in each seat.
        supply: What the market announced, whatever the mechanism writes into the item.
        book: Whatever the format keeps of the bids.
        value: With `worth`, `allocation`, `payment` and `feedback`, what agents have put in those arrays.
        notified: When each seat gets its result.
        state: The logged attributes of the market and the mechanism, at the close.
        notes: Each seat's logged attributes, one seat after another.
        tags: Each seat's own tags.
    """

    by_seat = ("bidders",)
    borrows = True

    terms: Item
    result: Result
    book: Any
    state: Any
    notes: Any
    tags: Sequence[Tags]
    value: Any
    worth: Any
    allocation: Any
    payment: Any
    feedback: Any
    notified: Any
    revenue: float
    welfare: float

    def __init__(self, item: Item, bidders: Any) -> None:
        seats, zeros = item.seats, np.zeros
        self.round, self.item, self.bidders, self.supply = item.round, item, bidders, item.supply
        self._arrays = value, worth, allocation, payment, feedback = (
            zeros(seats), zeros(seats), zeros(seats), zeros(seats), zeros(seats),
        )  # fmt: skip
        self.values = Values(value, [], worth)
        self.outcome = Outcome(allocation, payment, feedback)
        self.answers = Answers(seats, item.time)

    def as_spare(self) -> "Sale":
        """Give every attribute the type that it has in compiled code, which reuses one sale."""
        answers, seats = self.answers, self.item.seats
        answers.sent, answers.heard, answers.called, answers.received, self.notified = np.zeros((5, seats))
        self.value, self.worth, self.allocation, self.payment, self.feedback = self._arrays
        self.bidders, self.state, self.notes = map(np.array, (self.bidders, self.state, self.notes))
        self.values.schedules = self.values.schedules or new_schedules(1, 0)
        self.result = Result(item=self.terms, sender=self.result.sender)
        self.revenue = self.welfare = 0.0
        return self

    def seat(self, seats: int, varies: int) -> None:
        """In compiled code, empty the sale for the item that has just been announced."""
        item, values, outcome, answers = self.item, self.values, self.outcome, self.answers
        if varies:
            self.resize(seats)
        self.round, self.supply, values.seller_reward = item.round, item.supply, 0.0
        values.rival = NO_BID
        answers.opened = answers.closed = item.time
        for seat in range(len(self.bidders)):
            self.bidders[seat] = item.bidders[seat] if varies else seat
            values.value[seat] = values.worth[seat] = 0.0
            outcome.allocation[seat] = outcome.payment[seat] = outcome.feedback[seat] = 0.0
            answers.sent[seat] = answers.heard[seat] = NO_BID

    def resize(self, seats: int) -> None:
        """In compiled code, cut every array by seat to a length."""
        set_seats(self, seats)
        set_seats(self.item, seats)
        set_seats(self.values, seats)
        set_seats(self.outcome, seats)
        set_seats(self.answers, seats)
        self._borrow()

    def _borrow(self) -> None:
        values, outcome = self.values, self.outcome
        self.value, self.worth = values.value, values.worth
        self.allocation, self.payment, self.feedback = outcome.allocation, outcome.payment, outcome.feedback

    @compiled_as(_borrow)
    def read_values(self) -> None:
        """Take in what the market has just revealed or settled."""
        values, arrays = self.values, self._arrays
        if values.value is not arrays[0] or values.worth is not arrays[1]:
            self._take_back()
        self.value, self.worth = arrays[0].tolist(), arrays[1].tolist()

    @compiled_as(_borrow)
    def read_outcome(self) -> None:
        """Take in the outcome as it now stands."""
        outcome, (_, _, allocation, payment, feedback) = self.outcome, self._arrays
        if not (
            outcome.allocation is allocation and outcome.payment is payment and outcome.feedback is feedback
        ):
            self._take_back()
        self.allocation, self.payment = allocation.tolist(), payment.tolist()
        self.feedback = feedback.tolist()

    def _take_back(self) -> None:
        """Copy each array that an agent assigned, instead of filling in."""
        for path, array in zip(_AGENTS_ARRAYS, self._arrays, strict=True):
            owner, name = path.split(".")
            given = getattr(getattr(self, owner), name)
            if np.shape(given) != array.shape:
                raise AgentError(
                    f"{path} was replaced in round {self.round}: it needs one number for each seat"
                )
            array[:] = given
            setattr(getattr(self, owner), name, array)

    def _overwrite_terms(self, item: Item, tags: Tags) -> Item:
        terms = overwrite(self.terms, item)
        terms.tags = tags
        return terms

    @compiled_as(_overwrite_terms)
    def shown(self, item: Item, tags: Tags) -> Item:
        """Return a copy of the item for one bidder, with that bidder's tags."""
        # Spelled out, since a constructor takes twice as long.
        own, terms = _new(Item), self.terms
        own.round, own.time, own.row = item.round, item.time, item.row
        own.seats, own.bidders, own.features = item.seats, terms.bidders, terms.features
        own.state, own.bound, own.supply = item.state, item.bound, item.supply
        own.reserve, own.price, own.allocation = item.reserve, item.price, item.allocation
        own.exchange, own.seller, own.tags, own.elsewhere = item.exchange, item.seller, tags, item.elsewhere
        own.states, own.shares = terms.states, terms.shares
        own.qualities, own.quality = terms.qualities, 1.0
        return own


def show_own(item: Item, seat: int) -> None:
    """Make a seat's own state and share those of its copy of the item."""
    item.state, item.allocation = int(item.states[seat]), int(item.shares[seat])


def reset(item: Item, round: int, time: float, row: int, seats: int, varies: int) -> None:
    """In compiled code, make an item's numbers and bidders those of a new one."""
    item.round, item.time, item.row, item.seats = round, time, row, seats
    item.state, item.bound, item.supply, item.reserve = 0, math.inf, 1.0, NO_BID
    item.price, item.allocation, item.exchange = 0.0, 0, 0
    # Only the last round's seats can have been changed.
    for seat in range(len(item.bidders)):
        item.bidders[seat] = seat
    if varies:
        set_seats(item, seats)
