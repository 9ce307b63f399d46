import math

import numpy as np
import pytest
from helpers import assert_engines_agree
from reproduce.known_results import final_bids
from scipy import stats

from gavelsim.agents import (
    EXP3,
    GSP,
    AscendingClock,
    FirstPrice,
    Hedge,
    PostedPrice,
    QLearner,
    ReverseFirstPrice,
    SecondPrice,
    Truthful,
)
from gavelsim.markets import CorrelatedValues, PositionValues, PrivateCosts, PrivateValues
from gavelsim.scenarios.gallery import q_learning
from gavelsim.simulator import NO_BID, AgentError, InputError, Link, Scenario

UNIFORM = stats.uniform()
GRID = [0.0, 0.25, 0.5, 0.75, 1.0]


def trained(market, mechanism, learner, rounds, **settings):
    sim = Scenario(market, mechanism, [learner, Truthful()], **settings).start(rounds, 1, engine="messages")
    sim.advance(rounds)
    return sim.bidders[0], sim.finish()


@pytest.mark.parametrize(
    ("mechanism", "expected", "error"), [("first-price", 0.232, 0.006), ("second-price", 0.946, 0.004)]
)
def test_q_learners_collude_at_first_price_but_not_at_second(mechanism, expected, error):
    bids = final_bids(mechanism, runs=12)
    assert bids.mean() == pytest.approx(expected, abs=4 * math.hypot(error, stats.sem(bids)))


def test_the_gallery_learners_follow_the_published_rule_round_by_round():
    rounds, grid = 10_000, np.arange(1, 20) / 20
    sim = q_learning.scenario().start(rounds, seed=1, log="full", engine="compiled")
    bids = sim.finish().table("bids")
    for bidder, own in bids.groupby("bidder"):
        q, strays = np.full(19, 100.0), 0
        for bid, won in zip(own.bid, own.allocation, strict=True):
            choice = list(grid).index(bid)
            strays += q[choice] < q.max() - 1e-9
            q[choice] += 0.05 * (won * (1 - bid) + 0.99 * q.max() - q[choice])
        assert sim.bidders[bidder].q == pytest.approx(q, abs=1e-9)
        expected = 18 / 19 * 0.025 * np.exp(-0.0002 * np.arange(rounds)).sum()
        assert strays == pytest.approx(expected, abs=4 * math.sqrt(expected))


def test_q_moves_towards_the_utility_plus_the_discounted_best():
    learner, _ = trained(CorrelatedValues([1, 0]), FirstPrice(), QLearner([0.25], 0.5, 0.5, initial=4), 2)
    assert learner.q[0] == 2.90625  # 4, then (4 + 0.75 + 2)/2 = 3.375, then (3.375 + 0.75 + 1.6875)/2.


def test_the_learners_are_the_same_on_both_engines():
    learners = [QLearner(GRID, initial=1), EXP3([NO_BID, *GRID], relative=True), Hedge(GRID, relative=True)]
    assert_engines_agree(Scenario(PrivateValues(UNIFORM), FirstPrice(), learners))


# Against a uniform rival, a bid b for a value of 1 earns b(1 − b) at first price and b − b²/2 at second.
@pytest.mark.parametrize(
    ("mechanism", "best", "utility"),
    [(FirstPrice(), 2, 1 / 4), (SecondPrice(), 4, 1 / 2)],
    ids=["first", "second"],
)
@pytest.mark.parametrize(
    ("learner", "regret"), [(Hedge, math.sqrt(math.log(5))), (EXP3, 2 * math.sqrt(5 * math.log(5)))]
)
def test_regret_stays_within_its_bound(learner, regret, mechanism, best, utility):
    rounds = 10_000
    bidder, run = trained(CorrelatedValues([1, UNIFORM]), mechanism, learner(GRID), rounds)
    assert bidder.probabilities.argmax() == best
    assert run.summary.utilities[0] > utility * rounds - regret * math.sqrt(rounds)


@pytest.mark.parametrize(
    ("mechanism", "gains"), [(FirstPrice(), [0, 0, 0.25, 0.25, 0]), (SecondPrice(), [0, 0, 0.25, 0.5, 0.5])]
)
def test_hedge_weighs_each_bid_by_all_that_it_would_have_earned(mechanism, gains):
    bidder, _ = trained(CorrelatedValues([1, 0.5]), mechanism, Hedge(GRID, rate=0.1), 40)
    weights = np.exp(0.1 * 40 * np.array(gains))
    assert bidder.probabilities == pytest.approx(weights / weights.sum())


@pytest.mark.parametrize("learner", [EXP3, Hedge])
def test_the_currency_does_not_matter(learner):
    def probabilities(unit):
        market = PrivateValues(stats.uniform(0, unit))
        return trained(market, FirstPrice(), learner(GRID, relative=True), 300)[0].probabilities

    assert probabilities(1_024) == pytest.approx(probabilities(1))


@pytest.mark.parametrize("learner", [EXP3, Hedge])
def test_a_supplier_learns_to_just_undercut_its_rival(learner):
    bidder, _ = trained(PrivateCosts([0.25, 0.8]), ReverseFirstPrice(), learner(GRID), 500)
    assert bidder.probabilities[3] > 0.9


def test_a_late_result_is_credited_to_the_bid_that_earned_it():
    learner = QLearner(GRID, step=1, discount=0, exploration=1, decay=0)
    bidder, _ = trained(CorrelatedValues([1, 0.3]), FirstPrice(), learner, 100, network=Link(latency=3.5))
    assert bidder.q.tolist() == [0, 0, 0.5, 0.25, 0]


def test_hedge_refuses_auctions_whose_other_outcomes_it_cannot_know():
    with pytest.raises(InputError, match="use EXP3"):
        trained(PositionValues(UNIFORM, [1]), GSP(), Hedge(GRID), 1)
    for mechanism in PostedPrice(0.1), AscendingClock(0.1):
        with pytest.raises(AgentError, match="use EXP3"):
            trained(CorrelatedValues(1), mechanism, Hedge(GRID), 100)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: EXP3([]), "must list the bids"),
        (lambda: Hedge([1, math.nan]), r"bids\[1\] is nan"),
        (lambda: QLearner(GRID, discount=1), "below 1"),
    ],
)
def test_bad_learners_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
