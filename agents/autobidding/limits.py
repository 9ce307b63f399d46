"""What a budget and a target each allow a bidder to spend, and the multiplier that follows."""

import math

from gavelsim.simulator import Result

from .control import Control
from .forecast import Outlook

_SLACK = 0.25
"""The log multiplier of a limit that does not bind waits this far above the other, ready to take over."""

_LAST_WINS = 3.0
"""A purse with less than this many usual payments holds bids back."""

_ALL, _EASE = 0.99, 0.1
"""A bidder who wins this share bids no higher. If it pays its bids, their log falls this far a plan."""

_FASTEST = 4.0
"""A budget is spent at most this many times as fast as usual. A target's debt is repaid as much slower."""

_KEPT = 0.9
"""What each plan leaves of the earlier evidence on how much is won."""

_FARTHEST = 100.0
"""The log of a multiplier stays this near to 0, so that no bid overflows."""


class Limits:
    """Keeps a multiplier for the budget and one for the target. The lower of the two is bid.

    Attributes:
        results: How many results of this period have come since the last plan.
        starved: How many requests have been passed up since then, because open bids tied up the purse.
        wins: The slots won since then, each as its share of the best one.
        wanted: What has been paid since then. While the purse holds bids back, it is what was planned.
        offered: The value that it could have won lately, counted only once it is known to pay its bids.
        taken: How much of that it won.
    """

    def __init__(self, by_budget: Control, by_target: Control, multiplier: float) -> None:
        self._by_budget, self._by_target = by_budget, by_target
        by_budget.level = by_target.level = math.log(multiplier)
        self._levels = self._free_share = self._dry_share = 0.0
        self.offered = self.taken = 0.0
        self._overpays = False
        self._recent_paid = self._recent_squares = self._recent_results = 0.0
        self._recent_wins = self._recent_bids = self._usual_bid = 0.0
        self.clear()

    def clear(self) -> None:
        """Begin an interval."""
        self.results = self.starved = self.wanted = self.wins = 0.0
        self._paid = self._squares = self._gained = 0.0

    def renew(self) -> None:
        """Begin a period."""
        by_budget = self._by_budget
        if self._dry_share > 0.5:
            # An empty purse teaches nothing, so a budget that went early would take many periods to mend.
            by_budget.level += math.log(2.0 * max(1.0 - self._dry_share, 0.01))
        elif self._free_share > 0.0:
            # The bids that empty a purse do not suit a full one.
            by_budget.level += 0.5 * (self._levels / self._free_share - by_budget.level)
        self._levels = self._free_share = self._dry_share = 0.0

    def add(self, result: Result, gained: float, won: float) -> None:
        """Note a result, the predicted value that it gained, and the share of the best slot that it won."""
        self._paid += result.payment
        self._squares += result.payment * result.payment
        self._gained += gained
        self.wins += won
        if result.payment > 1.000001 * max(result.bid, 0.0) * result.allocation:
            self._overpays = True

    def review(self, outlook: Outlook, usual_bid: float) -> None:
        """End an interval."""
        self._usual_bid = usual_bid
        self._recent_paid = outlook.fading * self._recent_paid + self._paid
        self._recent_squares = outlook.fading * self._recent_squares + self._squares
        self._recent_results = outlook.fading * self._recent_results + self.results
        self._recent_wins = _KEPT * self._recent_wins + self.wins
        self._recent_bids = _KEPT * self._recent_bids + max(self.results - self.starved, 0.0)
        self.offered, self.taken = _KEPT * self.offered, _KEPT * self.taken

    def follow_budget(self, outlook: Outlook, budget: float, left: float, staked: float) -> None:
        """Spread what is left over the traffic still to come."""
        payment = self._recent_squares / self._recent_paid if self._recent_paid > 0.0 else self._usual_bid
        # The last of a budget goes slowly, since bids are cut to it. So aim to finish a little early.
        spare = min(_LAST_WINS * payment + 2.0 * staked, 2.0 * left)
        most = _FASTEST * max(budget * outlook.share, self._usual_spending())
        allowed = min((left + self._paid + spare) * outlook.part, most)
        allowed *= self.results / outlook.requests
        is_cramped = self.starved > 0.0 or left < _LAST_WINS * payment
        self.wanted = budget * outlook.share if is_cramped else self._paid
        if left < 0.05 * budget:
            self._dry_share += outlook.share
        if not is_cramped:
            self._levels += outlook.share * self._by_budget.level
            self._free_share += outlook.share
        # The last requests to be won are the least valuable, and would make every other one dearer.
        if self.taken >= _ALL * self.offered > 0.0 and self._by_budget.level > 0.0:
            allowed = min(allowed, self._paid)
            self._by_budget.level = max(self._by_budget.level - _EASE, 0.0)
        # Higher bids would buy nothing more, or would only tie up more money.
        if self._wins_at_least(0.5 if self.starved > 0.0 else _ALL) or self._usual_bid > budget:
            allowed = min(allowed, self._paid)
        self._by_budget.move(allowed, self._paid, max(self._squares, allowed * payment), outlook.fading)

    def follow_target(self, outlook: Outlook, target: float, gained: float, spent: float) -> None:
        """Spend what the value gained allows, and spread the period's surplus or debt over the rest of it."""
        earned = self._gained / target
        balance = gained / target - spent - (earned - self._paid)
        most = self._usual_spending() / _FASTEST
        allowed = earned + min(max(balance * outlook.part, -most), most)
        if self._wins_at_least(_ALL):
            allowed = min(allowed, self._paid)
        self._by_target.move(allowed, self._paid, self._squares, outlook.fading)

    def multiplier(self, most: float, has_budget: bool, target: float) -> float:
        """Return the multiplier to bid, which is no more than `most`."""
        by_budget, by_target, level = self._by_budget, self._by_target, math.log(most)
        if has_budget:
            level = min(level, by_budget.level)
        if target > 0.0:
            if not self._overpays:  # Then bids of value ÷ target cannot miss it.
                by_target.level = max(by_target.level, -math.log(target))
            level = min(level, by_target.level)
        level = min(max(level, -_FARTHEST), _FARTHEST)
        by_budget.level = min(max(by_budget.level, level), level + _SLACK)
        by_target.level = min(max(by_target.level, level), level + _SLACK)
        return math.exp(level)

    def _usual_spending(self) -> float:
        return self._recent_paid * self.results / self._recent_results

    def _wins_at_least(self, share: float) -> bool:
        return self._recent_wins >= share * self._recent_bids > 0.0
