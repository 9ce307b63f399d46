import math
from datetime import timedelta

import numpy as np
import pytest
from helpers import assert_engines_agree
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import (
    GSP,
    AscendingClock,
    Budgeted,
    Entrant,
    FirstPrice,
    FirstPriceEquilibrium,
    Pacing,
    PayAsBid,
    ReverseSecondPrice,
    SecondPrice,
    Truthful,
)
from gavelsim.agents.adaptive import common
from gavelsim.agents.adaptive.common import Pending
from gavelsim.markets import CorrelatedValues, PositionValues, PrivateCosts, PrivateValues, UnitValues
from gavelsim.scenarios.gallery import pacing
from gavelsim.simulator import InputError, Link, Poisson, Scenario

UNIFORM = stats.uniform()
UNITS = UnitValues(UNIFORM, supply=3, quantities=[1, 2])


def test_pacing_learns_to_bid_half_the_value_and_gains_an_eighth():
    rounds = 400_000
    sim = pacing.scenario(period=rounds).start(rounds, seed=1, engine="compiled")
    sim.advance(rounds // 2)
    # The multiplier wanders about 1 with a variance of 2.5/√rounds.
    assert sim.bidders[0].multiplier == pytest.approx(1, abs=4 * math.sqrt(2.5 / math.sqrt(rounds)))
    summary = sim.finish().summary
    assert summary.utilities[0] / rounds == pytest.approx(1 / 8, abs=4 * 0.23 / math.sqrt(rounds))
    assert 0.99 * rounds / 24 < summary.payments[0] <= rounds / 24


def test_pacing_is_the_same_on_both_engines():
    assert_engines_agree(pacing.scenario(period=500))


def test_a_budget_that_does_not_bind_leaves_bids_truthful():
    bids = pacing.scenario(rate=1, period=100).run(300, seed=1).table("bids")
    assert bids.bid.equals(bids.value)


def test_a_bid_is_cut_to_the_budget_left_until_the_next_period():
    run = Scenario(CorrelatedValues(4), FirstPrice(), [Budgeted(Truthful(), 10, period=4)]).run(6, seed=1)
    assert run.table("bids").bid.tolist() == [4, 4, 2, 0, 4, 4]


@pytest.mark.parametrize(
    "network",
    [Link(), Link(latency=2.5), Link(stats.expon(0, 3), loss=0.1)],
    ids=["instant", "slow", "lossy"],
)
@pytest.mark.parametrize(
    ("market", "mechanism"),
    [
        (PrivateValues(UNIFORM), FirstPrice()),
        (PositionValues(UNIFORM, [3, 1]), GSP()),
        (UNITS, PayAsBid()),
        (UNITS, AscendingClock(0.2)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_no_format_or_network_makes_a_bidder_overspend(market, mechanism, network):
    bidders = [Budgeted(Truthful(), 3, period=40), Truthful()]
    deadline = 10 if network.loss else None
    run = Scenario(market, mechanism, bidders, network=network, deadline=deadline).run(200, seed=1)
    spent = run.sql("select sum(payment) as spent from bids where bidder = 0 group by round // 40").spent
    assert 1 < spent.max() <= 3 + 1e-12


def test_wrappers_nest_and_compile_with_step_bids():
    bidders = [Entrant(Pacing(20, 100), enters=50, leaves=0.1, returns=0.3), Truthful()]
    assert_engines_agree(Scenario(UNITS, PayAsBid(), bidders), rounds=500)


def test_an_entrant_bids_only_between_entry_and_exit():
    bidders = [Truthful(), Entrant(Truthful(), enters=2, exits=4)]
    run = Scenario(CorrelatedValues([5, 3]), SecondPrice(), bidders).run(6, seed=1)
    assert run.table("rounds").revenue.tolist() == [0, 0, 3, 3, 0, 0]


def test_a_process_can_send_a_bidder_away():
    def ban(sim):
        yield sim.env.timeout(2.5)
        sim.bidders[0].exits = sim.round

    run = Scenario(CorrelatedValues(1), FirstPrice(), [Entrant(Truthful())], processes=[ban]).run(6, seed=1)
    assert run.summary.revenue == 3


def test_a_bidder_who_comes_and_goes_is_present_for_its_stationary_share():
    bidder = Entrant(Truthful(), leaves=0.75, returns=0.25)  # These chances make rounds independent.
    sold = Scenario(CorrelatedValues(1), FirstPrice(), [bidder]).run(4_000, seed=1).table("rounds").revenue
    assert sold.mean() == pytest.approx(0.25, abs=4 * sold.sem())


@pytest.mark.parametrize(
    ("budget", "absences"),
    [
        (100, {"leaves": 0.8, "returns": 0.2}),
        (100, {"leaves": 0.01, "returns": 0.01}),
        (20, {"leaves": 0.96, "returns": 0.04}),
        (100, {"enters": 5_000}),
        (100, {"exits": 2_000}),
        (20, {"enters": 4_000, "exits": 6_000, "leaves": 0.5, "returns": 0.5}),
    ],
)
@pytest.mark.parametrize("network", [Link(), Link(stats.expon(0, 3))], ids=["instant", "out of order"])
def test_a_pacer_spreads_its_whole_budget_over_the_rounds_that_it_is_in(budget, absences, network):
    bidders = [Entrant(Pacing(budget, 10_000), **absences), Truthful()]
    run = Scenario(PrivateValues(UNIFORM), SecondPrice(), bidders, network=network).run(10_000, seed=1)
    paid = run.table("bids").query("bidder == 0").set_index("round").payment.sort_index()
    assert 0.9 * budget < paid.sum() <= budget
    halfway = (absences.get("enters", 0) + absences.get("exits", 10_000)) // 2
    assert paid.loc[:halfway].sum() == pytest.approx(budget / 2, rel=0.25)


def test_a_pacer_foresees_an_exit_through_other_wrappers_and_only_in_its_period():
    bidders = [Entrant(Budgeted(Pacing(20, 1_000), 99), exits=1_400), Truthful()]
    scenario = Scenario(PrivateValues(UNIFORM), SecondPrice(), bidders)
    paid = scenario.run(2_000, seed=1).table("bids").query("bidder == 0").payment.to_numpy()
    assert [paid[:1_000].sum(), paid[1_000:].sum()] == pytest.approx([20, 20], rel=0.1)
    assert_engines_agree(scenario, rounds=2_000)


def test_wrapping_does_not_hide_unequal_equilibrium_bidders():
    weak, strong = FirstPriceEquilibrium(UNIFORM), FirstPriceEquilibrium(stats.uniform(0, 2))
    for bidders in ([weak, Entrant(strong)], [Budgeted(weak, 9), Entrant(Budgeted(strong, 9))]):
        with pytest.raises(InputError, match="unequal distributions"):
            Scenario(PrivateValues(UNIFORM), FirstPrice(), bidders).run(1, seed=1)


def test_a_pacer_who_is_always_there_follows_the_published_rule():
    run = Scenario(PrivateValues(UNIFORM), SecondPrice(), [Pacing(4, 100), Truthful()]).run(250, seed=1)
    multiplier = spent = 0.0
    for row in run.table("bids").query("bidder == 0").itertuples():
        spent = spent if row.round % 100 else 0.0
        assert row.bid == pytest.approx(min(row.value / (1 + multiplier), 4 - spent))
        spent += row.payment
        multiplier = max(multiplier + 0.1 * (row.payment / 0.04 - 1), 0)


def test_an_absent_pacer_learns_nothing():
    bidder = Entrant(Pacing(10, 100, initial=2), enters=50)
    sim = Scenario(CorrelatedValues(1), FirstPrice(), [bidder]).start(100, seed=1)
    sim.advance(50)
    assert sim.bidders[0].bidder.multiplier == 2


def test_budgets_are_for_buyers():
    with pytest.raises(InputError, match="procurement"):
        Scenario(PrivateCosts(UNIFORM), ReverseSecondPrice(), [Pacing(1, 10)]).run(1, seed=1)
    with pytest.raises(InputError, match="must be a bidder"):
        Budgeted(Truthful, 1)


@given(
    st.lists(st.tuples(st.booleans(), st.integers(0, 40), st.floats(0, 1)), max_size=120),
    st.integers(1, 2**40),
)
def test_the_memory_of_open_rounds_acts_as_a_dict(steps, stride):
    pending, expected = Pending(), {}
    for puts, number, amount in steps:
        round = number * stride
        if puts:
            pending.put(round, amount)
            expected[round] = amount
        elif round in expected:
            assert pending.pop(round) == expected.pop(round)
    rounds = range(0, 41 * stride, stride)
    assert {each: pending.get(each) for each in rounds if pending.holds(each)} == expected


def test_the_memory_grows_only_with_what_is_in_flight():
    memory = Pending()
    for round in range(20_000):
        memory.put(round, 1.0)
        if round >= 3_000:
            assert memory.pop(round - 3_000) == 1
    assert len(memory.overdue.rounds) < 6 * 3_000


def test_lost_results_do_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(common, "_ALWAYS_KEPT", 64)
    memory = Pending()
    for round in range(5_000):
        memory.put(round, 1.0)
        if round % 2 and round > 2:
            assert memory.pop(round - 2) == 1
    assert len(memory.overdue.rounds) <= 256


def test_a_pacer_survives_results_that_come_thousands_of_rounds_late():
    bidders = [Pacing(2_000, 10_000), Truthful()]
    run = assert_engines_agree(
        Scenario(PrivateValues(UNIFORM), SecondPrice(), bidders, network=Link(700)), 3_000
    )
    assert run.summary.payments[0] > 400


@pytest.mark.parametrize("period", ["4 seconds", timedelta(seconds=4), np.timedelta64(4, "s")])
def test_a_budget_renews_by_the_clock(period):
    bidders = [Budgeted(Truthful(), 10, period)]
    run = Scenario(CorrelatedValues(4), FirstPrice(), bidders, arrivals=[0, 1, 2, 3.9, 4, 5, 13]).run(
        7, seed=1
    )
    assert run.table("bids").bid.tolist() == [4, 4, 2, 0, 4, 4, 4]
    assert run.table("accounts")[["budget", "granted"]].values.tolist() == [[10, 40]]


def test_a_pacer_spreads_a_budget_over_time_on_the_clock():
    bidders = [Pacing(100, "minute"), Truthful()]
    scenario = Scenario(PrivateValues(UNIFORM), SecondPrice(), bidders, arrivals=Poisson(40))
    run = assert_engines_agree(scenario, rounds=7_500)
    halves = run.sql(
        "select sum(payment) as spent from bids join rounds using (round) "
        "where bidder = 0 and time between 60 and 180 group by floor(time / 30)"
    )
    assert halves.spent.tolist() == pytest.approx([50] * 4, rel=0.15)


def test_wrappers_pass_on_a_statement():
    bidders = [Entrant(Pacing(5, 10, step=0, initial=3)), Truthful()]
    accounts = Scenario(PrivateValues(UNIFORM), SecondPrice(), bidders).run(25, seed=1).table("accounts")
    assert accounts[["budget", "granted", "multiplier"]].values[0].tolist() == [5, 15, 0.25]


@pytest.mark.parametrize(
    "period", ["fortnight", "0 days", "1.2.3 hours", timedelta(0), timedelta(-1), 2.5, 0]
)
def test_a_period_is_rounds_or_a_time(period):
    with pytest.raises(InputError, match="period is"):
        Budgeted(Truthful(), 1, period)
