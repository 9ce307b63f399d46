"""Audits and stories of markets with qualities, targeting and hidden rivals."""

from dataclasses import dataclass

from scipy import stats

from gavelsim.agents import GSP, PositionVCG, SecondPrice, Truthful
from gavelsim.markets import AdMarket, ClickValues, DrawnTraffic, PositionValues
from gavelsim.scenarios import audit
from gavelsim.scenarios.auditing.auditor import INFEASIBLE, WITHIN
from gavelsim.simulator import Scenario

QUICK = {"replicates": 10, "lies": 1, "bidders": [0], "engine": "messages"}
TABLE = {"advertiser": list("abc"), "value": [150, 100, 20], "click": 0.1, "conversion": 0.1, "reach": 0.8}
ADS = AdMarket(TABLE, DrawnTraffic(kinds=5, contrast=0.1, spread=0.1), slots=[1, 0.9], per="click")


@dataclass
class Blind(PositionVCG):
    def clear(self, item, bids, outcome):
        outcome.allocation[0] = 1.0


def test_with_targeting_and_qualities_a_lie_pays_under_gsp_and_not_under_vcg():
    gsp, vcg = (
        audit(Scenario(ADS, kind(), [Truthful()] * 3), rounds=30, **QUICK) for kind in (GSP, PositionVCG)
    )
    assert gsp.checks[WITHIN].found is True and vcg.checks[WITHIN].found is False
    assert not gsp.faults and not vcg.faults


def test_clicks_are_feasible_up_to_a_bidders_quality():
    scenario = Scenario(
        PositionValues(stats.uniform(), [1], quality=[0.5, 3]), PositionVCG(), [Truthful()] * 2
    )
    assert not audit(scenario, rounds=10, **QUICK).faults
    assert (
        "got 2 clicks for each unit of quality"
        in audit(scenario, Blind(), rounds=10, **QUICK).checks[INFEASIBLE].detail
    )


def test_a_story_tells_each_bidder_its_quality():
    market = PositionValues([10, 6], [100], quality=[0.2, 0.5])
    story = Scenario(market, GSP(1), [Truthful()] * 2).run(1, seed=1).story(0)
    assert "asks bidder 0 for a bid: reserve 1, quality 0.2" in story
    assert "bidder 1 is told that it gets 50 and pays 200" in story


def test_a_story_names_a_hidden_rival_only_at_the_close():
    story = Scenario(ClickValues(9, 1, price=7.5), SecondPrice(), [Truthful()]).run(1, seed=1).story(0)
    before, after = story.split("clears")
    assert "7.5" not in before and "hidden rival 7.5" in after
