"""What a split adds in an ad market: clicks and conversions, credited to the arm that caused them."""

from dataclasses import dataclass

import numpy as np

from gavelsim.markets.ads.delivery import COUNTS
from gavelsim.simulator import Facts, Floats, Item, Outcome, Values

from .market import SplitMarket

AD_FIGURES = ("impressions", "clicks", "conversions", "value")


@dataclass(eq=False)
class SplitAdMarket(SplitMarket):
    """A split whose markets are all `AdMarket`s. An arm's counts are what its rounds add to its market's."""

    def start(self, bidders: int) -> Facts:
        facts = super().start(bidders)
        self._counts = np.zeros((len(self.members), facts.bidders, len(COUNTS)))
        self._caused = np.zeros((len(self.owners), facts.bidders, len(COUNTS)))
        self._before = np.zeros((facts.seats, len(COUNTS)))
        for market, counts in zip(self.members, self._counts, strict=True):
            market.delivery.counts = counts
            if self.design.by != "budget":
                # A conversion reaches its advertiser on time, whichever arm has the traffic by then.
                market.delivery.conversions = self.members[0].delivery.conversions
        return facts

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        arm = int(item.tags.arm)
        member, counted = self._owners[arm], item.tags.counted > 0.0
        for seat in range(item.seats if counted else 0):
            if outcome.allocation[seat] > 0.0:
                for at in range(self._before.shape[1]):
                    self._before[seat, at] = self._counts[member, item.bidders[seat], at]
        super().settle(item, values, outcome)
        for seat in range(item.seats if counted else 0):
            if outcome.allocation[seat] > 0.0:
                bidder = item.bidders[seat]
                for at in range(self._before.shape[1]):
                    self._caused[arm, bidder, at] += self._counts[member, bidder, at] - self._before[seat, at]

    def statement(self) -> dict[str, Floats]:
        figures = super().statement()
        for arm, at, caused in zip(self.design.arms, self.owners, self._caused, strict=True):
            market, counts = self.members[at], dict(zip(COUNTS, caused.T.copy(), strict=True))
            counts["value"] = counts["expected_conversions"] * market.delivery.worth
            figures |= {f"{arm}_{name}": counts[name] for name in AD_FIGURES}
            if not market.expected:
                figures[f"{arm}_worth"] = counts["conversions"] * market.delivery.worth
        return figures
