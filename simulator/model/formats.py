"""What a bid is: one price, or a schedule of steps."""

from dataclasses import dataclass
from math import inf, nan
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .facts import Facts
from .markers import Constant, compiled_as, unsigned
from .messages import Result
from .packages import words_for
from .round import NO_BID, Floats, Item, Schedule, new_schedules
from .rounding import meets
from .rules import BAD_BID, BAD_QUANTITY, BAD_WORTH, MECHANISM_RETURNED, UNDER_RIVAL, Rules
from .sale import Answers, Sale

if TYPE_CHECKING:
    from .agents import Bidder


@dataclass(frozen=True)
class Subset:
    """A kind of column that holds some of these labels, as bits of 64-bit words. It is stored as lists."""

    labels: tuple[str, ...]

    @property
    def words(self) -> int:
        """How many words a row takes."""
        return words_for(len(self.labels))


class Format:
    """How bids are asked for, checked, kept and logged. A mechanism names one as its `bid_format`.

    These methods are compiled with the round. The defaults suit a bid that is one number.
    """

    tables: dict[str, dict[str, Any]] = {}
    """Its own tables of the log, by name, with the kind of each column.

    A kind is a NumPy type, a tuple of labels for a column that holds a place among them, or a `Subset`.
    A float that is not finite is stored as null.
    """

    rows_a_round: int = 0
    """The most rows that `record` writes in place in one table. Those added by `extend` need no room."""

    bytes_a_round: int = 0
    """About how much of the disk its tables take, where that is far more than the bids do."""

    extra_work: int = 0
    """What a round costs in Python beyond one bid a seat, in such bids. It decides when compiling pays."""

    bid_type: ClassVar[type] = Real
    """What a process must send as a `Bid`'s amount."""

    scheduled: ClassVar[bool] = False
    """Whether values and bids are more than a number. If not, only `ask` and `check` handle a seat's."""

    bridged: ClassVar[bool] = True
    """Whether compiled code can hand these bids to an agent that runs as Python."""

    repeats: ClassVar[bool] = False
    """Whether a round can take several exchanges."""

    awaits_bids: ClassVar[bool] = True
    """Whether a process is expected to send a `Bid`, so that a round's rows wait for a late one."""

    phrases: ClassVar[dict[str, str]] = {}
    """How a story tells a "call", or a kind of message: text with its fields, {sender} and {receiver}."""

    charges: ClassVar[dict[int, str]] = {}
    """The error for each rule of its own that it may `violate`, by a number from `OWN_RULES` up."""

    def __init__(self, facts: Facts, rules: Rules, mechanism: Any) -> None:
        self.rules, self._steps = rules, facts.steps

    def new_book(self, seats: int) -> Any:
        """Return a place for a round's bids, if they are more than a number for each seat."""

    def spare_book(self, seats: int) -> Any:
        """Return one that compiled code can use again and again."""
        return self.new_book(seats)

    def furnish(self, sale: Sale) -> None:
        """Give a new sale's values and outcome their places for more than a number a seat."""
        sale.values.schedules = new_schedules(len(sale.bidders), self._steps)

    def furnish_spare(self, sale: Sale) -> None:
        """Make a furnished sale fit for compiled code to use again and again."""

    def empty(self, sale: Sale) -> None:
        """In compiled code, ready those places for the next round."""
        for seat in range(len(sale.bidders)):
            sale.values.schedules[seat].steps = 0

    def values(self, sale: Sale, seat: int) -> Any:
        """Return a copy of what a seat knows besides its value."""

    def no_bid(self) -> Any:
        """Return the bid that a process makes by sending `NO_BID`."""
        return NO_BID

    def ask(self, bidder: "Bidder", item: Item, value: float, values: Any) -> Any:
        """Return a bidder's bid."""
        raise NotImplementedError

    def price(self, bid: Any) -> float:
        """Return the one number that stands for a bid."""
        return float(bid)

    def check(self, sale: Sale, seat: int, bid: Any) -> float:
        """Refuse a bid that is not feasible, and return its `price`."""
        raise NotImplementedError

    def keep(self, sale: Sale, seat: int, bid: Any) -> None:
        """Put a bid in the book."""

    def clear(self, mechanism: Any, sale: Sale) -> bool:
        """Give the mechanism the bids that counted. Return whether the round is over."""
        if mechanism.clear(sale.item, _as_array(sale.answers.heard), sale.outcome) is not None:
            self.rules.violate(MECHANISM_RETURNED, 0, 0.0, 0.0)
        return True

    def check_outcome(self, sale: Sale) -> None:
        """Refuse an outcome that is not feasible."""
        self.rules.check_outcome(sale)

    def net(self, sale: Sale, payments: float) -> float:
        """Return the revenue, given the sum of the payments."""
        return payments

    def check_rival(self, sale: Sale) -> None:
        """Refuse a sale to a bid under the hidden rival's."""

    def tell(self, sale: Sale, seat: int, result: Result) -> None:
        """Add to what a seat is told of the outcome."""

    def logged(self, sale: Sale) -> Any:
        """Return what the log shows as each seat's bid."""
        return sale.answers.sent

    def heard(self, sale: Sale, seat: int) -> float:
        """Return the same for one seat, or `NO_BID` if its bid did not count."""
        return sale.answers.heard[seat]

    def record(self, sale: Sale, tables: Any) -> None:
        """Add the round to the format's own tables, each of which is an attribute of `tables`."""


