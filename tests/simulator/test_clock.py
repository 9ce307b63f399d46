import math

import numpy as np
import pytest
from helpers import assert_engines_agree, assert_same_log, uniform_auction
from scipy import stats

from gavelsim.agents import LearnedReserve, SecondPrice, Shading
from gavelsim.markets import PrivateValues
from gavelsim.simulator import InputError, Link, Poisson, Scenario


def test_the_last_round_is_logged_even_if_its_messages_outlast_the_run():
    run = uniform_auction(network=Link(latency=4)).run(10, seed=1)
    assert run.table("rounds")["round"].tolist() == list(range(10))
    assert run.table("events").time.iloc[-1] == 9 + 3 * 4


def test_an_event_exactly_at_the_horizon_happens():
    def bell(simulation):
        yield simulation.env.timeout(10)
        simulation.note("the end")

    assert uniform_auction(processes=[bell]).run(10, seed=1).updates().text.tolist() == ["the end"]


@pytest.mark.parametrize("delay", [math.nan, -1])
def test_a_process_cannot_wait_for_nan_or_a_negative_time(delay):
    def process(simulation):
        yield simulation.env.timeout(delay)

    with pytest.raises(ValueError, match="delay"):
        uniform_auction(processes=[process]).run(10, seed=1)


@pytest.mark.parametrize("bad", [math.nan, -1, math.inf])
@pytest.mark.parametrize(
    "make",
    [Link, Poisson, lambda x: uniform_auction(deadline=x), lambda x: uniform_auction(arrivals=x)]
    + [lambda x: LearnedReserve(delay=x)],
)
def test_a_bad_delay_is_refused_before_the_run(make, bad):
    with pytest.raises(InputError, match=f"is {bad}"):
        make(bad)


def test_a_process_that_keeps_pace_with_the_rounds_never_drifts_past_one():
    def count(simulation):
        while True:
            yield simulation.env.timeout(0.1)
            simulation.mechanism.reserve += 1

    rounds = uniform_auction(arrivals=0.1, processes=[count]).run(3_000, seed=1).table("rounds")
    assert (rounds.reserve == rounds["round"]).all()


def test_pausing_changes_nothing():
    scenario = uniform_auction(
        LearnedReserve(every=50, delay=7.5), arrivals=Poisson(2), network=Link(stats.expon(), 0.1), deadline=2
    )
    paused = scenario.start(600, seed=1, log="full")
    for rounds in range(0, 600, 37):
        paused.advance(rounds)
    assert_same_log(paused.finish(), scenario.run(600, seed=1))


@pytest.mark.parametrize(
    ("arrivals", "gaps"), [(Poisson(4), stats.expon(scale=1 / 4)), (stats.gamma(2),) * 2]
)
def test_gaps_between_rounds_follow_the_arrival_process(arrivals, gaps):
    times = assert_engines_agree(uniform_auction(arrivals=arrivals)).table("rounds").time
    assert stats.kstest(np.diff(times), gaps.cdf).pvalue > 1e-3


def test_users_processes_reach_compiled_state_at_the_right_time():
    def shocks(simulation):
        yield simulation.env.timeout(100)
        simulation.mechanism.reserve = 0.25
        yield simulation.env.timeout(200.5)
        simulation.bidder("ann").factor = 0
        yield simulation.env.timeout(99.5)
        simulation.market.distribution = stats.uniform(10, 1)

    market = PrivateValues(stats.uniform())
    run = assert_engines_agree(Scenario(market, SecondPrice(), {"ann": Shading(0.5)}, processes=[shocks]))
    assert run.summary.reason == "it was asked for"
    firsts = (
        "min(round) filter (reserve = 0.25), min(round) filter (bid = 0), min(round) filter (value >= 10)"
    )
    assert run.sql(f"select {firsts} from bids join rounds using (round)").values.tolist() == [
        [100, 301, 400]
    ]


def test_an_update_is_installed_after_its_delay_and_the_old_policy_sells_meanwhile():
    run = uniform_auction(LearnedReserve(0.1, every=100, delay=30.5)).run(250, seed=1)
    updates = run.updates()
    assert list(zip(updates.kind, updates.time, strict=True)) == [
        ("snapshot", 100),
        ("install", 130.5),
        ("snapshot", 200),
        ("install", 230.5),
    ]
    first, second = updates.reserve.dropna()
    assert run.table("rounds").reserve.tolist() == [0.1] * 131 + [first] * 100 + [second] * 19
    assert updates.auctions.dropna().tolist() == [100, 200]


def test_terms_freeze_when_an_auction_opens():
    def raise_reserve(simulation):
        yield simulation.env.timeout(5.1)
        simulation.mechanism.reserve = 2

    scenario = uniform_auction(network=Link(0.2), deadline=0.5, processes=[raise_reserve])
    assert (scenario.run(10, seed=1).table("rounds").revenue > 0).tolist() == [True] * 6 + [False] * 4
