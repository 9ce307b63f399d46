"""What compiled code calls in place of an agent that cannot be compiled: each method crosses the bridge."""

from typing import Any

import numpy as np

from ..model.markers import Constant
from ..model.messages import Result
from ..model.round import Floats, Item, Outcome, Schedule, Values
from .bridge import Bridge

METHODS = (
    "bid", "demand", "bid_steps", "observe", "invite", "announce", "open", "reveal", "clear", "clear_steps",
    "settle",
)  # fmt: skip
BID, DEMAND, BID_STEPS, OBSERVE, INVITE, ANNOUNCE, OPEN, REVEAL, CLEAR, CLEAR_STEPS, SETTLE = range(
    len(METHODS)
)
METHOD_BITS = 4


class StandIn:
    """It calls across for the methods that its agent has, and does what the protocol does for the others.

    Attributes:
        request: The agent's number, shifted to leave room for a method's.
        due: The agent's `next_update`, as of its last call.
        copied: Its logged attributes, likewise.
        copied_by_bidder: And those that it logs by bidder.
    """

    def __init__(
        self, bridge: Bridge, number: int, has: set[str], logged: int, by_bidder: tuple[int, int]
    ) -> None:
        self.bridge, self.request = bridge, number << METHOD_BITS
        self.observes, self.invites = Constant("observe" in has), Constant("invite" in has)
        self.announces, self.opens = Constant("announce" in has), Constant("open" in has)
        self.settles = Constant("settle" in has)
        self.due, self.copied, self.copied_by_bidder = (
            np.zeros(1, np.int64),
            np.zeros(logged),
            np.zeros(by_bidder),
        )

    @property
    def next_update(self) -> int:
        return self.due[0]

    def _next_update(self) -> int:
        return self.due[0]

    def _ask_bidder(self, method: int, item: Item) -> float:
        bridge = self.bridge
        bridge.put_item(item)
        bridge.put_seat_tags(item.tags)
        bridge.call(self.request + method)
        bridge.get_seat_tags(item.tags)
        return bridge.number[0]

    def bid(self, item: Item, value: float) -> float:
        self.bridge.number[0] = value
        return self._ask_bidder(BID, item)

    def demand(self, item: Item, values: Schedule) -> float:
        self.bridge.put_schedule(values, 0)
        return self._ask_bidder(DEMAND, item)

    def bid_steps(self, item: Item, values: Schedule, bids: Schedule) -> None:
        self.bridge.put_schedule(values, 0)
        self._ask_bidder(BID_STEPS, item)
        self.bridge.get_schedule(bids, 1)

    def observe(self, item: Item, result: Result) -> None:
        if self.observes:
            self.bridge.put_result(result)
            self._ask_bidder(OBSERVE, item)

    def _ask_seller(self, method: int, item: Item) -> None:
        bridge = self.bridge
        bridge.put_item(item)
        bridge.put_tags(item.tags)
        bridge.call(self.request + method)
        bridge.get_item(item)
        bridge.get_tags(item.tags)

    def invite(self, item: Item) -> None:
        if self.invites:
            self._ask_seller(INVITE, item)

    def _foresee(self, item: Item) -> Any:
        return item.bidders

    def announce(self, item: Item) -> None:
        if self.announces:
            self._ask_seller(ANNOUNCE, item)

    def open(self, item: Item) -> None:
        if self.opens:
            self._ask_seller(OPEN, item)

    def reveal(self, item: Item, values: Values) -> None:
        seats = len(values.value)
        self.bridge.put_values(values, seats)
        self._ask_seller(REVEAL, item)
        self.bridge.get_values(values, seats)

    def _clear(self, method: int, item: Item, outcome: Outcome) -> None:
        seats = len(outcome.payment)
        self.bridge.put_outcome(outcome, seats)
        self._ask_seller(method, item)
        self.bridge.get_outcome(outcome, seats)

    def clear(self, item: Item, bids: Floats, outcome: Outcome) -> None:
        self.bridge.put_bids(bids)
        self._clear(CLEAR, item, outcome)

    def clear_steps(self, item: Item, bids: Any, outcome: Outcome) -> None:
        for seat in range(len(outcome.payment)):
            self.bridge.put_schedule(bids[seat], seat)
        self._clear(CLEAR_STEPS, item, outcome)

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        seats = len(values.value)
        self.bridge.put_values(values, seats)
        self._clear(SETTLE, item, outcome)
        self.bridge.get_values(values, seats)
