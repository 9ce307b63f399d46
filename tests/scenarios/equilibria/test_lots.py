"""Packages and two sides, where a bid is still one number."""

import numpy as np
import pytest
from package_cases import Greedy, synergy
from reproduce.equilibria import LLG_BIDS, bid_error
from scipy import stats

from gavelsim.agents import CallMarket, CoreSelecting, PackageVCG, TradeReduction, Truthful
from gavelsim.markets import LLG, BundleValues, SingleMinded, TwoSidedValues
from gavelsim.scenarios import NoEquilibrium, audit, compare, equilibrium
from gavelsim.scenarios.equilibria.gains import measure
from gavelsim.scenarios.equilibria.reading import Boxes, read_game
from gavelsim.scenarios.equilibria.strategies import Strategy
from gavelsim.simulator import InputError, PackageFacts, PackageMarket, Scenario, TwoSidedMechanism

UNIFORM, TWO, THREE = stats.uniform(), [Truthful()] * 2, [Truthful()] * 3
TRADERS = TwoSidedValues(UNIFORM, UNIFORM)


def test_a_buyer_who_sets_the_price_bids_half_its_value_and_the_seller_asks_its_cost():
    found = equilibrium(Scenario(TwoSidedValues(UNIFORM, UNIFORM, quantities=3), CallMarket(k=1), TWO))
    buyer, seller = (table for _, table in found.bids.groupby("kind"))
    assert np.abs(buyer.bid - buyer.value / 2).mean() < 0.005
    assert np.abs(seller.bid - seller.value)[seller.value < 0.45].mean() < 0.01
    assert found.bidders.utility.tolist() == pytest.approx([3 / 12, 3 / 24], rel=0.03)
    assert found.revenue == 0 and "continuum" in found.notes[1]


class FixedPrice(TwoSidedMechanism):
    def clear_steps(self, item, bids, outcome):
        buyer, seller = bids
        if buyer.steps and seller.steps and buyer.prices[0] >= 0.5 >= seller.prices[0]:
            outcome.allocation[:], outcome.payment[:] = (3, -3), (1.5, -1.5)


def test_the_truth_is_found_for_traders_of_several_units_and_epsilon_says_what_it_covers():
    market = TwoSidedValues(UNIFORM, UNIFORM, quantities=3)
    found = equilibrium(Scenario(market, FixedPrice(), TWO), engine="messages")
    assert found.is_truthful and found.epsilon == 0 and "ε covers only changes of price" in repr(found)
    assert found.bidders.utility.tolist() == pytest.approx([3 / 16] * 2, rel=0.05)


def test_epsilon_tells_the_linear_equilibrium_from_the_truth():
    game, _ = read_game(Boxes(Scenario(TRADERS, CallMarket(), TWO), 0, "auto", False))

    def gains(factor, *shifts):
        kinds = zip(game.kinds, shifts, strict=True)
        return measure(game, [Strategy(k.signals, factor * k.signals.values + by) for k, by in kinds], 0.01)

    linear, truth = gains(2 / 3, 1 / 12, -1 / 4), gains(1, 0, 0)
    assert linear.relative.high < 0.01 and sum(linear.utilities) == pytest.approx(9 / 64, rel=0.02)
    assert [each.estimate for each in truth.epsilons] == pytest.approx([1 / 36] * 2, rel=0.05)


def test_local_bidders_are_of_one_kind_and_keep_their_names():
    game, _ = read_game(boxes := Boxes(Scenario(LLG(), PackageVCG(), THREE), 0, "messages", False))
    assert [kind.seats for kind in game.kinds] == [[0, 1], [2]] and game.is_linear
    assert boxes.names == ["local A", "local B", "global"]


class Fickle(PackageMarket):
    def start(self, bidders):
        return PackageFacts(bidders=bidders, goods=("A", "B"), packages=bidders)

    def list_packages(self, item, book):
        for seat in range(item.seats):
            book.add(seat, self.random.uniform(), [self.random.integer(2)])


@pytest.mark.parametrize(
    ("market", "mechanism", "message"),
    [
        (BundleValues(2, synergy, UNIFORM), Greedy(), "bidder 0 values 3 bundles, and not one"),
        (Fickle(), Greedy(), "what bidders want, vary"),
        (SingleMinded([[0], [0, 1]], UNIFORM, persistence=0.5), Greedy(), "memory"),
        (TwoSidedValues(UNIFORM, UNIFORM, quantities=[1, 0]), CallMarket(), "bidder 1 has nothing to trade"),
    ],
)
def test_what_is_more_than_one_number_is_refused(market, mechanism, message):
    with pytest.raises(InputError, match=message):
        equilibrium(Scenario(market, mechanism, TWO), engine="messages")


@pytest.mark.slow
def test_llg_under_the_core_rule():
    found = equilibrium("llg")
    assert found.revenue == pytest.approx(0.5327, rel=0.005) and bid_error(found, *LLG_BIDS) < 0.0035
    assert (found.bidders.epsilon_high < 0.005 * found.bidders.utility).all()
    assert found.scenario.run(100, seed=1, engine="compiled").summary.engine == "compiled"
    assert not audit(found.scenario, bidders=[0], lies=4, engine="messages", rounds=50).best_lie.confirmed


@pytest.mark.slow
def test_once_bidders_respond_the_core_rule_earns_less_than_vcg_in_llg():
    rules = [CoreSelecting(), PackageVCG()]
    result = compare("llg", rules, bidders="equilibrium", rounds=100_000, metrics=["revenue"], workers=1)
    assert result.estimate.tolist() == pytest.approx([0.5327, 7 / 12], rel=0.005)


@pytest.mark.slow
def test_trade_reduction_has_the_truth_as_its_equilibrium():
    found = equilibrium(Scenario(TRADERS, TradeReduction(), [Truthful()] * 4))
    assert found.is_truthful and found.epsilon == 0 and "continuum" not in repr(found)


@pytest.mark.slow
def test_a_search_that_drifts_along_a_continuum_says_so():
    with pytest.raises(NoEquilibrium, match="continuum of equilibria"):
        equilibrium(Scenario(TRADERS, CallMarket(), TWO))
