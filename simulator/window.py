"""The compiled engine's loop: every round up to the next event, with no messages in between.

This is ordinary Python, compiled in the same way as the agents. Each choice that a scenario fixes is a
choice of part, so that the loop holds only the code that it needs.
"""

import math
from typing import Any

import numpy as np

from .cast import Cast, Probe, overrides
from .clock import snap
from .compiler.markers import Constant, on_stack, set_length
from .ledger import Ledger
from .log.sheet import BidColumn, RoundColumn, Sheet
from .network import Network
from .protocol import Bidder
from .referee import Referee
from .round import NO_BID, Item, Outcome, Result, Values, new_schedules

_UNROLLED_SEATS = 8
_ROUND_COLUMNS, _BID_COLUMNS = len(RoundColumn), len(BidColumn)


class Inbox:
    """Each seat's bidder, the bid that it sent, and the bid that the seller heard in time."""

    on_stack = True

    def __init__(self, seats: int) -> None:
        self.bidders, self.sent, self.heard = np.arange(seats), np.zeros(seats), np.zeros(seats)


class Instant:
    """A network on which nothing takes time."""

    def fits(self, window: "Window", round: int, row: int, time: float) -> bool:
        return time < window.until

    def hears(self, seat: int) -> bool:
        return True

    def reaches(self, seat: int) -> bool:
        return True

    def tells(self, seat: int) -> bool:
        return True

    def write_times(self, sheet: Sheet, seats: int) -> None:
        """The round's own time says it all."""


class Delayed:
    """A network whose messages take time. It works out a round's timetable in advance."""

    def __init__(self, network: Network, cast: Cast) -> None:
        self.network = network
        self.has_deadline, self.deadline = (
            Constant(network.deadline is not None),
            float(network.deadline or 0),
        )
        self.remembers = np.array([not vars(type(bidder)).get("memoryless") for bidder in cast.bidders])
        self.called, self.received, self.notified = np.zeros((3, cast.facts.seats))
        self.closed = 0.0

    def fits(self, window: "Window", round: int, row: int, time: float) -> bool:
        """Return whether running the round in one go gives what its messages would.

        It must be over before the next event, and a bidder with a memory must get its call, its result
        and the next call in that order.
        """
        latencies, following = self.network.latencies, window.timetable.time(round + 1, row + 1)
        closed = snap(time + self.deadline, following) if self.has_deadline else time
        for seat in range(window.seats):
            self.called[seat] = called = time + latencies[0, seat, row]
            self.received[seat] = received = snap(
                called + latencies[1, seat, row], closed if self.has_deadline else following
            )
            if not self.has_deadline:
                closed = max(closed, received, called)
        self.closed, last, in_order = closed, closed, closed <= following
        for seat in range(window.seats):
            called = self.called[seat]
            self.notified[seat] = notified = closed + latencies[2, seat, row]
            called, told = called if called < math.inf else time, notified if notified < math.inf else closed
            last = max(last, called, told)
            if self.remembers[seat]:
                in_order &= called <= notified and max(called, told) <= following
        return in_order and last < window.until

    def hears(self, seat: int) -> bool:
        return bool(self.received[seat] <= self.closed)

    def reaches(self, seat: int) -> bool:
        return bool(self.called[seat] < math.inf)

    def tells(self, seat: int) -> bool:
        return bool(self.notified[seat] < math.inf)

    def write_times(self, sheet: Sheet, seats: int) -> None:
        sheet.rounds[3, sheet.round_rows] = self.closed
        for seat in range(seats):
            row = sheet.bid_rows + seat
            sheet.bids[6, row], sheet.bids[7, row] = self.called[seat], self.received[seat]
            sheet.bids[8, row] = self.notified[seat]


class Prices:
    """Bidding with one number."""

    def ask(self, window: "Window", bidder: Bidder, item: Item, values: Values, seat: int) -> float:
        bid = float(bidder.bid(item, values.value[seat]))
        window.referee.check_bid(seat, bid, values.value[seat])
        return bid

    def clear(self, window: "Window", item: Item, inbox: Inbox, outcome: Outcome) -> None:
        window.mechanism.clear(item, inbox.heard, outcome)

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


