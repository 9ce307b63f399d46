from dataclasses import dataclass, replace

from gavelsim.agents import GSP, autobidders
from gavelsim.markets import AdMarket, DrawnTraffic
from gavelsim.simulator import Scenario

DAY = 86_400
NAMES = ["<script>alert(1)</script>", "=1+$x^2$\x1b[31m", "_picky", "biased"]
ADVERTISERS = {
    "advertiser": NAMES,
    "click": [0.5, 0.4, 0.6, 0.5],
    "conversion": [0.2, 0.3, 0.2, 0.2],
    "value": [10, 8, 5, 10],
    "budget": [40, 60, 30, None],
    "target_roas": [None, 1.1, 1_000, None],
    "cpa": [None, None, None, 2],
    "bias": [1, 1, 1, 4],
}


@dataclass
class Hourly(AdMarket):
    """Keeps hourly statements however thin its traffic, so that tests can be brief."""

    def start(self, bidders):
        return replace(super().start(bidders), statements=3_600.0)


def small_marketplace(mechanism=None, per="impression", **settings):
    """One has a budget, one both limits, one a target out of reach, and one inflated predictions."""
    market = Hourly(ADVERTISERS, DrawnTraffic(400, shape=[1], kinds=5), (1, 0.6), per=per, expected=True)
    return Scenario(market, mechanism or GSP(0.1), autobidders(market, correcting=False, **settings))


def bids_by_day(run):
    return run.sql("select bids.*, time from bids join rounds using (round)").assign(
        day=lambda bids: (bids.time // DAY).astype(int),
        hour=lambda bids: (bids.time // 3_600 % 24).astype(int),
    )