def _same_array(heard: Floats) -> Floats:
    return heard


@compiled_as(_same_array)
def _as_array(heard: list[float]) -> Floats:
    return np.array(heard, float)


def _as_it_is(bid: float) -> float:
    return bid


@compiled_as(_as_it_is)
def single(bid: Any) -> Any:
    """Return the number in an array of one, such as a fitted model predicts."""
    return bid.item() if type(bid) is np.ndarray and bid.size == 1 else bid


class Prices(Format):
    """A bid is a price for one unit."""

    def ask(self, bidder: "Bidder", item: Item, value: float, values: None) -> float:
        return single(bidder.bid(item, value))

    def check(self, sale: Sale, seat: int, bid: float) -> float:
        if bid is None or not bid < inf:
            rule = BAD_BID if sale.value[seat] < inf else BAD_WORTH
            self.rules.violate(rule, sale.bidders[seat], nan if bid is None else 0.0 + bid, 0.0)
        return bid

    def check_rival(self, sale: Sale) -> None:
        bids, rival = sale.answers.heard, sale.values.rival
        for seat in range(len(sale.bidders)):
            if sale.allocation[seat] > 0.0 and not meets(bids[seat], rival):
                self.rules.violate(UNDER_RIVAL, sale.bidders[seat], bids[seat], rival)


def _refill(spare: Schedule, schedule: Schedule) -> Schedule:
    step = 0
    # A `for` would be vectorised, which costs more than a few steps do.
    while step < schedule.steps:
        at = unsigned(step)
        spare.prices[at], spare.quantities[at] = schedule.prices[at], schedule.quantities[at]
        step += 1
    # What is left is another seat's.
    while step < spare.steps:
        spare.prices[unsigned(step)] = spare.quantities[unsigned(step)] = 0.0
        step += 1
    spare.steps = schedule.steps
    return spare


@compiled_as(_refill)
def _copy(spare: Schedule, schedule: Schedule) -> Schedule:
    """Return a copy of a schedule. Compiled code makes it in `spare`."""
    return Schedule(schedule.prices.copy(), schedule.quantities.copy(), schedule.steps)


