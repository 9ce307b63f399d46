"""McAfee's truthful market with two sides."""

import math
from dataclasses import dataclass

from gavelsim.agents.formats.multi_unit import publish
from gavelsim.simulator import (
    Facts,
    Guarantees,
    InputError,
    Item,
    Outcome,
    Schedule,
    TwoSidedMechanism,
    check_number,
)

from .curves import Curves


@dataclass
class TradeReduction(TwoSidedMechanism):
    """McAfee's (1992) double auction, for traders of one unit each. It gives up at most one trade.

    Say that k pairs could trade. If the midpoint of the next bid and the next ask suits them all, they
    trade at it. If not, the kth pair is left out: the other buyers pay its bid, the other sellers get its
    ask, and the auctioneer keeps the difference. Traders who tie at the margin share pro rata.

    The log has each round's `volume`, the `price` that buyers pay and the `seller_price`. Both prices are
    null if nothing trades.

    Args:
        lowest: What stands in for the next bid when there is none, unless the next ask is lower.
        highest: And for the next ask, unless the next bid is higher. By default, the market's bound.
    """

    lowest: float = 0.0
    highest: float | None = None

    guarantees = Guarantees(truthful=True, rational="round")
    logged = ("volume", "seller_price")

    def __post_init__(self) -> None:
        self.lowest = check_number("lowest", self.lowest)
        if self.highest is not None:
            self.highest = check_number("highest", self.highest, low=self.lowest)

    def start(self, facts: Facts) -> None:
        if facts.steps > 1:
            raise InputError(
                "trade reduction is truthful only for traders of one unit, and these have several steps: "
                "use a call market"
            )
        self._curves, self.volume, self.seller_price = Curves(facts), 0.0, math.nan
        self._highest = math.nan if self.highest is None else self.highest

    def open(self, item: Item) -> None:
        item.price = math.nan

    def clear_steps(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        for seat in range(item.seats):
            if bids[seat].steps and abs(bids[seat].quantities[0]) != 1.0:
                raise InputError("trade reduction takes orders for exactly one unit: use a call market")
        curves = self._curves
        curves.load(bids, item.seats)
        pairs = int(curves.crossing())
        price = self.seller_price = math.nan
        if pairs:
            price, self.seller_price = curves.bids.price_at(pairs - 1), -curves.asks.price_at(pairs - 1)
            midpoint = self.midpoint(pairs, item.bound if math.isnan(self._highest) else self._highest)
            if self.seller_price <= midpoint <= price:
                price = self.seller_price = midpoint
            else:
                pairs -= 1
        self.volume = float(pairs)
        if not pairs:
            self.seller_price = math.nan
            return
        curves.match(self.volume, outcome)
        publish(price, item, outcome)
        for seat in range(item.seats):
            if bids[seat].steps and bids[seat].quantities[0] < 0.0:
                outcome.feedback[seat] = self.seller_price
            if outcome.allocation[seat]:
                outcome.payment[seat] = outcome.feedback[seat] * outcome.allocation[seat]

    def midpoint(self, rank: int, highest: float) -> float:
        """Return the price half-way between the bid and the ask of a rank, from 0."""
        bids, asks = self._curves.bids, self._curves.asks
        bid = bids.price_at(rank) if rank < bids.steps else self.lowest
        ask = -asks.price_at(rank) if rank < asks.steps else highest
        # A stand-in that crossed a real order would make it pay that trader to lie its way in.
        if rank < bids.steps:
            ask = max(ask, bid)
        elif rank < asks.steps:
            bid = min(bid, ask)
        return (bid + ask) / 2
