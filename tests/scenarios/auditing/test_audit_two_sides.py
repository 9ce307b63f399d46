from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_engines_agree
from scipy import integrate, stats

from gavelsim.agents import CallMarket, PermitTrading, Tabulated, TradeReduction, Truthful
from gavelsim.markets import PermitMarket, TwoSidedValues
from gavelsim.scenarios import auditing
from gavelsim.scenarios.auditing import Liar
from gavelsim.scenarios.auditing.liar import NotingLiar
from gavelsim.simulator import AgentError, Facts, Guarantees, Item, Market, Scenario
from gavelsim.simulator.model.round import new_schedules

MARKET = TwoSidedValues(stats.uniform(), stats.uniform())
PAIR = {"mill": Truthful(), "farm": Truthful()}
ITEM = Item(0, 0.0, 0, 1, np.arange(1), np.zeros(0))


def audit(mechanism, traders=PAIR, market=MARKET, **settings):
    brief = {"rounds": 40, "lies": 1, "replicates": 10, "engine": "messages", "bidders": [1]}
    return auditing.audit(Scenario(market, mechanism, traders), **brief | settings)


def test_a_seller_in_a_call_market_gains_by_asking_more_and_no_truthful_trader_loses():
    result = audit(CallMarket(), rounds=200)
    lie = result.checks["lies within rounds"].lie

    def utility(cost):
        ask = lie.liar.factor * cost + lie.liar.shift
        return (1 - ask) * ((1 + 3 * ask) / 4 - cost)

    assert 0 < lie.ci_low < integrate.quad(utility, 0, 1)[0] - 1 / 12 < lie.ci_high
    assert lie.description.startswith("farm asks 0.5 × its cost + 0.4")
    assert all(check.found is False for name, check in result.checks.items() if "lie" not in name)
    assert "the auctioneer takes 0 a round" in result.checks["unbalanced books"].detail


def test_no_lie_pays_under_trade_reduction_and_no_one_loses():
    result = audit(TradeReduction(), [Truthful()] * 4, bidders=[0, 3], lies=3, rounds=25)
    assert all(check.found is False for check in result.checks.values())
    assert "exactly one unit" in result.notes[-1]


@dataclass
class Commission(CallMarket):
    def clear_steps(self, item, bids, outcome):
        super().clear_steps(item, bids, outcome)
        outcome.payment[1] *= 0.8


def test_a_seller_who_gets_less_than_its_cost_has_a_loss():
    (fault, *_) = audit(Commission()).faults
    assert fault.name == "loss in a round" and fault.detail.startswith("farm loses")


@dataclass
class Doubling(CallMarket):
    def clear_steps(self, item, bids, outcome):
        super().clear_steps(item, bids, outcome)
        outcome.allocation *= 2


class Unchecked(TwoSidedValues):
    settle = Market.settle


@pytest.mark.parametrize("market", [MARKET, Unchecked(stats.uniform(), stats.uniform())])
def test_a_seller_cannot_be_made_to_sell_more_than_it_has(market):
    assert [fault.name for fault in audit(Doubling(), market=market).faults] == ["infeasible outcome"]


class Confiscating(PermitTrading):
    def clear_steps(self, item, bids, outcome):
        super().clear_steps(item, bids, outcome)
        outcome.allocation += (-1_000, 1_000)


def test_nor_can_a_firm_be_made_to_sell_permits_that_it_lacks():
    (fault,) = audit(Confiscating(100), market=PermitMarket(100, abatement=[20, 200], penalty=250)).faults
    assert fault.name == "infeasible outcome" and "sold more permits than it holds" in fault.detail


def test_the_mechanism_is_not_blamed_for_a_kept_trader_who_offers_what_it_lacks():
    market = TwoSidedValues(2, 1, buyers=2)
    with pytest.raises(AgentError, match="a trader sold more than it has"):
        audit(CallMarket(), [Truthful(), Truthful(), Liar(quantity=2.0)], market, keep=[2])


def test_traders_keep_tabulated_strategies():
    linear = [Tabulated([0, 1], [1 / 12, 3 / 4]), Tabulated([0, 1], [1 / 4, 11 / 12])]
    lie = audit(CallMarket(), linear, rounds=100).checks["lies within rounds"].lie
    assert lie.ci_high < 0


def test_a_firm_that_bids_and_offers_lies_on_one_side_and_counts_both():
    values, bids = new_schedules(2, 4)
    for price, quantity in ((9, -1), (7, -2), (5, 1), (3, 2)):
        values.add(price, quantity)
    liar = NotingLiar(factor=2.0, quantity=0.5, side=-1, rounds=1)
    liar.start(Facts(bidders=1, steps=4), 0)
    liar.bid_steps(ITEM, values, bids)
    assert bids.prices.tolist() == [18, 14, 5, 3] and bids.quantities.tolist() == [-0.5, -1, 1, 2]
    assert [liar.worth(np.array([traded]))[0] for traded in (-2.5, 0, 2, 9)] == [-18.5, 0, 8, 11]


def test_firms_that_were_given_permits_gain_by_offering_them_dearly():
    market = PermitMarket(100, abatement=[20, 200], penalty=250)
    mechanism, firms = (
        PermitTrading(100, free=1.0, rule="highest-rejected"),
        {"a": Truthful(), "b": Truthful()},
    )
    result = audit(mechanism, firms, market, bidders="a", rounds=4, lies=4, guarantees=Guarantees(True))
    assert result.best_lie.confirmed and result.best_lie.description.startswith("a asks")


@pytest.mark.slow
def test_traders_lie_alike_on_both_engines():
    liars = [Liar(capped=True), Liar(quantity=0.5, side=1), Liar(factor=1.3, side=-1), Liar(capped=True)]
    assert_engines_agree(Scenario(MARKET, CallMarket(), liars), rounds=500)