class Scheduled(Format):
    """A bidder answers from its marginal values."""

    scheduled = True

    def __init__(self, facts: Facts, rules: Rules, mechanism: Any) -> None:
        super().__init__(facts, rules, mechanism)
        self._single = Constant(facts.steps == 0)
        self._empty, self._values, self._bid = new_schedules(3, facts.steps)

    def values(self, sale: Sale, seat: int) -> Schedule:
        values = _copy(self._values, sale.values.schedules[seat])
        if self._single:
            values.add(sale.value[seat], 1.0)
        return values

    def check_quantity(self, bidder: int, quantity: float) -> None:
        if not 0.0 <= quantity < inf:
            self.rules.violate(BAD_QUANTITY, bidder, quantity, 0.0)


class Steps(Scheduled):
    """A bid is a schedule. The number that stands for it is its highest price."""

    bid_type = Schedule
    tables = {"steps": {"round": np.int64, "bidder": np.int32, "price": float, "quantity": float}}

    def __init__(self, facts: Facts, rules: Rules, mechanism: Any) -> None:
        super().__init__(facts, rules, mechanism)
        self.rows_a_round = facts.seats * (facts.steps or 1)
        self._heard = new_schedules(facts.seats, facts.steps)

    def new_book(self, seats: int) -> list[Schedule]:
        return new_schedules(seats, self._steps)

    def ask(self, bidder: "Bidder", item: Item, value: float, values: Schedule) -> Schedule:
        bid = _copy(self._bid, self._empty)
        bidder.bid_steps(item, values, bid)
        return bid

    def no_bid(self) -> Schedule:
        return _copy(self._bid, self._empty)

    def price(self, bid: Schedule) -> float:
        highest = NO_BID
        for step in range(bid.steps):
            if bid.quantities[step] > 0.0 and bid.prices[step] > highest:
                highest = float(bid.prices[step])
        return highest

    def check(self, sale: Sale, seat: int, bid: Schedule) -> float:
        for step in range(bid.steps):
            if not bid.prices[step] < inf:
                self.rules.violate(BAD_BID, sale.bidders[seat], bid.prices[step], 0.0)
            self.check_quantity(sale.bidders[seat], bid.quantities[step])
        return self.price(bid)

    def keep(self, sale: Sale, seat: int, bid: Schedule) -> None:
        kept = sale.book[seat]
        kept.steps = 0
        for step in range(bid.steps):
            if bid.prices[step] > NO_BID and bid.quantities[step] != 0.0:
                kept.add(bid.prices[step], bid.quantities[step])

    def _refill_heard(self, sale: Sale) -> list[Schedule]:
        for seat in range(len(sale.bidders)):
            _refill(self._heard[seat], sale.book[seat] if sale.answers.heard[seat] > NO_BID else self._empty)
        return self._heard

    @compiled_as(_refill_heard)
    def _copy_heard(self, sale: Sale) -> list[Schedule]:
        pairs = zip(sale.book, sale.answers.heard, strict=True)
        return [_copy(bid, bid if price > NO_BID else self._empty) for bid, price in pairs]

    def clear(self, mechanism: Any, sale: Sale) -> bool:
        mechanism.clear_steps(sale.item, self._copy_heard(sale), sale.outcome)
        return True

    def record(self, sale: Sale, tables: Any) -> None:
        rows = tables.steps
        for seat in range(len(sale.bidders)):
            bid = sale.book[seat]
            for step in range(bid.steps if sale.answers.sent[seat] > NO_BID else 0):
                row = rows.filled
                rows.round[row], rows.bidder[row] = sale.round, sale.bidders[seat]
                rows.price[row], rows.quantity[row] = bid.prices[step], bid.quantities[step]
                rows.filled = row + 1


STATUSES = "on time", "abstained", "late", "lost", "not called", "refused"


def bid_status(answers: Answers, seat: int, bid: float) -> int:
    """Return the place in `STATUSES` of what became of a seat's bid."""
    if bid == NO_BID:
        return 1 if answers.called[seat] < inf else 4
    if answers.heard[seat] > NO_BID:
        return 0
    if answers.received[seat] < inf:
        return 2 if answers.received[seat] > answers.closed else 5
    return 3 if answers.called[seat] < inf else 4
