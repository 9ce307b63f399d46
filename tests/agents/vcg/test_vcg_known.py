import json

import numpy as np
import pytest
from helpers import assert_engines_agree
from markov_cases import random_market, truthful

from gavelsim.agents import DynamicVCG, Misreporting, MyopicVCG, Shading, Truthful, gain_from_lying, solve_vcg
from gavelsim.markets import MarkovMarket, commons_market
from gavelsim.simulator import NO_BID, Bidder, InputError, Scenario


@pytest.mark.parametrize("name", ["one state", "commons", "random 4x3, 3 bidders"])
@pytest.mark.parametrize("key", ["exact", "myopic", "bidder 0 reports half"])
def test_simulated_averages_agree_with_the_exact_figures(shared, name, key):
    case = json.loads(shared("cases/vcg.json").read_text())[name]
    market = MarkovMarket(case["transitions"], case["rewards"], case["seller_reward"])
    bidders = [Shading(0.5 if "half" in key else 1)] + [Shading(1)] * (len(market.rewards) - 1)
    scenario = Scenario(market, MyopicVCG() if key == "myopic" else DynamicVCG(), bidders)
    totals = [scenario.start(100_000, seed).finish().summary for seed in range(10)]
    for figure in {"welfare", "payments", "utilities"} & set(case[key]):
        samples = np.array([getattr(summary, figure) for summary in totals]) / 100_000
        # The first few rounds are not yet at the long-run shares.
        allowed = 4.5 * samples.std(axis=0, ddof=1) / 10**0.5 + 2e-5
        assert (np.abs(samples.mean(axis=0) - case[key][figure]) <= allowed).all(), figure


def test_both_engines_give_the_same_log():
    assert_engines_agree(truthful(commons_market(), DynamicVCG()))
    market = random_market(1, states=12, allocations=4)
    market.noise = 0.2
    assert_engines_agree(Scenario(market, MyopicVCG(), [Truthful(), Misreporting(0.5, states=[3])]))


def test_charges_are_not_clipped_and_the_books_balance():
    run = truthful(commons_market(), DynamicVCG()).run(500, seed=1)
    bids = run.table("bids")
    assert bids.payment.min() == pytest.approx(0.37358490566 - 0.9)
    resting = run.sql(
        "select min(payment) as least from bids join rounds using (round) where allocation_name = 'rest'"
    )
    assert resting.least[0] == pytest.approx(0.37358490566)
    utilities = (bids.value * bids.allocation - bids.payment).groupby(bids.bidder).sum()
    assert list(utilities) == pytest.approx(list(run.summary.utilities))


@pytest.mark.parametrize("mechanism", [DynamicVCG(), MyopicVCG()])
def test_equal_bidders_win_equally_often(mechanism):
    market = MarkovMarket(np.ones((1, 2, 1)), [[[0.5, 0]], [[0, 0.5]]])
    chosen = truthful(market, mechanism).run(2_000, seed=1).table("rounds").allocation
    assert chosen.mean() == pytest.approx(0.5, abs=4 * chosen.sem())


def test_the_plan_is_logged_with_names():
    plan = truthful(commons_market(), DynamicVCG()).run(1, seed=1).updates().iloc[-1]
    assert plan["policy"] == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert plan["states"] == ["healthy", "strained", "depleted"] and plan["whole"]


def test_a_large_plan_logs_only_its_busiest_states():
    market = random_market(1, states=200, allocations=50)
    plan = truthful(market, DynamicVCG()).run(1, seed=1).updates().iloc[-1]
    shares = solve_vcg(market).occupancy.sum(axis=1)
    assert not plan["whole"] and np.size(plan["policy"]) * 4 <= 30_000
    assert {int(state) for state in plan["states"]} == set(np.argsort(-shares)[: len(plan["states"])])


def test_an_abstention_claims_nothing():
    class Silent(Bidder):
        def bid(self, item, value):
            return NO_BID

    plan = Scenario(commons_market(), DynamicVCG(), [Silent(), Truthful()]).run(1, seed=1).updates().iloc[-1]
    assert plan["pivots"] == pytest.approx([0.494230769231, 0])


def test_a_market_that_depends_on_its_start_is_refused_before_any_round(tmp_path):
    with pytest.raises(InputError, match="depends on the starting state"):
        truthful(MarkovMarket(np.eye(2)[:, None, :], [[[0], [1]]]), DynamicVCG()).run(
            10, 1, out=tmp_path / "run"
        )
    assert not (tmp_path / "run").exists()


def test_a_lie_that_steers_the_state_pays_under_myopic_vcg_only():
    # Greed earns 1 and then nothing for a round, and thrift always earns 0.8. The liar reverses its ranking.
    kernel = np.eye(2)[[[1, 0], [0, 0]]]
    market, liar = MarkovMarket(kernel, [[[1, 0.8], [0, 0]]]), Misreporting(-1, 1, states=[0])
    myopic, dynamic = (
        gain_from_lying(truthful(market, mechanism), 0, liar, 1_000, seeds=6)
        for mechanism in (MyopicVCG(), DynamicVCG())
    )
    assert myopic.truthful == 0.5
    assert myopic.gain == pytest.approx(0.3, abs=4 * myopic.error)
    assert dynamic.gain == 0


def test_a_liar_takes_the_place_of_a_bidder_by_name():
    market = MarkovMarket(np.ones((1, 2, 1)), [[[0.4, 0]], [[0, 0.9]]], noise=None, bidders=["van", "truck"])
    scenario = truthful(market, DynamicVCG())
    assert gain_from_lying(scenario, "truck", Misreporting(0), 10, seeds=2).gain == pytest.approx(-0.5)
    with pytest.raises(InputError, match="no bidder 'bus'; the bidders are 'van', 'truck'"):
        gain_from_lying(scenario, "bus", Misreporting(0), 10)
