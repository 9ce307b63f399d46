"""The standard ways to sell one item. Each tells every bidder the bid that it had to beat."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

from gavelsim.agents.priors import Prior
from gavelsim.simulator import Bids, Guarantees, Item, Mechanism, Outcome, check_number, highest, meets

from .floors import is_personal


@dataclass
class SealedBid(Mechanism):
    """The highest bid wins if it reaches `reserve`. A subclass says what the winner pays."""

    reserve: float = 0.0

    adjustable: ClassVar[tuple[str, ...]] = ("reserve",)

    def __post_init__(self) -> None:
        self.reserve = check_number("reserve", self.reserve)

    def open(self, item: Item) -> None:
        item.reserve = max(item.reserve, self.reserve)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        self.sell(item, bids, outcome)

    def sell(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        """Run the auction at the item's reserve."""
        winner, best, second = highest(bids, self.random)
        for seat in range(len(bids)):
            outcome.feedback[seat] = max(best, item.reserve)
        if meets(best, item.reserve):
            to_beat = max(second, item.reserve)
            outcome.allocation[winner] = 1.0
            outcome.payment[winner] = self.charge(best, to_beat)
            outcome.feedback[winner] = to_beat

    def charge(self, bid: float, to_beat: float) -> float:
        """Return what the winner pays."""
        raise NotImplementedError


@dataclass
class SecondPrice(SealedBid):
    """The highest bidder wins, and pays the second bid or `reserve`, whichever is more.

    Args:
        reserve: A number. A list with one for each bidder, a dict by name, or a `Prior` such as
            `PreferenceLearner()`, makes this a `PersonalReserves`. A `LearnedFloor()` sets one from each
            item's features.
    """

    reserve: Any = 0.0

    guarantees = Guarantees(truthful=True, rational="round")

    def __new__(cls, *given: Any, **named: Any) -> Any:
        # Another class takes over, so that the plain auction and its subclasses carry none of the cost.
        reserve = given[0] if given else named.get("reserve", 0.0)
        if cls is SecondPrice and not isinstance(reserve, Real):
            from gavelsim.agents.formats.positions import SecondPriceWithFloors, is_learned

            from .personal_reserves import PersonalReserves

            if is_learned(reserve):
                return SecondPriceWithFloors(*given, **named)
            if isinstance(reserve, Prior) or is_personal(reserve):
                return super().__new__(PersonalReserves)
        return super().__new__(cls)

    def charge(self, bid: float, to_beat: float) -> float:
        return to_beat


@dataclass
class FirstPrice(SealedBid):
    """The highest bidder wins and pays its bid, if that reaches `reserve`.

    Args:
        reserve: A number, or any floor that `PositionFirstPrice` takes, such as a `LearnedFloor()`.
    """

    reserve: Any = 0.0

    guarantees = Guarantees(rational="round")

    def __new__(cls, *given: Any, **named: Any) -> Any:
        if cls is FirstPrice and not isinstance(given[0] if given else named.get("reserve", 0.0), Real):
            from gavelsim.agents.formats.positions import FirstPriceWithFloors

            return FirstPriceWithFloors(*given, **named)
        return super().__new__(cls)

    def charge(self, bid: float, to_beat: float) -> float:
        return bid


# Sweeps, replays and the command line read a mechanism's settings from its signature.
SecondPrice.__new__.__wrapped__ = SecondPrice.__init__  # type: ignore[attr-defined]
FirstPrice.__new__.__wrapped__ = FirstPrice.__init__  # type: ignore[attr-defined]


@dataclass
class PostedPrice(Mechanism):
    """Sell at `price` to one of the bidders who offer that much, chosen at random."""

    price: float

    guarantees = Guarantees(truthful=True, rational="round")
    adjustable = ("price",)

    def __post_init__(self) -> None:
        self.price = check_number("price", self.price)

    def open(self, item: Item) -> None:
        item.price = item.reserve = max(item.reserve, self.price)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        price, takers, buyer = max(item.price, item.reserve), 0, 0
        for seat in range(len(bids)):
            outcome.feedback[seat] = price
            if meets(bids[seat], price):
                takers += 1
                if takers == 1 or self.random.integer(takers) == 0:
                    buyer = seat
        if takers:
            outcome.allocation[buyer] = 1.0
            outcome.payment[buyer] = price
