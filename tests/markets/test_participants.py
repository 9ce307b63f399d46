import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_engines_agree, assert_same_log
from scipy import stats

from gavelsim.agents import GSP, Pacing, ReverseSecondPrice, SecondPrice, Truthful, UniformPrice
from gavelsim.markets import CorrelatedValues, PositionValues, PrivateCosts, PrivateValues, UnitValues
from gavelsim.simulator import AgentError, Bidder, Facts, InputError, Link, Market, Scenario, Update, resume

UNIFORM = stats.uniform()


@dataclass
class Counter(Bidder):
    calls: int = 0
    results: int = 0

    logged = ("calls", "results")

    def start(self, facts, index):
        self.index = index

    def bid(self, item, value):
        self.calls += (item.bidders == self.index).sum()
        return value

    def observe(self, item, result):
        self.results += 1


def sampled(population, participants, bidder=None, **settings):
    market = PrivateValues(UNIFORM, participants=participants)
    return Scenario(market, SecondPrice(), [bidder or Truthful()] * population, **settings)


def test_three_of_many_earn_what_three_bidders_do():
    run = sampled(50_000, 3).run(5_000, seed=1)
    revenue, bids = run.table("rounds").revenue, run.table("bids")
    assert revenue.mean() == pytest.approx(1 / 2, abs=4 * revenue.sem())
    assert len(bids) == 15_000 and stats.kstest(bids.value, "uniform").pvalue > 1e-3
    assert bids.groupby("bidder").payment.sum().values == pytest.approx(
        np.array(run.summary.payments)[np.unique(bids.bidder)]
    )


@pytest.mark.parametrize(("population", "participants"), [(7, 2), (5, 3)])
def test_every_set_of_participants_is_as_likely(population, participants):
    bids = sampled(population, participants).run(4_000, seed=1).table("bids")
    counts = bids.groupby("round").bidder.agg(tuple).value_counts()
    assert set(counts.index) == set(itertools.combinations(range(population), participants))
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("population", [9, 400])
def test_each_bidder_keeps_its_own_state_and_is_called_only_when_it_takes_part(population):
    run = assert_engines_agree(sampled(population, stats.binom(6, 0.3), Counter()), rounds=1_500)
    bids = run.table("bids")
    turns = bids.groupby("bidder").cumcount() + 1
    assert (bids.calls == turns).all() and (bids.results == turns).all()
    sizes = np.bincount(np.bincount(bids["round"], minlength=1_500).clip(max=4))
    assert (
        stats.chisquare(
            sizes, 1_500 * np.r_[stats.binom(6, 0.3).pmf(range(4)), stats.binom(6, 0.3).sf(3)]
        ).pvalue
        > 1e-3
    )


def test_a_bidders_value_in_a_round_does_not_depend_on_who_else_takes_part():
    few, many = (sampled(30, count).run(600, seed=1).table("bids") for count in (5, 20))
    both = few.merge(many, on=["round", "bidder"])
    assert len(both) > 1_500 and (both.value_x == both.value_y).all()
    everyone = sampled(30, 30).run(600, seed=1).table("bids").value.values.reshape(600, 30)
    for first, second in (
        (everyone[1:], everyone[:-1]),
        (everyone[:, 1:], everyone[:, :-1]),
        (everyone[1:, :-1], everyone[:-1, 1:]),
    ):
        assert stats.pearsonr(first.ravel(), second.ravel()).pvalue > 1e-3


