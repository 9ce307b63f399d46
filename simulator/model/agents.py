"""What a market, a mechanism and a bidder implement.

Every round has the same shape:

1. `Market.invite` says who takes part, if that varies, and `Market.announce` describes the item.
2. `Mechanism.open` fixes the terms. In a Markov market it also chooses the allocation, or the shares.
3. `Market.reveal` gives each bidder its value.
4. `Bidder.bid` answers. In a Markov market the answer reports the reward just felt.
5. `Mechanism.clear` allocates and charges.
6. `Market.settle` says what the allocation was worth, and moves the market.
7. `Bidder.observe` hears the result.

These methods are compiled. All others run as ordinary Python. An agent's `process` says when it acts.
"""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from .clock_format import Quantities
from .facts import Facts
from .formats import Format, Prices, Steps
from .messages import Call, Result
from .packages import Packages
from .randomness import Block, Random
from .round import Bids, Floats, Item, Outcome, Schedule, Values
from .rounding import meets
from .rules import MAX_EXCHANGES

if TYPE_CHECKING:
    import pyarrow
    from simpy.events import ProcessGenerator

    from ..engine.handles import BidderHandle, MarketHandle

NEVER = 2**62
"""The `next_update` of an agent that has nothing to learn."""


@dataclass(frozen=True)
class Guarantees:
    """What a mechanism promises. An audit holds it to these and no more.

    Attributes:
        truthful: No bidder gains by a lie, in expectation.
        rational: A truthful bidder does not lose in any "round", on any "path" so far, or in the
            "long run". None promises nothing.
    """

    truthful: bool = False
    rational: Literal["round", "path", "long run"] | None = None


@dataclass
class Update:
    """What a learner worked out from a snapshot.

    Attributes:
        policy: Data for the agent's `install`. It must share no array that later rounds change.
        detail: What the log shows: numbers, text, lists and arrays, by name.
    """

    policy: Any
    detail: dict[str, Any] = field(default_factory=dict)


class Agent:
    """A market, mechanism or bidder. Each run works on copies, so the scenario never changes."""

    random: Random
    """The agent's own random stream, set before `start`."""

    adjustable: ClassVar[tuple[str, ...]] = ()
    """The settings of a built-in agent that a process may change. Its `delay` always may."""

    logged: tuple[str, ...] = ()
    """Attributes that become columns, as they stand after each round.

    A market's and a mechanism's go in `rounds` and `series`, and a bidder's in `bids`.
    """

    tagged: tuple[str, ...] = ()
    """The names that it sets on `item.tags`, which become columns of `rounds`, or for a bidder of `bids`."""

    next_update: int = NEVER
    """The round before which `learn` is next called. Any method may change it.

    A market and a mechanism count only their own seller's rounds, as `item.own_round` does.
    """

    delay: float = 0.0
    """The simulated time from a snapshot to the installation of what was learned from it."""

    _one_of: ClassVar[tuple[str, ...]] = ()
    """Set by a base class: the methods of which a working subclass has its own version of at least one."""

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        # Most bidders and markets never learn, so a field of theirs must not pick up one of these defaults.
        if not hasattr(cls, "clear"):
            for name in {"delay", "next_update"}.intersection(inspect.get_annotations(cls)) - vars(
                cls
            ).keys():
                setattr(cls, name, field())

    def adjust(self) -> None:
        """Take in a change to an `adjustable` setting, or raise `InputError`."""
        if hasattr(self, "__post_init__"):
            copy.copy(self).__post_init__()

    def learn(self) -> Update:
        """Learn from a snapshot of what has been seen, and set `next_update`. Keep the old policy."""
        raise NotImplementedError

    def install(self, policy: Any) -> None:
        """Adopt what `learn` found, `delay` later. It applies from the next auction to open."""
        raise NotImplementedError

    def _next_update(self) -> int:
        # In compiled code, a list of mixed classes offers only methods.
        return self.next_update


