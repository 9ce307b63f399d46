"""Carry a round's data between compiled code and an agent that runs as Python.

Each side `put`s its objects' numbers in shared arrays, and the other `get`s them into its own. So these
methods run both compiled and as Python.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..model.facts import Facts
from ..model.markers import Constant, call_address, compiled_as, view
from ..model.messages import Result
from ..model.round import Floats, Item, Outcome, Schedule, Tags, Values

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_ssize_t, ctypes.c_ssize_t)
_VALUE, _WORTH, _ALLOCATION, _PAYMENT, _FEEDBACK, _BIDS = range(6)


class RaisedInPython(Exception):
    """Unwinds compiled code. The bridge keeps the agent's own error."""


def _copy_in_turn(target: Any, source: Any, count: int) -> None:
    for place in range(count):
        target[place] = source[place]


@compiled_as(_copy_in_turn)
def _copy(target: Any, source: Any, count: int) -> None:
    target[:count] = source[:count]


class Bridge:
    """The shared arrays, and the call across.

    Attributes:
        number: The one number of a call or of its answer, such as a value or a bid.
        error: What an agent last raised.
    """

    def __init__(self, facts: Sequence[Facts], tags: Any, serve: Callable[[int], None]) -> None:
        seats, steps = max(each.seats for each in facts), max(facts[0].steps, 1)
        self.crowd, self.featured = (
            Constant(any(each.crowd for each in facts)),
            Constant(facts[0].features > 0),
        )
        self.scheduled, self.tagged, self.tag_carrier = (
            Constant(facts[0].steps > 0),
            Constant(tags is not None),
            tags,
        )
        self.whole, self.floats = view(np.zeros(10, np.int64)), view(np.zeros(15))
        self.number, self.again = view(np.zeros(1)), view(np.zeros(1, bool))
        self.by_seat, self.seated = np.zeros((6, seats)), np.zeros(seats, np.int64)
        self.described, self.by_shares = np.zeros(facts[0].features), Constant(facts[0].by_shares)
        self.states, self.shares = np.zeros((2, seats * self.by_shares), np.int64)
        self.qualified, self.qualities = Constant(facts[0].qualities), np.ones(seats)
        self.curves, self.lengths = np.zeros((seats + 1, 2, steps)), view(np.zeros(seats + 1, np.int64))
        self.served = view(np.zeros(1, bool))
        self.error: BaseException | None = None
        self._serve, self._callback = serve, _CALLBACK(self._serve_compiled)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value

    def _serve_compiled(self, request: int) -> int:
        try:
            self._serve(request)
        except BaseException as error:
            self.error = error
        else:
            self.served[0] = True
        return 0

    def call(self, request: int) -> None:
        """In compiled code, have Python serve a request."""
        # A waiting Ctrl-C ends the callback before its first line, and what it then returns is arbitrary.
        self.served[0] = False
        call_address(self.address, request)
        if not self.served[0]:
            raise RaisedInPython

    def put_item(self, item: Item) -> None:
        whole, floats = self.whole, self.floats
        whole[0], whole[1], whole[2], whole[3] = item.round, item.row, item.seats, item.state
        whole[4], whole[5], whole[6], whole[8] = item.allocation, item.exchange, item.seller, item.elsewhere
        floats[0], floats[1], floats[2] = item.time, item.bound, item.supply
        floats[3], floats[4] = item.reserve, item.price
        if self.crowd:
            whole[7] = len(item.bidders)
            _copy(self.seated, item.bidders, len(item.bidders))
        if self.featured:
            _copy(self.described, item.features, len(item.features))
        if self.by_shares:
            _copy(self.states, item.states, len(item.states))
            _copy(self.shares, item.shares, len(item.shares))
        if self.qualified:
            whole[9], floats[13] = len(item.qualities), item.quality
            _copy(self.qualities, item.qualities, len(item.qualities))

    def get_numbers(self, item: Item) -> None:
        whole, floats = self.whole, self.floats
        item.round, item.row, item.seats, item.state = whole[0], whole[1], whole[2], whole[3]
        item.allocation, item.exchange, item.seller, item.elsewhere = whole[4], whole[5], whole[6], whole[8]
        item.time, item.bound, item.supply = floats[0], floats[1], floats[2]
        item.reserve, item.price = floats[3], floats[4]

    def get_item(self, item: Item) -> None:
        self.get_numbers(item)
        if self.crowd:
            _copy(item.bidders, self.seated, min(len(item.bidders), self.whole[7]))
        if self.featured:
            _copy(item.features, self.described, len(item.features))
        if self.by_shares:
            _copy(item.states, self.states, len(item.states))
            _copy(item.shares, self.shares, len(item.shares))
        if self.qualified:
            _copy(item.qualities, self.qualities, len(item.qualities))

    def put_tags(self, tags: Tags) -> None:
        if self.tagged:
            self.tag_carrier.put(tags)

    def get_tags(self, tags: Tags) -> None:
        if self.tagged:
            self.tag_carrier.get(tags)

    def put_seat_tags(self, tags: Tags) -> None:
        if self.tagged:
            self.tag_carrier.put_seats(tags)

    def get_seat_tags(self, tags: Tags) -> None:
        if self.tagged:
            self.tag_carrier.get_seats(tags)

    def put_schedule(self, schedule: Schedule, place: int) -> None:
        self.lengths[place] = schedule.steps
        _copy(self.curves[place, 0], schedule.prices, schedule.steps)
        _copy(self.curves[place, 1], schedule.quantities, schedule.steps)

    def get_schedule(self, schedule: Schedule, place: int) -> None:
        schedule.steps = self.lengths[place]
        _copy(schedule.prices, self.curves[place, 0], schedule.steps)
        _copy(schedule.quantities, self.curves[place, 1], schedule.steps)

    def put_values(self, values: Values, seats: int) -> None:
        self.floats[5], self.floats[14] = values.seller_reward, values.rival
        _copy(self.by_seat[_VALUE], values.value, seats)
        _copy(self.by_seat[_WORTH], values.worth, seats)
        for seat in range(seats if self.scheduled else 0):
            self.put_schedule(values.schedules[seat], seat)

    def get_values(self, values: Values, seats: int) -> None:
        values.seller_reward, values.rival = self.floats[5], self.floats[14]
        _copy(values.value, self.by_seat[_VALUE], seats)
        _copy(values.worth, self.by_seat[_WORTH], seats)
        for seat in range(seats if self.scheduled else 0):
            self.get_schedule(values.schedules[seat], seat)

    def put_outcome(self, outcome: Outcome, seats: int) -> None:
        self.floats[6], self.again[0] = outcome.seller_reward, outcome.again
        _copy(self.by_seat[_ALLOCATION], outcome.allocation, seats)
        _copy(self.by_seat[_PAYMENT], outcome.payment, seats)
        _copy(self.by_seat[_FEEDBACK], outcome.feedback, seats)

    def get_outcome(self, outcome: Outcome, seats: int) -> None:
        outcome.seller_reward, outcome.again = self.floats[6], self.again[0]
        _copy(outcome.allocation, self.by_seat[_ALLOCATION], seats)
        _copy(outcome.payment, self.by_seat[_PAYMENT], seats)
        _copy(outcome.feedback, self.by_seat[_FEEDBACK], seats)

    def put_bids(self, bids: Floats) -> None:
        _copy(self.by_seat[_BIDS], bids, len(bids))

    def bids(self, seats: int) -> Floats:
        return self.by_seat[_BIDS, :seats].copy()

    def put_result(self, result: Result) -> None:
        floats = self.floats
        floats[7], floats[8], floats[9] = result.value, result.bid, result.allocation
        floats[10], floats[11], floats[12] = result.payment, result.worth, result.feedback

    def result(self, item: Item, sender: str) -> Result:
        return Result(*self.floats[7:13].tolist(), round=item.round, item=item, sender=sender)  # type: ignore[misc]