def test_each_bidder_draws_from_its_own_distribution():
    market = PrivateValues([stats.uniform(at, 1) for at in range(12)], participants=3)
    bids = Scenario(market, SecondPrice(), [Truthful()] * 12).run(300, seed=1).table("bids")
    assert (bids.value // 1 == bids.bidder).all()


@pytest.mark.parametrize(
    ("market", "mechanism"),
    [
        (UnitValues(UNIFORM, 3, [1, 2], participants=stats.randint(0, 5)), UniformPrice()),
        (PositionValues(UNIFORM, [2, 1], participants=3), GSP()),
        (PrivateCosts(UNIFORM, 2, participants=2), ReverseSecondPrice()),
    ],
)
def test_other_markets_take_participants_on_both_engines(market, mechanism):
    assert (
        assert_engines_agree(Scenario(market, mechanism, [Truthful()] * 20), rounds=300).summary.revenue > 0
    )


def test_a_process_a_learner_and_a_checkpoint_see_a_large_compiled_population_as_it_is(tmp_path):
    class Learner(Counter):
        next_update = 700

        def learn(self):
            self.next_update += 700
            return Update(self.calls)

        def install(self, policy):
            self.results += policy

    def meddle(simulation):
        held = simulation.bidders[7]
        while True:
            yield simulation.env.timeout(250)
            held.calls += simulation.bidder("bidder 299").calls

    assert_engines_agree(sampled(300, 10, Learner(), processes=[meddle]), rounds=1_500)
    scenario = sampled(300, 10, Learner())
    assert scenario.run(800, 1, tmp_path, engine="compiled").manifest["checkpoint"]["state"]
    assert_same_log(resume(tmp_path, 1_500), scenario.run(1_500, seed=1, engine="messages"))


@dataclass
class Neighbours(Market):
    """Bidders r and r + `gap` take part in round r."""

    gap: int = 1

    def start(self, bidders):
        return Facts(bidders=40, crowd=2)

    def invite(self, item):
        item.bidders[0], item.bidders[1] = item.round % 39, item.round % 39 + self.gap

    def reveal(self, item, values):
        for seat in range(item.seats):
            values.value[seat] = self.random.at(item.bidders[seat], item.round)


def test_one_strategy_is_copied_for_each_of_a_markets_bidders():
    run = assert_engines_agree(Scenario(Neighbours(), SecondPrice(), [Pacing(3, 2_000)]))
    assert (
        len(run.summary.payments) == 40
        and 2.5 < np.median(run.summary.payments) <= max(run.summary.payments) <= 3
    )
    assert stats.kstest(run.table("bids").value, "uniform").pvalue > 1e-3


def test_varying_bidders_cross_a_network():
    bids = (
        sampled(100, 4, Counter(), network=Link(0.1, loss=0.2), deadline=0.5).run(1_000, seed=1).table("bids")
    )
    assert stats.binomtest((bids.status == "on time").sum(), 4_000, 0.64).pvalue > 1e-3


@pytest.mark.parametrize(
    ("gap", "cause"), [(0, "seated bidder 0 twice"), (40, "bidder 40 in round 0, but there are 40")]
)
def test_a_market_must_seat_real_and_different_bidders(gap, cause):
    with pytest.raises(AgentError, match=cause):
        Scenario(Neighbours(gap), SecondPrice(), [Truthful()]).run(5, seed=1)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: sampled(5, 6).run(1, 1), "participants is 6: it must be a whole number from 1 to 5"),
        (lambda: sampled(5, UNIFORM), "whole numbers"),
        (lambda: CorrelatedValues(UNIFORM, correlation=0.5, participants=2), "every bidder in every round"),
    ],
)
def test_bad_participants_are_refused(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()


@pytest.mark.parametrize(
    ("count", "chances"),
    [
        (stats.rv_discrete(values=([1, 2, 7], [0.333333] * 3)), {1: 1 / 3, 2: 1 / 3, 7: 1 / 3}),
        (stats.rv_discrete(values=([1, 500], [0.5, 0.5])), {1: 0.5, 10: 0.5}),
        (stats.zipf(2), {1: 6 / np.pi**2, 2: 1.5 / np.pi**2, 10: 0.064}),
    ],
)
def test_rounded_chances_and_heavy_tails_seat_as_many_as_they_say(count, chances):
    run = Scenario(PrivateValues(UNIFORM, participants=count), SecondPrice(), [Truthful()] * 10).run(2_000, 1)
    shares = run.table("bids").groupby("round").size().value_counts(normalize=True)
    assert shares[list(chances)].to_dict() == pytest.approx(chances, abs=0.035)
