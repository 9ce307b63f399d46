"""A market that replays recorded auctions."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gavelsim.markets.units import SlotFacts
from gavelsim.markets.units.identical import worth_of
from gavelsim.simulator import (
    NO_BID,
    Block,
    Facts,
    Floats,
    InputError,
    Item,
    Market,
    Outcome,
    Schedule,
    Values,
    check_number,
)

from .bid_log import BidLog
from .terms import check_terms

if TYPE_CHECKING:
    import pyarrow

_ROUNDING = 1e-13


@dataclass(frozen=True, kw_only=True)
class RecordedFacts(Facts):
    """The facts of a bid file, with its bidders' `names` if it has them."""

    names: list[str] | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class RecordedSlotFacts(SlotFacts, RecordedFacts):
    """The same for position auctions."""


@dataclass
class RecordedBids(Market):
    """Each round is the next auction of a bid file, and each bidder's value is what it bid there.

    Give the scenario one `Truthful()`, which every bidder copies, to repeat their bids. `item.bound` is the
    highest bid in the file, except with two sides, where a bound may set a price.

    Args:
        bids: What `read_bids` returned.
        reserve: A reserve for every auction, if the file has no column of them. In procurement, a ceiling.
        supply: The quantity that each auction of step bids sells, if the file has no column of them.
        clicks: Each slot's clicks, best first, which makes these position auctions.
        truthful: Whether the bids are known to be the bidders' values. If not, welfare is unknown.
        bounded: False withholds `item.bound`, which tells a seller something of later auctions.
    """

    bids: BidLog
    reserve: float | None = None
    supply: float | None = None
    clicks: Any = None
    truthful: bool = False
    bounded: bool = True

    transient: ClassVar[tuple[str, ...]] = (
        "bids", "_seat_starts", "_bidders", "_best", "_reserves", "_supplies", "_step_starts", "_prices",
        "_quantities", "_features",
    )  # fmt: skip
    _sells_packages = False

    def __post_init__(self) -> None:
        layout = self.bids.layout
        if self._sells_packages != (layout.kind == "packages"):
            needed = "RecordedBids" if self._sells_packages else "RecordedPackages"
            raise InputError(f"the bids in {self.bids.name} need the market {needed}")
        for name, low in (("reserve", -np.inf), ("supply", 0.0)):
            if getattr(self, name) is not None:
                setattr(self, name, check_number(name, getattr(self, name), low))
                if getattr(layout, name) is not None:
                    raise InputError(f"{name} is given both as a number and as a column: give one")
        check_terms(layout, self.reserve, self.supply, self.clicks)

    @property
    def facts(self) -> Facts:
        """What everyone knows of the market."""
        if self.clicks is not None:
            return RecordedSlotFacts(clicks=self.clicks, **self._public())
        return RecordedFacts(kind=self.bids.layout.kind, **self._public())

    def _public(self) -> dict[str, Any]:
        bids = self.bids
        return {
            "bidders": bids.seats if bids.bidders is None else len(bids.bidders),
            "crowd": bids.seats,
            # With one seat and no ids, the file is one buyer's bids.
            "anonymous": bids.seats > 1 if bids.bidders is None else "" in bids.bidders,
            "steps": bids.steps,
            "features": len(bids.layout.features),
            "names": bids.bidders,
            "knows_values": self.truthful,
            "rounds": bids.auctions,
        }

    def start(self, bidders: int) -> Facts:
        facts = self.facts
        self._stepped, self._two_sided = bool(facts.steps), facts.kind == "two-sided"
        self._sign = -1.0 if self.bids.layout.lowest_wins else 1.0
        self._bound = self.bids.highest if self.bounded and not self._two_sided else np.inf
        return facts

    def draw(self, block: Block) -> None:
        store = self.bids.store
        starts = store.read("seat starts", min(block.start, self.bids.auctions), block.stop + 1)
        self._seat_starts = starts - starts[0]
        self._bidders, self._best = (store.read(name, starts[0], starts[-1]) for name in ("bidder", "bid"))
        self._reserves = self._terms("reserve", NO_BID if self.reserve is None else self.reserve, block)
        self._supplies = self._terms("supply", self._units() if self.supply is None else self.supply, block)
        count = len(self.bids.layout.features)
        self._features = (
            store.read("features", block.start * count, block.stop * count) if count else np.zeros(0)
        )
        self._step_starts, self._prices, self._quantities = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
        if self.bids.steps:
            steps = store.read("step starts", starts[0], starts[-1] + 1)
            self._step_starts = steps - steps[0]
            self._draw_steps(steps[0], steps[-1])

    def _draw_steps(self, start: int, stop: int) -> None:
        store = self.bids.store
        self._prices, self._quantities = store.read("price", start, stop), store.read("quantity", start, stop)

    def _units(self) -> float:
        """Return what each auction sells, where no supply is given."""
        if self.bids.layout.kind == "two-sided":
            return 0.0
        return 1.0 if self.clicks is None else float(sum(self.clicks))

    def times(self, block: Block) -> Floats | None:
        store = self.bids.store
        if "time" not in store:
            return None
        times = store.read("time", min(block.start, self.bids.auctions - 1), block.stop + 1)
        first = store.read("time", 0, 1)[0]
        zero = first if self.bids.dated or first < 0 else 0.0
        return np.pad(times - zero, (0, block.rounds + 1 - len(times)), "edge")

    def announce(self, item: Item) -> None:
        first = self._seat_starts[item.row]
        item.seats = self._seat_starts[item.row + 1] - first
        for seat in range(item.seats):
            item.bidders[seat] = self._bidders[first + seat]
        item.reserve = self._reserves[item.row]
        item.supply = self._supplies[item.row]
        item.bound = self._bound
        for feature in range(len(item.features)):
            item.features[feature] = self._features[item.row * len(item.features) + feature]

    def reveal(self, item: Item, values: Values) -> None:
        first = self._seat_starts[item.row]
        for seat in range(item.seats):
            values.value[seat] = self._best[first + seat]
            if self._stepped:
                for step in range(self._step_starts[first + seat], self._step_starts[first + seat + 1]):
                    values.schedules[seat].add(self._prices[step], self._quantities[step])

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        for seat in range(item.seats):
            won = outcome.allocation[seat]
            if self._two_sided:
                values.worth[seat] = worth_of_trade(won, values.schedules[seat])
            elif won > 0.0 and values.value[seat] > NO_BID:
                worth = worth_of(won, values.schedules[seat]) if self._stepped else values.value[seat] * won
                values.worth[seat] = self._sign * worth

    def names(self) -> list[str] | None:
        return self.bids.bidders

    def annotate(self, name: str, table: "pyarrow.Table") -> "pyarrow.Table":
        if name not in ("rounds", "bids", "steps", "packages"):
            return table
        for label, column in self.bids.labels(table["round"].to_numpy(), detailed=name == "rounds").items():
            table = table.append_column(label, column)
        if name != "rounds" and self.bids.bidders is not None:
            ids = self.bids.names("bidder").take(table["bidder"])
            table = table.set_column(table.column_names.index("bidder"), "bidder", ids)
        return table

    def _terms(self, name: str, fixed: float, block: Block) -> Floats:
        store = self.bids.store
        return store.read(name, block.start, block.stop) if name in store else np.full(block.rounds, fixed)


def worth_of_trade(bought: float, orders: Schedule) -> float:
    """Return the most that a trader gains from buying this much on balance, given its orders, dearest first.

    It starts from having sold all that it offers. Each further unit then either meets an order to buy or
    spares a sale, so a trader whose own orders cross also gains from that.
    """
    left, dust = bought, 0.0
    for step in range(orders.steps):
        left -= min(orders.quantities[step], 0.0)
        dust += _ROUNDING * abs(orders.quantities[step])
    worth = 0.0
    for step in range(orders.steps):
        size = abs(orders.quantities[step])
        taken = size if left > size - dust else left if left > dust else 0.0
        worth += orders.prices[step] * (taken + min(orders.quantities[step], 0.0))
        left -= taken
    return worth
