import math
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_engines_agree, uniform_auction
from scipy import stats

from gavelsim.agents import FirstPrice, LearnedReserve, PostedPrice, RentAccount, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios import audit
from gavelsim.scenarios.auditing import Liar
from gavelsim.scenarios.auditing.evidence import limits, limits_of_sum
from gavelsim.simulator import Guarantees, Mechanism, Scenario

WITHIN, AVERAGE, COSTLESS = "lies within rounds", "loss on average", "costless lie"
TRUTHFUL = Guarantees(truthful=True)


def test_a_lone_bidder_gains_a_quarter_by_bidding_zero_to_a_seller_who_learns_a_reserve():
    # The truth leaves 1/8 once the reserve is 1/2, and bidding 0 leaves 1/2, in two rounds of three.
    result = audit(uniform_auction(LearnedReserve(), 1), guarantees=TRUTHFUL, lies=7, replicates=10)
    lie = result.best_lie
    assert result.rounds == 3_000 and result.checks[WITHIN].verdict == "FAULT"
    assert lie.liar.factor == 0 and lie.ci_low < 2 / 3 * (1 / 2 - 1 / 8) < lie.ci_high


def test_runs_outlast_a_slow_learners_delay():
    scenario = uniform_auction(LearnedReserve(every=100, delay=1_500.0), 1)
    result = audit(scenario, guarantees=TRUTHFUL, lies=1, replicates=10)
    assert result.rounds == pytest.approx(3 * 1_600, abs=3) and result.faults


@pytest.mark.parametrize(("every", "rounds"), [(1_000, 1_000), (10**7, None)])
def test_runs_that_end_before_learning_tells_clear_nothing(every, rounds):
    scenario = uniform_auction(LearnedReserve(every=every), 1)
    result = audit(scenario, guarantees=TRUTHFUL, rounds=rounds, lies=1, replicates=10)
    assert result.rounds == 1_000 and result.checks[WITHIN].verdict == "not checked"
    assert f"give rounds={3 * every} or more" in result.notes[-1]
    assert "2 of the checks on its guarantees could not be made" in repr(result)


def test_a_rent_accounts_buyer_can_take_a_third_of_the_revenue_at_no_cost():
    # Bidding just the price banks nothing, so the seller earns the monopoly price's 1/4 in place of 3/8.
    result = audit(uniform_auction(RentAccount(stats.uniform(), exploration=0), 1))
    check = result.checks[COSTLESS]
    assert check.verdict == "found, allowed" and not result.faults
    assert check.lie.ci_low < 0 < check.lie.ci_high
    assert check.lie.sellers_loss == pytest.approx(3 / 8 - 1 / 4, abs=0.005)
    assert "no more than the posted price" in check.detail and "33%" in check.detail


def test_a_lie_that_costs_the_seller_but_also_the_bidder_is_not_costless():
    assert audit(uniform_auction(), bidders=[0], lies=5).checks[COSTLESS].verdict == "none found"


def test_a_bid_capped_at_the_price_is_that_price_on_both_engines():
    bids = assert_engines_agree(uniform_auction(PostedPrice(0.4), [Liar(capped=True)]), 200).table("bids")
    assert bids.bid.tolist() == np.minimum(bids.value, 0.4).tolist()


@dataclass
class FlatFee(Mechanism):
    fee: float = 0.0

    guarantees = Guarantees(truthful=True, rational="long run")

    def clear(self, item, bids, outcome):
        outcome.allocation[0], outcome.payment[0] = 1.0, self.fee


def flat_fee(values, fee, seed=0):
    return audit(Scenario(PrivateValues(values), FlatFee(fee), [Truthful()]), seed=seed, lies=1)


@pytest.mark.parametrize("seed", range(2))
def test_a_fee_below_a_heavy_tails_mean_is_no_loss_on_average(seed):
    result = flat_fee(stats.pareto(1.1), 0.95 * 11, seed)
    assert not result.faults
    assert result.checks[AVERAGE].verdict == "not checked" and "heavy tail" in result.checks[AVERAGE].detail


def test_a_fee_above_a_lognormals_mean_is_a_loss_on_average():
    assert flat_fee(stats.lognorm(1), 1.05 * math.exp(0.5)).checks[AVERAGE].verdict == "FAULT"


def test_heavy_gains_do_not_hide_a_lie():
    scenario = Scenario(PrivateValues(stats.pareto(1.5)), FirstPrice(), [Truthful()] * 2)
    lie = audit(scenario, bidders=[0], lies=1).checks[WITHIN].lie
    assert lie.confirmed and lie.ci_high == math.inf


@pytest.mark.parametrize("shape", [1.1, 1.5])
def test_a_lie_whose_rare_losses_cancel_its_gains_is_confirmed_no_more_often_than_the_risk(shape):
    gains = shape / (shape - 1) - stats.pareto(shape).rvs((200, 40, 200), random_state=0)
    assert np.mean([limits(each.sum(axis=1), 0.01)[0] > 0 for each in gains]) > 0.03
    assert np.mean([limits_of_sum(each, 0.01)[0] > 0 for each in gains]) <= 0.01


@pytest.mark.slow
@pytest.mark.parametrize("shape", [0.9, 1.1, 1.5])
def test_audits_on_pareto_values_keep_to_their_error_rate(shape):
    # The fee is the whole mean, which is the hardest case; or, where that is infinite, far above most runs'.
    values = stats.pareto(shape)
    fees = [flat_fee(values, min(values.mean(), 500.0), seed) for seed in range(100)]
    auction = Scenario(PrivateValues(values), SecondPrice(), [Truthful()] * 2)
    auctions = [audit(auction, seed=seed, bidders=[0], lies=2, replicates=10) for seed in range(100)]
    accused = [sum(bool(each.faults) for each in results) for results in (fees, auctions)]
    print(f"accused in 100 audits: {accused}")
    assert max(accused) <= 100 * fees[0].error_rate
