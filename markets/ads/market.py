"""The market: each round is a request, whose slots advertisers bid for."""

import copy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from gavelsim.simulator import (
    Block,
    Constant,
    Facts,
    Floats,
    InputError,
    Item,
    Market,
    Outcome,
    Trade,
    Update,
    Values,
    check_count,
    check_number,
)
from gavelsim.simulator.model.markers import unsigned

from ..participants import MOST_PARTICIPANTS
from .advertisers import read_advertisers
from .chances import Chances
from .delivery import Delivery
from .drawn import HOURS, DrawnTraffic
from .facts import AdFacts
from .quantiles import quantiles
from .traffic import DAY, Requests, Traffic

_REQUESTS_A_STATEMENT, _REQUESTS_A_ROW = 400, 8
_FIRST_FIT, _MOST_BETWEEN_FITS = 1_000, 50_000


@dataclass
class AdMarket(Market):
    """Requests for advertising slots, on a clock that counts seconds from midnight.

    An advertiser's value is what it predicts: its value for a conversion times its chance of one. What it
    gains is the conversions that then happen. `item.state` is the request's kind.

    Args:
        advertisers: A table that `read_advertisers` takes.
        traffic: `DrawnTraffic(…)`, or `read_traffic(table)`.
        slots: The chance that each slot is seen, best first.
        per: What a value and a bid are for: an "impression" that is surely seen, or a "click". For clicks,
            each advertiser's predicted click chance is its quality, and it gets and pays for those clicks.
        error: The standard deviation of the logarithm of a predicted chance over the true one.
        learned: Whether each advertiser's chances are predicted from the features, by a model of its own
            clicks and conversions so far.
        conversion_delay: The seconds until a conversion happens: a number, or a SciPy distribution.
        expected: Whether an advertiser gains its expected conversions at once, which takes out that noise.
        lift: A factor on every chance of a conversion, as from a treatment. A learner is not told of it.
        delay: The seconds that learning takes.
    """

    advertisers: Any
    traffic: Traffic = field(default_factory=DrawnTraffic)
    slots: Any = (1.0,)
    _: KW_ONLY
    per: str = "impression"
    error: float = 0.0
    learned: bool = False
    conversion_delay: Any = None
    expected: bool = False
    lift: float = 1.0
    delay: float = 0.0

    adjustable = ("lift",)
    transient = ("_kinds", "_times", "_features", "_starts", "_bidders", "_prices")

    def __post_init__(self) -> None:
        self._read()

    def _read(self) -> Requests:
        self.advertisers = read_advertisers(self.advertisers)
        if not isinstance(self.traffic, Traffic):
            raise InputError(
                f"traffic is a {type(self.traffic).__name__}: give DrawnTraffic(…) or read_traffic(table)"
            )
        if np.ndim(self.slots) != 1 or not len(self.slots):
            raise InputError(
                f"slots is {self.slots!r}: it must list each slot's exposure, as in [1, 0.8, 0.6]"
            )
        self.slots = tuple(check_number(f"slots[{at}]", each, 0, 1) for at, each in enumerate(self.slots))
        if self.slots[-1] == 0 or self.slots != tuple(sorted(self.slots, reverse=True)):
            raise InputError(
                f"slots is {list(self.slots)}: list the best first, and only those that are seen"
            )
        if self.per not in ("impression", "click"):
            raise InputError(f'per is {self.per!r}: it must be "impression" or "click"')
        for name in ("learned", "expected"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} is {getattr(self, name)!r}: it must be True or False")
        self.error = check_number("error", self.error, 0, 3)
        if self.learned and self.error:
            raise InputError("a learned prediction has errors of its own: give error or learned, not both")
        if self.conversion_delay is not None:
            quantiles("conversion_delay", self.conversion_delay)
            if self.expected:
                raise InputError(
                    "expected conversions come at once: give expected or conversion_delay, not both"
                )
        self.adjust()
        self.traffic = self.traffic.for_advertisers(self.names())
        return self.traffic.requests(self.advertisers)

    def adjust(self) -> None:
        self.lift = check_number("lift", self.lift, low=0)

    def requests(self, days: float) -> int:
        """Return how many requests the first `days` bring; for drawn traffic, on average."""
        return self.traffic.count(check_number("days", days, low=0))

    def values(self, requests: int, seed: int, first: int = 0, predicted: bool = False) -> Floats:
        """Return what a full exposure is worth, by advertiser and request, as in a run with this seed.

        It is the expected value at the true chances, or the `predicted` one, and 0 where the advertiser does
        not target the request. The requests start with number `first`.
        """
        stop = check_count("first", first) + check_count("requests", requests)
        if stop > (self.traffic.rounds or stop):
            raise InputError(f"the traffic has only {self.traffic.rounds:,} requests, not {stop:,}")
        if predicted and self.learned:
            raise InputError("learned predictions depend on the run: read them from its table of bids")
        chances, time = self._new_chances(self._read()), 0.0
        values, block = (
            np.zeros((len(self.advertisers), stop - first)),
            Block.holding(0, check_count("seed", seed)),
        )
        while block.start < stop:
            times, kinds = self.traffic.draw(block, time)
            rounds = np.arange(max(first, block.start), min(stop, block.stop))
            chances.reseed(block.seed)
            rows, bidders, each = chances.of_many(kinds[rounds - block.start], rounds, self.lift, predicted)
            values[bidders, rounds[rows] - first] = each
            time, block = times[-1], Block.holding(block.stop, seed)
        values *= self.advertisers["value"].to_numpy()[:, None]
        return values

    def names(self) -> list[str]:
        return list(self.advertisers.advertiser)

    def start(self, bidders: int) -> AdFacts:
        requests, advertisers = self._read(), len(self.advertisers)
        self._features, self._starts, self._bidders = requests.features, requests.starts, requests.bidders
        self._priced = Constant(requests.prices is not None)
        self.tagged = (*type(self).tagged, "rival") if self._priced else type(self).tagged
        self._prices = np.zeros(0) if requests.prices is None else requests.prices
        seated = np.diff(requests.starts)
        if seated.max() > MOST_PARTICIPANTS:
            raise InputError(
                f"{seated.max():,} advertisers target one request: the most is {MOST_PARTICIPANTS:,}"
            )
        self._crowd, self._by_click = Constant(seated.min() < advertisers), Constant(self.per == "click")
        self._chances, self._worth = self._new_chances(requests), np.array(self.advertisers["value"], float)
        self._supply = sum(self.slots)
        self._first, self._first_time, self._next_time = -1, 0.0, 0.0
        if self.learned:
            self.next_update = _FIRST_FIT
        forecast = self.traffic.forecast()
        is_busy = forecast.sum() / HOURS >= max(_REQUESTS_A_STATEMENT, _REQUESTS_A_ROW * advertisers)
        facts = AdFacts(
            bidders=advertisers,
            kind="item" if self.slots == (1.0,) and not self._by_click else "slots",
            own_trade=Trade("clicks in ranked slots") if self._by_click else None,
            clicks=self.slots,
            qualities=bool(self._by_click),
            crowd=max(int(seated.max()), 1) if self._crowd else 0,
            features=requests.features.shape[1],
            feature_names=tuple(requests.feature_names),
            rounds=self.traffic.rounds,
            day=DAY,
            statements=DAY / HOURS if is_busy else DAY,
            names=tuple(self.names()),
            forecast=tuple(forecast.tolist()),
            conversion_delay=self.conversion_delay,
        )
        self.delivery = Delivery(facts, self._chances, self._worth, self.expected)
        return facts

    def facts_for(self, facts: Facts, bidder: int) -> Facts:
        own = copy.copy(facts)
        vars(own)["conversion_value"] = float(self._worth[bidder])
        return own

    def draw(self, block: Block) -> None:
        if block.start != self._first:
            self._first, self._first_time = block.start, self._next_time
        self._times, self._kinds = self.traffic.draw(block, self._first_time)
        self._next_time = float(self._times[-1])
        self._chances.reseed(block.seed)
        self.delivery.reseed(block.seed)

    def times(self, block: Block) -> Floats:
        return self._times

    def invite(self, item: Item) -> None:
        kind = self._kinds[item.row]
        first = self._starts[kind]
        item.seats = int(self._starts[kind + 1] - first)
        for seat in range(item.seats):
            item.bidders[seat] = self._bidders[unsigned(first + seat)]

    def announce(self, item: Item) -> None:
        item.state = kind = int(self._kinds[item.row])
        item.supply = self._supply
        for feature in range(len(item.features)):
            item.features[feature] = self._features[kind, feature]
        if self._by_click:
            first, round = self._starts[kind], item.own_round
            for seat in range(item.seats):
                bidder = item.bidders[seat]
                item.qualities[seat] = self._chances.predicted_click(
                    kind, first + seat, bidder, self._chances.draw(bidder, round), self.lift
                )

    def reveal(self, item: Item, values: Values) -> None:
        kind, round, lift = item.state, item.own_round, self.lift
        first, chances, own = self._starts[kind], self._chances, values.value
        # In a loop of their own, several seats' numbers are drawn side by side.
        for seat in range(item.seats):
            own[seat] = chances.draw(item.bidders[seat] if self._crowd else seat, round)
        for seat in range(item.seats):
            bidder = item.bidders[seat] if self._crowd else seat
            value = self._worth[unsigned(bidder)] * chances.predicted(
                kind, first + seat, bidder, own[seat], lift
            )
            if self._by_click:
                value = value / item.qualities[seat] if value > 0.0 else 0.0
            own[seat] = value
        if self._priced:
            values.rival = self._prices[kind]

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        if self._priced:
            item.tags.rival = values.rival
        self.delivery.settle(item, self._starts[item.state], self.lift, values, outcome)

    def statement(self) -> dict[str, Floats]:
        return self.delivery.statement()

    def learn(self) -> Update:
        self.next_update += min(self.next_update // 4, _MOST_BETWEEN_FITS)
        return Update(*self._chances.learner.fit(self.delivery.now))

    def install(self, policy: Floats) -> None:
        self._chances.learner.weights = policy

    def _new_chances(self, requests: Requests) -> Chances:
        bias = np.resize(self.advertisers.get("bias", 1.0), len(self.advertisers)).astype(float)
        return Chances(requests, self.traffic.spread, bias, self.error, self.learned)