class Market(Agent):
    """What is sold, what it is worth, and how the state moves."""

    _one_of: ClassVar[tuple[str, ...]] = ("reveal",)

    logged_by_bidder: tuple[str, ...] = ()
    """Arrays with an entry for each bidder, which become columns of `bids`."""

    def process(self, me: "MarketHandle") -> "ProcessGenerator":
        """Live on the clock: open each round when it arrives."""
        while True:
            yield me.announce()

    def start(self, bidders: int) -> Facts:
        """Get ready for this many bidders, or raise `InputError`. Return what is public."""
        return Facts(bidders=bidders)

    def draw(self, block: Block) -> None:
        """Make arrays for a block of rounds, which `announce` and `reveal` read at `item.row`.

        It may be called again for the same block, and must then give the same arrays.
        """

    def times(self, block: Block) -> Floats | None:
        """Return when each round of a block opens, and the one after, if the market drives the clock."""
        return None

    def invite(self, item: Item) -> None:
        """Set `item.seats` and `item.bidders`, before `announce`. Only called if `Facts.crowd` is set."""

    def _foresee(self, item: Item) -> Any:
        """Return the bidders who will soon take part, for compiled code to fetch early. It is only a hint."""
        return item.bidders

    def announce(self, item: Item) -> None:
        """Describe this round's item."""

    def reveal(self, item: Item, values: Values) -> None:
        """Give each seat its value, and its schedule if the market has steps."""
        raise NotImplementedError

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        """Say what each allocation was worth, and move the market's state."""
        for seat in range(item.seats):
            values.worth[seat] = values.value[seat] * outcome.allocation[seat]

    def model(self) -> Any:
        """Return how the market moves, for a mechanism that `knows_model`."""
        raise NotImplementedError

    def true_table(self, bidder: int) -> Floats:
        """Return a bidder's values for every case, which only that bidder is shown."""
        raise NotImplementedError

    def facts_for(self, facts: Facts, bidder: int) -> Facts:
        """Return the facts that one bidder starts with: the public ones, and any that only it knows."""
        return facts

    def statement(self) -> dict[str, Floats]:
        """Return running totals for the table `accounts`, each an array with an entry for each bidder."""
        return {}

    def names(self) -> list[str] | None:
        """Return the bidders' names, if the market knows them."""
        return None

    def annotate(self, name: str, table: "pyarrow.Table") -> "pyarrow.Table":
        """Add the market's own labels to rows of the named log table, before they are stored."""
        return table


class Mechanism(Agent):
    """The seller's policy."""

    _one_of: ClassVar[tuple[str, ...]] = ("clear",)

    sells: ClassVar[tuple[str, ...]] = ("item",)
    """The kinds of market that it fits."""

    guarantees: Guarantees = Guarantees()

    sequential: ClassVar[bool] = False
    """Whether each round must close before the next opens, as for a bank account."""

    knows_model: ClassVar[bool] = False
    """Whether it is given `Market.model()` and the bidders' tables, through `plan`."""

    logged_by_bidder: tuple[str, ...] = ()
    """Arrays with an entry for each bidder, which become columns of `bids`."""

    bid_format: ClassVar[type[Format]] = Prices
    """What a bid is."""

    def start(self, facts: Facts) -> None:
        """Get ready for a market, or raise `InputError` if it doesn't fit."""

    def steps_used(self, facts: Facts) -> int:
        """Return the most steps that a bidder's values have under its present settings."""
        return facts.steps

    def check_bidders(self, bidders: Sequence["Bidder"]) -> None:
        """Raise `InputError` if the run's bidders, once started and with all that they wrap, do not fit."""

    def plan(self, model: Any, tables: list[Floats]) -> dict[str, Any]:
        """Take the market's model and each bidder's table. Return what to log.

        It is called after `start`, and again before round `next_update` unless the mechanism has a `learn`.
        """
        raise NotImplementedError

    def open(self, item: Item) -> None:
        """Write the terms into the item. They hold for this auction, whatever changes meanwhile."""

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        """Allocate and charge."""
        raise NotImplementedError


