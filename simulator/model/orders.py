"""The format of a market with two sides, whose bidders buy from and sell to each other."""

from math import inf
from typing import ClassVar

from .agents import StepMechanism
from .formats import Steps
from .round import NO_BID, Schedule
from .rules import BAD_PAYMENT, OWN_RULES, SUPPLY_TOLERANCE
from .sale import Sale

BAD_ORDER, BAD_TRADE, UNBALANCED, OVERSOLD = range(OWN_RULES, OWN_RULES + 4)
_CANCELS = 1e-12


class Orders(Steps):
    """A bid is a schedule in which a positive quantity is to buy, and a negative one to sell.

    The number that stands for it is its highest price to buy or, if it only sells, its lowest to sell.
    """

    charges = {
        BAD_ORDER: "{bidder} ordered a quantity of {amount} in round {round}: it must be finite",
        BAD_TRADE: "{mechanism} allocated {amount} to {name} in round {round}: it must be finite",
        UNBALANCED: "{mechanism} took {amount} more from sellers than it gave to buyers in round {round}",
        OVERSOLD: "{mechanism} gave buyers {amount} more than it took from sellers in round {round}, "
        "and has only {limit} of its own",
    }

    def price(self, bid: Schedule) -> float:
        highest, lowest = NO_BID, inf
        for step in range(bid.steps):
            price, quantity = float(bid.prices[step]), bid.quantities[step]
            if quantity > 0.0 and price > highest:
                highest = price
            if quantity < 0.0 and NO_BID < price < lowest:
                lowest = price
        return lowest if highest == NO_BID and lowest < inf else highest

    def check_quantity(self, bidder: int, quantity: float) -> None:
        if not abs(quantity) < inf:
            self.rules.violate(BAD_ORDER, bidder, quantity, 0.0)

    def check_outcome(self, sale: Sale) -> None:
        net = volume = 0.0
        for seat in range(len(sale.bidders)):
            traded, payment = sale.allocation[seat], sale.payment[seat]
            if not abs(traded) < inf:
                self.rules.violate(BAD_TRADE, sale.bidders[seat], traded, 0.0)
            if not abs(payment) < inf:
                self.rules.violate(BAD_PAYMENT, sale.bidders[seat], payment, 0.0)
            net += traded
            volume += abs(traded)
        if net < -SUPPLY_TOLERANCE * volume:
            self.rules.violate(UNBALANCED, 0, -net, 0.0)
        if net > sale.supply + SUPPLY_TOLERANCE * volume:
            self.rules.violate(OVERSOLD, 0, net, sale.supply)

    def net(self, sale: Sale, payments: float) -> float:
        """Payments that cancel leave nothing, and not their rounding error."""
        turnover = 0.0
        for seat in range(len(sale.bidders)):
            turnover += abs(sale.payment[seat])
        return payments if abs(payments) > _CANCELS * turnover else 0.0


class TwoSidedMechanism(StepMechanism):
    """A mechanism that takes orders to buy and to sell: in a schedule, a negative quantity is on offer.

    A seat that sells gets a negative allocation, and a negative payment. All that is sold must be bought,
    and `item.supply` is what the auctioneer may add. Revenue is what the auctioneer keeps.
    """

    sells: ClassVar[tuple[str, ...]] = ("two-sided",)
    bid_format = Orders
