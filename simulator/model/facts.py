"""What a market declares before the first round."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Trade:
    """Which way a market's money goes, and the words for it in stories, audits and plots.

    Attributes:
        goods: What is traded.
        pays_bidders: Whether bidders receive the payments, so that the lowest bid is the best.
        shared: Whether one allocation, chosen as the round opens, is felt by everyone.
        value: What a bidder's private number is called.
        bid: What a bidder's answer is called.
        revenue: What the sum of payments is called.
    """

    goods: str
    pays_bidders: bool = False
    shared: bool = False
    value: str = "value"
    bid: str = "bid"
    revenue: str = "revenue"

    @classmethod
    def of(cls, kind: str) -> "Trade":
        """Return the trade that a kind of market has, unless it declares another."""
        return _USUAL.get(kind) or cls(kind)

    @property
    def sign(self) -> float:
        """What a payment is multiplied by to give the seller's gain."""
        return -1.0 if self.pays_bidders else 1.0

    @property
    def pays(self) -> str:
        """What a bidder does with its payment."""
        return "is paid" if self.pays_bidders else "pays"


_USUAL = {
    "item": Trade("one item a round"),
    "procurement": Trade(
        "a contract to the lowest bidder", pays_bidders=True, value="cost", revenue="spending"
    ),
    "slots": Trade("ranked slots"),
    "units": Trade("many units"),
    "two-sided": Trade("trades between buyers and sellers"),
    "packages": Trade("packages of goods"),
    "permits": Trade("emission permits"),
    "markov": Trade("allocations in a Markov market", shared=True, value="reward", bid="report"),
}


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What everyone knows of a market before the first round. A market may subclass it to say more.

    Attributes:
        bidders: How many bidders there are.
        kind: What is sold: "item", "procurement", "slots", "units", "packages", "two-sided", "permits",
            "markov", or a new word.
        own_trade: The market's `Trade`, if it is not the usual one for its kind.
        crowd: If not 0, only some bidders take part in a round, and this is the most. `Market.invite`
            or `announce` then sets `item.seats` and `item.bidders`.
        anonymous: Whether some bids name no bidder, so that one number may stand for many people.
        features: The length of `item.features`.
        steps: The most steps in a schedule; 0 where a value is one number.
        allocations: How many choices there are for `item.allocation`.
        by_shares: Whether the mechanism fills in `item.shares` instead. `allocations` then counts the
            choices for one share.
        qualities: Whether the market fills in `item.qualities`.
        sequential: Whether each round must close before the next opens.
        knows_values: False where the values are only recorded bids, so that welfare is unknown.
        rounds: How many rounds the market can supply, if it runs out.
        day: How long a day lasts on the clock, or 0 if the market has no days.
        statements: The time between the statements in the table `accounts`, or 0 for one at the end.
        sellers: How many sellers there are. The run fills in this and the next two, for bidders.
        horizon: How many rounds the run was first planned to have.
        prompt: Whether a bidder always has a round's result before its next call.
    """

    bidders: int
    kind: str = "item"
    own_trade: Trade | None = None
    crowd: int = 0
    anonymous: bool = False
    features: int = 0
    steps: int = 0
    allocations: int = 1
    by_shares: bool = False
    qualities: bool = False
    sequential: bool = False
    knows_values: bool = True
    rounds: int | None = None
    day: float = 0.0
    statements: float = 0.0
    sellers: int = 1
    horizon: int = 0
    prompt: bool = False

    @property
    def seats(self) -> int:
        """The most bidders in one round."""
        return self.crowd or self.bidders

    @property
    def trade(self) -> Trade:
        """Which way the money goes, and the words for it."""
        return self.own_trade or Trade.of(self.kind)