class StepMechanism(Mechanism):
    """A mechanism that takes a schedule of prices and quantities from each seat."""

    sells: ClassVar[tuple[str, ...]] = ("units",)
    bid_format = Steps
    _one_of = ("clear_steps",)

    def clear_steps(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        """Allocate and charge, from the first `item.seats` schedules. A silent seat's has no steps."""
        raise NotImplementedError


class ClockMechanism(Mechanism):
    """A mechanism that asks, as often as it likes in a round, how much each seat wants at `item.price`.

    `clear` gets those quantities as its bids. To go on, it moves the price and sets `outcome.again`.
    """

    bid_format = Quantities

    most_exchanges: int = MAX_EXCHANGES
    """The run stops with an error if a round needs more than this."""


class Bidder(Agent):
    """A bidding strategy. `bid` alone is enough for every kind of auction."""

    _one_of = ("bid", "bid_steps", "bid_packages", "demand", "process")

    memoryless: ClassVar[bool] = False
    """Whether its methods change nothing and draw nothing. Subclasses don't inherit this promise."""

    needs_fresh_tables: ClassVar[bool] = False
    """Whether it learns from one table of bids to the next, and so refuses a seller who takes only one."""

    def process(self, me: "BidderHandle") -> "ProcessGenerator":
        """Live on the clock: answer each call with `bid`, and pass each result to `observe`."""
        while True:
            message = yield me.receive(Call, Result)
            if isinstance(message, Call):
                me.send(message.sender, me.answer(message))
            else:
                self.observe(message.item, message)

    def start(self, facts: Facts, index: int) -> None:
        """Get ready to be bidder number `index` in a market."""

    def nested_bidders(self) -> list["Bidder"]:
        """Return the bidders that this one wraps, at any depth."""
        return []

    @classmethod
    def check_together(cls, bidders: Sequence[Any]) -> None:
        """Raise `InputError` if a run's bidders of this class, once started, do not fit each other."""

    def bid(self, item: Item, value: float) -> float:
        """Return a bid for a unit of this value, or `NO_BID`."""
        raise NotImplementedError(f"{type(self).__name__} has no method bid")

    def bid_steps(self, item: Item, values: Schedule, bids: Schedule) -> None:
        """Add the steps of a bid for several units."""
        for step in range(values.steps):
            bids.add(self.bid(item, values.prices[step]), values.quantities[step])

    def bid_packages(self, item: Item, values: Packages, bids: Packages) -> None:
        """Add bids on bundles of goods, of which at most one can win."""
        for row in range(values.count):
            bids.add_bundle(self.bid(item, float(values.prices[row])), values.bundles[row])

    def demand(self, item: Item, values: Schedule) -> float:
        """Return the quantity wanted at a clock's `item.price`."""
        quantity = 0.0
        for step in range(values.steps):
            if meets(self.bid(item, values.prices[step]), item.price):
                quantity += values.quantities[step]
        return quantity

    def bid_table(self, item: Item, values: Floats) -> Floats:
        """Return a bid for every state and allocation, before round `item.round`."""
        table = np.empty(values.shape)
        for item.state, item.allocation in np.ndindex(values.shape):
            table[item.state, item.allocation] = self.bid(item, values.item(item.state, item.allocation))
        return table

    def observe(self, item: Item, result: Result) -> None:
        """Learn from a round's result."""

    def statement(self) -> dict[str, float]:
        """Return running totals or levels, as they stand, for the table `accounts`."""
        return {}


def overrides(agent: object, base: type, method: str) -> bool:
    """Return whether an agent has its own version of a base class's method."""
    return getattr(type(agent), method) is not getattr(base, method)
