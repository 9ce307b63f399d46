"""The message engine for auctions that take more than one number from each bidder."""

import copy
from typing import Any

import numpy as np

from .cast import Cast
from .errors import AgentError
from .message_engine import MessageEngine
from .messages import Auction
from .round import NO_BID, Item, Schedule, new_schedules

MAX_EXCHANGES = 100_000
"""The most times that a clock auction may call the bidders in one round."""


class _ScheduleEngine(MessageEngine):
    def open(self, round: int, row: int, time: float, following: float) -> Auction:
        auction = super().open(round, row, time, following)
        if not self.facts.steps:
            auction.values.schedules = [
                Schedule(np.array([value]), np.ones(1), 1) for value in auction.values.value
            ]
        return auction


class StepEngine(_ScheduleEngine):
    """Each bidder sends a schedule. The log's bid is its highest price."""

    mechanism: Any

    def open(self, round: int, row: int, time: float, following: float) -> Auction:
        auction = super().open(round, row, time, following)
        auction.schedules = new_schedules(auction.item.seats, self.facts.steps)
        return auction

    def bid(self, auction: Auction, seat: int, terms: Item) -> float:
        self.bidders[seat].bid_steps(terms, auction.values.schedules[seat], auction.schedules[seat])
        return self.referee.check_steps(seat, auction.schedules[seat])

    def decide(self, auction: Auction, heard: list[float]) -> bool:
        schedules = [
            Schedule(sent.prices.copy(), sent.quantities.copy(), sent.steps if bid > NO_BID else 0)
            for sent, bid in zip(auction.schedules, heard, strict=True)
        ]
        self.mechanism.clear_steps(auction.item, schedules, auction.outcome)
        return True


class ClockEngine(_ScheduleEngine):
    """Each bidder sends a quantity at each price. The log's bid is the highest at which it wanted any."""

    def bid(self, auction: Auction, seat: int, terms: Item) -> float:
        quantity = self.bidders[seat].demand(terms, auction.values.schedules[seat])
        self.referee.check_quantity(seat, quantity)
        return quantity

    def decide(self, auction: Auction, heard: list[float]) -> bool:
        item, outcome = auction.item, auction.outcome
        super().decide(auction, [max(quantity, 0.0) for quantity in heard])
        if not outcome.again:
            return True
        outcome.again = False
        item.exchange += 1
        if item.exchange == MAX_EXCHANGES:
            name = type(self.mechanism).__name__
            raise AgentError(f"{name} has not cleared round {item.round} after {MAX_EXCHANGES:,} exchanges")
        return False

    def terms_kept(self, item: Item) -> Item:
        return copy.copy(item)

    def logged_bids(self, auction: Auction) -> list[float]:
        return [
            max((each.terms.price for each in auction.exchanges if each.bids[seat] > 0), default=NO_BID)
            for seat in range(auction.item.seats)
        ]


def engine_for(cast: Cast) -> type[MessageEngine]:
    """Return the engine that a mechanism's way of taking bids needs."""
    return StepEngine if cast.takes_steps else ClockEngine if cast.runs_a_clock else MessageEngine
