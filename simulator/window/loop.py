"""The loop itself."""

import math
from typing import Any

import numpy as np

from ..cast import Cast, Probe, overrides
from ..compiler.markers import Constant, on_stack, set_length
from ..ledger import Ledger
from ..log.sheet import Sheet
from ..network import Network
from ..protocol import Bidder
from ..referee import MARKET_RETURNED, Referee
from ..round import NO_BID, Item, Outcome, Values, new_schedules
from .bidding import Inbox, Observed, Prices, Steps, Unobserved
from .recorders import Recorded, Unrecorded
from .wires import Delayed, Instant

_UNROLLED_SEATS = 8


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
        self.recorder = Recorded(sheet) if sheet.is_used else Unrecorded()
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
        ledger, first, start = self.ledger, self.round, self.block_start
        while self.round < self.stop and ledger.series_rows < len(ledger.series):
            time = 0.0
            # Rows that are plainly not negative spare every array the test for a negative index.
            for row in range(max(self.round - start, 0), min(self.stop, ledger.next_pause) - start):
                round = start + row
                time = self.timetable.time(round, row)
                if round >= self.mechanism.next_update and round > first:
                    return
                if self.recorder.is_full() or not self.wire.fits(self, round, row, time):
                    return
                self._announce(item, round, row, time)
                self._seat(item, values, inbox, outcome)
                revenue, welfare = self._sell(item, values, inbox, outcome)
                self.recorder.write(self, item, values, inbox, outcome, revenue, welfare)
                ledger.add(inbox.bidders, values.worth, outcome.payment, revenue, welfare)
                self.round = round + 1
            if self.round == ledger.next_pause:
                ledger.pause(time, self.probe.state())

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
        if self.market.reveal(item, values) is not None:  # type: ignore[func-returns-value]
            self.referee.call_foul(MARKET_RETURNED, 0, 0.0, 0.0)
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
        revenue = welfare = -0.0  # adding to this, unlike to 0.0, can be optimised away
        for seat in range(len(inbox.sent)):
            revenue += outcome.payment[seat]
            welfare += values.worth[seat]
        welfare += values.seller_reward
        self.referee.check_welfare(welfare)
        self.audience.notify(self, item, values, inbox, outcome)
        return revenue, welfare
