"""A bidder who is given a budget and a target, and finds its own multiplier."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from gavelsim.agents.adaptive.purse import Period, Spender, check_period
from gavelsim.agents.flags import check_flag
from gavelsim.markets import AdFacts
from gavelsim.markets.units import SlotFacts
from gavelsim.simulator import NO_BID, Facts, InputError, Item, Result, check_number

from .control import Control, DualDescent
from .correction import Correction
from .forecast import Forecast, Outlook, check_forecast, finely
from .limits import Limits
from .shading import Shading, pays_bid

_PLANS, _FEWEST_PLANS = 250.0, 48.0
"""How many times a period the multiplier moves, after a start at which it moves more often."""

_HEADROOM = 8.0
"""A tied-up purse makes a bid of the usual size only if this many more would still fit."""


@dataclass
class Autobidder(Spender):
    """Bid a multiple of the value, as high as a budget and a target allow.

    Each limit has a shadow price, which moves by dual descent, and the stricter one sets the multiplier.

    Args:
        budget: What may be spent in a period. No bid can overspend it. None is kept as infinity.
        period: How long a budget lasts, and over what a target is met: a number of rounds, or a time on the
            clock such as "day", "6 hours" or a timedelta. By default a day if the market has days, and
            otherwise the run.
        target_roas: The least value for each unit spent. None is kept as 0.
        target_cpa: The most to spend for each conversion, in a market that says what one is worth. None is
            kept as infinity. Of two targets, the stricter holds.
        objective: "value", or "utility" for value less spending. With no budget and no target, it is utility.
        forecast: The traffic expected in each equal part of a period, on any scale. By default the market's
            forecast, or else flat. The bidder's own traffic revises it after each period or day.
        shading: Whether to learn to shade bids where winners pay them.
        correcting: Whether to correct predicted values when the realised worth shows that they are off.

    Attributes:
        multiplier: The bid ÷ the value, before shading.
        spent: The payments so far in this period.
    """

    budget: Any = None
    period: Period | None = None
    target_roas: Any = None
    _: KW_ONLY
    target_cpa: Any = None
    objective: str = "value"
    forecast: Any = None
    shading: bool = True
    correcting: bool = True

    adjustable: ClassVar[tuple[str, ...]] = ("budget", "target_roas", "target_cpa")

    def __post_init__(self) -> None:
        self.budget = _optional("budget", self.budget, math.inf)
        self.target_roas = _optional("target_roas", self.target_roas, 0.0)
        self.target_cpa = _optional("target_cpa", self.target_cpa, math.inf)
        if self.target_cpa == 0:
            raise InputError("target_cpa is 0: it must be above 0, or None for no target")
        if self.period is not None:
            self.period = check_period(self.period)
        if self.objective not in ("value", "utility"):
            raise InputError(f'objective is {self.objective!r}: it must be "value" or "utility"')
        if self.forecast is not None:
            self.forecast = check_forecast(self.forecast)
        self.shading = check_flag("shading", self.shading)
        self.correcting = check_flag("correcting", self.correcting)

    def adjust(self) -> None:
        self.__post_init__()
        self._check_cpa()
        self._set_multiplier()

    def control(self) -> Control:
        """Return the rule that moves the multiplier for one limit."""
        return DualDescent()

    def start(self, facts: Facts, index: int) -> None:
        if facts.steps or facts.kind == "packages":
            raise InputError(
                f"{type(self).__name__} bids one number a round: for several units or packages, use Pacing"
            )
        self.open_purse(facts, f"{facts.day!r} seconds" if facts.day and self.period is None else self.period)
        self._span = self._length if self._length < math.inf else float(max(facts.horizon, 1))
        ads = facts if isinstance(facts, AdFacts) else None
        self._conversion_value = ads.conversion_value if ads else math.nan
        self._check_cpa()
        if self.forecast is None and ads and self._by_clock:
            forecast = Forecast(finely(ads.forecast), facts.day)
        else:
            parts = self.forecast or (1.0,)
            forecast = Forecast(finely(parts) if self._by_clock else parts, self._span)
        self._outlook = Outlook(forecast, self._span)
        self._correction = Correction(self._conversion_value, ads and ads.conversion_delay, facts.day / 96)
        self._shading = Shading(facts.sellers, facts.clicks if isinstance(facts, SlotFacts) else (1.0,))
        self._limits = Limits(self.control(), self.control(), 1.0 / (self._target() or 1.0))
        self._wants_utility = self.objective == "utility"
        self._pays_bids, self._has_heard = False, facts.prompt
        self._interval = self._countdown = 1
        self._planned_at, self._due, self._exit = -math.inf, 0.0, math.inf
        self._gained = self._lag = self._latest = self._usual_value = 0.0
        self._set_multiplier()

    def foresee_exit(self, round: int) -> None:
        """Plan to have spent the budget before this round, if the period is counted in rounds."""
        if not self._by_clock:
            self._exit = min(self._exit, float(round))

    def statement(self) -> dict[str, float]:
        return super().statement() | {
            "multiplier": self.multiplier,
            "target_roas": self.target_roas or math.nan,
            "target_cpa": self.target_cpa if self.target_cpa < math.inf else math.nan,
            "correction": self._correction.factor,
        }

    def bid(self, item: Item, value: float) -> float:
        if value <= 0.0:  # To lose such a request is no sign that the multiplier is too low.
            return NO_BID
        self._countdown -= 1
        bid = self.multiplier * value
        if self._countdown > 0 and bid * item.quality < self._plain_below and self.moment(item) < self._due:
            return bid
        if self._countdown <= 0 or self.moment(item) >= self._due:
            self._plan(item, value)
        if not self._waits:
            self._offer(item, value)
        bid = self.multiplier * value
        return self._afford(item, self._shading.shade(item, value, bid) if self._pays_bids else bid)

    def observe(self, item: Item, result: Result) -> None:
        if self._waits:
            self._hear(item, result)
        if result.allocation != 0.0 or result.payment != 0.0 or result.worth != 0.0:
            self._count(item, result)

    def requests_between_plans(self) -> float:
        """Return for how many requests a multiplier stands, unless results take longer to come."""
        return min(self._outlook.seen / 16.0, max(self._outlook.in_a_period / _PLANS, 4.0))

    def _afford(self, item: Item, bid: float) -> float:
        self._latest, most_won = max(self._latest, self.moment(item)), self._top_slot * item.quality
        if self.budget == math.inf:
            return bid
        available, stake, usual = self.available(item), bid * most_won, self.multiplier * self._usual_value
        # While open bids tie up the purse, what comes free goes to whole bids, and to high ones first.
        if available < self._staked and (available - stake) * stake < _HEADROOM * usual * usual:
            self._limits.starved += 1.0
            return NO_BID
        if available <= 0.0:
            return NO_BID
        if stake > available:
            bid = available / most_won
        self.stake(item, bid * most_won)
        return bid

    def _hear(self, item: Item, result: Result) -> None:
        self.settle(item, result)
        lag = max(self._latest - self.moment(item), 0.0)
        self._lag += (lag - self._lag) * (0.01 if self._has_heard else 1.0)
        self._has_heard = True
        if self.moment(item) >= self._begins and result.value > 0.0:
            self._limits.results += 1.0
            self._offer(item, result.value)

    def _offer(self, item: Item, value: float) -> None:
        if self._pays_bids:
            self._limits.offered += value * item.quality * self._top_slot

    def _count(self, item: Item, result: Result) -> None:
        gained = result.value * result.allocation
        self._correction.add(gained, result.worth)
        if not self._waits:
            self.spent += result.payment
        won = result.allocation / (self._top_slot * item.quality) if item.quality > 0.0 else 0.0
        if self.moment(item) >= self._begins:
            self._gained += gained
            self._limits.add(result, gained, won)
            if self._pays_bids:
                self._limits.taken += gained
        if won > 0.0 and (self.shading or self.multiplier > 1.0):
            self._pays_bids = self._pays_bids or (result.feedback > 0.0 and pays_bid(result))
            if self._pays_bids and self.shading:
                self._shading.learn(item, result, won)
        self._set_plain_below()

    def _plan(self, item: Item, value: float) -> None:
        moment, outlook = self.moment(item), self._outlook
        if moment <= self._planned_at:
            return
        if self._planned_at > -math.inf:
            ends = min(self._ends if self._ends < math.inf else self._span, self._exit)
            outlook.note(float(self._interval - self._countdown), self._planned_at, moment, ends)
            self._learn(item, value * item.quality * self._top_slot)
        if moment >= self._ends:
            self._limits.renew()
            self._gained = 0.0
        self.move_to(moment)
        self._set_multiplier()
        awaited = outlook.in_a_period * self._lag / self._span
        self._interval = self._countdown = int(min(max(self.requests_between_plans(), awaited, 1.0), 1e15))
        # The clock calls a plan too, in case far fewer requests come than were forecast.
        wait = max(self._span / _FEWEST_PLANS, 2.0 * self._lag)
        self._planned_at, self._due = moment, min(moment + wait, self._ends)

    def _learn(self, item: Item, value: float) -> None:
        outlook, limits = self._outlook, self._limits
        self._usual_value += (value - self._usual_value) * max(1.0 - outlook.fading, 0.02)
        if self.correcting:
            self._correction.revise(item.time, outlook.fading)
        if not self._waits:
            limits.results = outlook.requests
        if limits.results > 0.0:
            limits.review(outlook, self.multiplier * self._usual_value)
            if self.budget < math.inf:
                limits.follow_budget(outlook, self.budget, max(self.budget - self.spent, 0.0), self._staked)
            if self._target() > 0.0:
                limits.follow_target(
                    outlook, self._target() / self._correction.factor, self._gained, self.spent
                )
        outlook.record(self.moment(item), limits.wanted, limits.wins, math.log(self.multiplier))
        limits.clear()

    def _set_multiplier(self) -> None:
        factor, target, has_budget = self._correction.factor, self._target(), self.budget < math.inf
        most = factor if self._wants_utility or not (has_budget or target > 0.0) else math.inf
        self.multiplier = self._limits.multiplier(most, has_budget, target / factor)
        self._set_plain_below()

    def _set_plain_below(self) -> None:
        """Lower bids need neither shading nor a look at the purse."""
        is_plain = not (self._waits or self._pays_bids)
        self._plain_below = (self.budget - self.spent) / self._top_slot if is_plain else -math.inf

    def _target(self) -> float:
        if self.target_cpa == math.inf:
            return self.target_roas
        return max(self.target_roas, self._conversion_value / self.target_cpa)

    def _check_cpa(self) -> None:
        if self.target_cpa < math.inf and math.isnan(self._conversion_value):
            raise InputError(
                "target_cpa needs a market that says what a conversion is worth, such as AdMarket: "
                "here, give target_roas = the value of a conversion ÷ the target CPA"
            )


def _optional(name: str, given: Any, none: float) -> float:
    is_none = given is None or (isinstance(given, float) and given == none)
    return none if is_none else check_number(name, given, low=0)
