"""What a mechanism asks of the seller's estimate of a buyer's value."""

import math

from gavelsim.simulator import NEVER, Bids, Facts, Floats, Item, Random, Update


class Prior:
    """The seller's estimate of a buyer's value in this round.

    After `focus`, everything describes one seat. `floor` is the least that the market lets anyone pay.

    Attributes:
        mean: The buyer's expected surplus if the seller asks only the floor: μ, for a lone buyer.
        top: A limit on every value, for a market that announces none.
        next_update: The round before which `learn` is next due.
    """

    mean: float
    top: float = math.inf
    next_update: int = NEVER
    random: Random

    def start(self, facts: Facts) -> None:
        """Get ready for a market, or raise `InputError` if it doesn't fit."""

    def top_in(self, item: Item) -> float:
        """Return `top` for one round, before `prepare` or `focus` has turned to it."""
        return self.top

    def prepare(self, item: Item) -> None:
        """Work out what rivals have in common in this round, before `focus` turns to any of them."""

    def focus(self, item: Item, seat: int, floor: float) -> None:
        """Turn to the buyer in this seat."""
        raise NotImplementedError

    def surplus(self, price: float) -> float:
        """Return the buyer's expected surplus at a price, G(price)."""
        raise NotImplementedError

    def price_leaving(self, surplus: float) -> float:
        """Return the price that leaves the buyer this expected surplus."""
        raise NotImplementedError

    def monopoly_price(self) -> float:
        """Return the price, from the floor up, that earns most from this round alone: r*."""
        raise NotImplementedError

    def monopoly_surplus(self) -> float:
        """Return the buyer's expected surplus at the monopoly price."""
        return self.surplus(self.monopoly_price())

    def rival_reach(self) -> float:
        """Return the highest reserve that the buyer's rivals justify for her, as `reach` explains."""
        return 0.0

    def kept_share(self) -> float:
        """Return the share by which the buyer's surplus was scaled down, with no change in her sales."""
        return 1.0

    def reserve(self, item: Item, seat: int, floor: float) -> float:
        """Return a seat's monopoly price, to a static auction that asks for nothing else."""
        self.focus(item, seat, floor)
        return self.monopoly_price()

    def observe(self, item: Item, bid: float) -> None:
        """Take note of a lone buyer's bid."""

    def observe_all(self, item: Item, bids: Bids) -> None:
        """Take note of every seat's bid."""
        if len(bids) == 1:
            self.observe(item, bids[0])

    def learn(self) -> Update:
        """Work out a new estimate from the bids observed, and set `next_update`."""
        raise NotImplementedError

    def install(self, estimate: Floats) -> None:
        """Adopt what `learn` found."""
        raise NotImplementedError