class Window:
    """Runs from `round` until `stop`, the time `until`, an update, or a full buffer."""

    def __init__(
        self,
        cast: Cast,
        timetable: Any,
        network: Network,
        referee: Referee,
        probe: Probe,
        ledger: Ledger,
        sheet: Sheet,
    ) -> None:
        facts, seats = cast.facts, cast.facts.seats
        self.market, self.bidders = cast.market, cast.bidders
        self.mechanism: Any = cast.mechanism
        self.timetable, self.referee, self.probe, self.ledger = timetable, referee, probe, ledger
        self.wire = Instant() if network.is_instant else Delayed(network, cast)
        self.bidding = Steps(seats, facts.steps) if cast.takes_steps else Prices()
        self.audience = (
            Observed() if any(overrides(b, Bidder, "observe") for b in cast.bidders) else Unobserved()
        )
        self.recorder = Recorded(sheet) if sheet.bids.shape[1] > 8 else Unrecorded()
        unrolled = seats <= _UNROLLED_SEATS and not facts.crowd
        self.seats, self.unrolled = Constant(seats) if unrolled else seats, Constant(seats * unrolled)
        self.crowd, self.population = Constant(facts.crowd > 0), facts.bidders
        self.featured, self.scheduled = (
            Constant(facts.features > 0),
            Constant(cast.takes_steps or facts.steps > 0),
        )
        self.item, self.inbox = cast.new_item(), Inbox(seats)
        self.values = Values(
            np.zeros(seats), new_schedules(seats if self.scheduled else 1, facts.steps), np.zeros(seats)
        )
        self.outcome = Outcome(*np.zeros((3, seats)))
        self.round = self.stop = self.block_start = 0
        self.until = math.inf

    def run(self) -> None:
        item, inbox = on_stack(self.item, 0), on_stack(self.inbox, self.unrolled)
        values, outcome = on_stack(self.values, self.unrolled), on_stack(self.outcome, self.unrolled)
        ledger, first, block_start = self.ledger, self.round, self.block_start
        for round in range(first, self.stop):
            row = round - block_start
            time = self.timetable.time(round, row)
            if round > first and round >= self.mechanism.next_update:
                return
            if self.recorder.is_full() or not self.wire.fits(self, round, row, time):
                return
            self._announce(item, round, row, time)
            self._seat(item, values, inbox, outcome)
            revenue, welfare = self._sell(item, values, inbox, outcome)
            self.recorder.write(self, item, values, inbox, outcome, revenue, welfare)
            ledger.add(inbox.bidders, values.worth, outcome.payment, revenue, welfare)
            self.round = round + 1
            if round + 1 == ledger.next_pause:
                ledger.pause(time, self.probe.state())
                if ledger.series_rows == len(ledger.series):
                    return

    def _announce(self, item: Item, round: int, row: int, time: float) -> None:
        item.round, item.time, item.row, item.seats = round, time, row, self.seats
        item.state, item.bound, item.supply, item.reserve = 0, math.inf, 1.0, NO_BID
        item.price, item.allocation, item.exchange = 0.0, 0, 0
        if self.featured:
            for feature in range(len(item.features)):
                item.features[feature] = 0.0
        self.market.announce(item)

    def _seat(self, item: Item, values: Values, inbox: Inbox, outcome: Outcome) -> None:
        if self.crowd:
            self.referee.check_seats(item, self.population)
            set_length(values, item.seats)
            set_length(inbox, item.seats)
            set_length(outcome, item.seats)
        values.seller_reward = 0.0
        for seat in range(len(inbox.sent)):
            inbox.bidders[seat] = item.bidders[seat] if self.crowd else seat
            values.value[seat] = values.worth[seat] = 0.0
            outcome.allocation[seat] = outcome.payment[seat] = outcome.feedback[seat] = 0.0
            if self.scheduled:
                values.schedules[seat].steps = 0

    def _sell(self, item: Item, values: Values, inbox: Inbox, outcome: Outcome) -> tuple[float, float]:
        supply = item.supply
        self.mechanism.open(item)
        if item.allocation:
            self.referee.check_choice(item)
        self.market.reveal(item, values)
        for seat in range(len(inbox.sent)):
            bid = NO_BID
            if self.wire.reaches(seat):
                bid = self.bidding.ask(self, self.bidders[0 if self.crowd else seat], item, values, seat)
            inbox.sent[seat] = bid
            inbox.heard[seat] = bid if self.wire.hears(seat) else NO_BID
        outcome.seller_reward = values.seller_reward
        self.bidding.clear(self, item, inbox, outcome)
        self.referee.check_outcome(outcome.allocation, outcome.payment, supply)
        self.market.settle(item, values, outcome)
        revenue = welfare = 0.0
        for seat in range(len(inbox.sent)):
            revenue += outcome.payment[seat]
            welfare += values.worth[seat]
        welfare += values.seller_reward
        self.referee.check_welfare(welfare)
        self.audience.notify(self, item, values, inbox, outcome)
        return revenue, welfare
