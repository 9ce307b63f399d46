"""A bidder who is given a budget and a target, and finds its own multiplier."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from gavelsim.agents.adaptive.purse import Period, Spender, check_period
from gavelsim.agents.flags import check_flag
from gavelsim.simulator import NO_BID, Facts, InputError, Item, Result, check_number

from .control import Control, DualDescent, Tally
from .correction import Correction
from .forecast import PARTS, Forecast, check_forecast
from .shading import Shading


@dataclass
class Autobidder(Spender):
    """Bid a multiple of the value, as high as a budget and a target allow.

    Each limit has a shadow price, which moves by dual descent, and the stricter one sets the multiplier.

    Args:
        budget: What may be spent in a period. It is never overspent. None is kept as infinity.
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

    PLANS, SLACK, EARLY = 1000.0, 0.25, 2.0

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
        if facts.steps:
            raise InputError(f"{type(self).__name__} bids one number a round: for several units, use Pacing")
        day = getattr(facts, "day", 0.0)
        self.open_purse(facts, f"{day!r} seconds" if day and self.period is None else self.period)
        self._span = self._length if self._length < math.inf else float(getattr(facts, "horizon", 0) or 1e5)
        self._conversion_value = float(getattr(facts, "conversion_value", math.nan))
        self._check_cpa()
        if self.forecast is None and day and self._by_clock:
            self._forecast = Forecast(getattr(facts, "forecast", None) or (1.0,) * PARTS, day)
        else:
            self._forecast = Forecast(self.forecast or (1.0,) * (PARTS if self._by_clock else 1), self._span)
        delay = getattr(facts, "conversion_delay", None)
        self._correction = Correction(self._conversion_value, delay, day / 96)
        self._shading, self._shades = Shading(facts, getattr(facts, "clicks", (1.0,))), False
        self._by_budget, self._by_target, self._tally = self.control(), self.control(), Tally()
        self._wants_utility, self._overpays = self.objective == "utility", False
        self._interval = self._countdown = 1
        self._planned_at = self._shaded_at = math.nan
        self._requests = self._traffic = self._seen = self._gained = self._lag = self._latest = 0.0
        self._recent_paid = self._recent_wins = self._recent_squares = self._recent_requests = 0.0
        self._usual_value = self._skipped = 0.0
        self._has_heard = facts.prompt
        target = self._target()
        self._by_budget.level = self._by_target.level = -math.log(target) if target else 0.0
        self._set_multiplier()

    def statement(self) -> dict[str, float]:
        return super().statement() | {
            "multiplier": self.multiplier,
            "target_roas": self.target_roas or math.nan,
            "target_cpa": self.target_cpa if self.target_cpa < math.inf else math.nan,
            "correction": self._correction.factor,
        }

    def bid(self, item: Item, value: float) -> float:
        self._countdown -= 1
        if self._countdown <= 0 or self.moment(item) >= self._ends:
            self._plan(item, value)
        bid, most_won = self.multiplier * value, self._top_slot * item.quality
        if self._shades:
            bid = self._shading.shade(item, value, bid)
        if self._waits or bid * most_won >= self.budget - self.spent:
            return self._afford(item, bid, most_won)
        return bid

    def observe(self, item: Item, result: Result) -> None:
        if self._waits:
            self._hear(item, result)
        if result.allocation != 0.0 or result.payment != 0.0 or result.worth != 0.0:
            self._count(item, result)

    def _afford(self, item: Item, bid: float, most_won: float) -> float:
        self._latest = max(self._latest, self.moment(item))
        if self.budget == math.inf:
            return bid
        available = self.available(item)
        if available <= 0.0:
            self._skipped += 1.0
            return NO_BID
        if bid * most_won > available:
            # Bids cut to the scraps between other stakes would lose, and tie the scraps up.
            if available < self._staked:
                self._skipped += 1.0
                return NO_BID
            bid = available / most_won
        self.stake(item, bid * most_won)
        return bid

    def _hear(self, item: Item, result: Result) -> None:
        self.settle(item, result)
        lag = max(self._latest - self.moment(item), 0.0)
        self._lag += (lag - self._lag) * (0.01 if self._has_heard else 1.0)
        self._has_heard = True

    def _count(self, item: Item, result: Result) -> None:
        tally, gained = self._tally, result.value * result.allocation
        if not self._waits:
            self.spent += result.payment
        tally.paid += result.payment
        tally.gained += gained
        tally.squares += result.payment * result.payment
        if self.moment(item) >= self._begins:
            self._gained += gained
        self._correction.add(gained, result.worth)
        if result.payment > 1.000001 * max(result.bid, 0.0) * result.allocation:
            self._overpays = True
        if result.allocation > 0.0 and item.quality > 0.0:
            tally.wins += result.allocation / (self._top_slot * item.quality)
            if self.shading and not self._shades:
                self._shades = result.feedback > 0.0 and self._shading.pays_bid(result)
            if self._shades:
                self._shading.learn(item, result)

    def _plan(self, item: Item, value: float) -> None:
        moment, requests = self.moment(item), float(self._interval - self._countdown)
        if moment > self._planned_at:
            self._learn(item, value, requests)
        elif not math.isnan(self._planned_at):
            return
        if moment >= self._ends:
            self.renew(moment)
            self._gained = 0.0
        self._planned_at = moment
        self._interval = self._countdown = max(int(self._requests_to_next_plan()), 1)
        self._tally.clear()
        self._skipped = 0.0

    def _in_a_period(self) -> float:
        return self._requests / self._traffic * self._span / self._forecast.cycle if self._traffic else 0.0

    def _requests_to_next_plan(self) -> float:
        in_a_period = self._in_a_period()
        usual = min(self._seen / 16.0, max(in_a_period / self.PLANS, 4.0))
        return max(usual, in_a_period * self._lag / self._span)

    def _learn(self, item: Item, value: float, requests: float) -> None:
        moment, forecast, tally = self.moment(item), self._forecast, self._tally
        traffic = forecast.between(self._planned_at, moment)
        self._seen += requests
        share = requests / max(self._in_a_period(), requests)
        fading = math.exp(-max(share, 2.0 * requests / (self._seen + 32.0)))
        self._requests = fading * self._requests + requests
        self._traffic = fading * self._traffic + max(traffic, 1e-300)
        self._usual_value += (abs(value) * item.quality - self._usual_value) * max(1.0 - fading, 0.02)
        ends = self._ends if self._ends < math.inf else self._span
        to_come = self._requests / self._traffic * max(forecast.between(moment, ends), 0.0)
        forecast.count(requests, self._planned_at, moment)
        if self.correcting:
            self._correction.revise(item.time, fading)
        if self._shades and not self._seen < self._shaded_at:
            self._shading.revise(math.exp(-share))
            self._shaded_at = self._seen + min(self._seen / 16.0, 128.0)
        if not self._has_heard:
            return
        self._recent_paid = fading * self._recent_paid + tally.paid
        self._recent_squares = fading * self._recent_squares + tally.squares
        self._recent_wins = 0.9 * self._recent_wins + tally.wins
        self._recent_requests = 0.9 * self._recent_requests + requests - self._skipped
        part = requests / (requests + to_come)
        usual_bid = self.multiplier * self._usual_value * self._top_slot
        usual_payment = self._recent_squares / self._recent_paid if self._recent_paid > 0.0 else usual_bid
        if self.budget < math.inf:
            left = max(self.budget - self.spent, 0.0)
            spare = min(self.EARLY * usual_payment + 2.0 * self._staked, 2.0 * left)
            allowed = min((left + tally.paid + spare) * part, 4.0 * self.budget * share)
            most_wins = 0.5 if self._skipped else 0.99
            if self._recent_wins >= most_wins * self._recent_requests or usual_bid > self.budget:
                allowed = min(allowed, tally.paid)
            noise = max(tally.squares, allowed * usual_payment)
            self._by_budget.move(allowed, tally.paid, noise, fading)
        target = self._target() / self._correction.factor
        if target > 0.0:
            earned = tally.gained / target
            balance = self._gained / target - self.spent - (earned - tally.paid)
            most = 0.25 * self._recent_paid * requests / self._requests
            allowed = earned + min(max(balance * part, -most), most)
            if self._recent_wins >= 0.99 * self._recent_requests:
                allowed = min(allowed, tally.paid)
            self._by_target.move(allowed, tally.paid, tally.squares, fading)
        self._set_multiplier()

    def _set_multiplier(self) -> None:
        factor, target = self._correction.factor, self._target()
        level = math.inf
        if self._wants_utility or (self.budget == math.inf and target == 0.0):
            level = math.log(factor)
        if self.budget < math.inf:
            level = min(level, self._by_budget.level)
        if target > 0.0:
            if not self._overpays:
                self._by_target.level = max(self._by_target.level, math.log(factor / target))
            level = min(level, self._by_target.level)
        self._by_budget.level = min(self._by_budget.level, level + self.SLACK)
        self._by_target.level = min(self._by_target.level, level + self.SLACK)
        self.multiplier = math.exp(level)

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
