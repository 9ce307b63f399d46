from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
from helpers import assert_engines_agree, assert_same_log, uniform_auction
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import AscendingClock, LearnedReserve, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import NO_BID, Bidder, InputError, Link, Poisson, Scenario


@dataclass
class Moody(Bidder):
    """Its bids depend on the order of all that it has been sent."""

    mood: float = 0.5

    def bid(self, item, value):
        self.mood = 0.9 * self.mood + 0.1 * self.random.uniform()
        return value * self.mood if value > 0.1 else NO_BID

    def observe(self, item, result):
        self.mood = 0.5 * self.mood + 0.3 * result.feedback + 0.1 * (result.bid > NO_BID) + result.payment / 9


def test_the_share_of_late_and_lost_bids_matches_the_closed_form():
    scenario = uniform_auction(network=Link(stats.expon(scale=0.2), loss=0.1), deadline=0.5)
    status = scenario.run(5_000, seed=1).table("bids").status
    in_time = stats.gamma(2, scale=0.2).cdf(0.5)
    chances = {"not called": 0.1, "lost": 0.09, "late": 0.81 * (1 - in_time), "on time": 0.81 * in_time}
    counts = status.value_counts()[list(chances)]
    assert stats.chisquare(counts, len(status) * np.array([*chances.values()])).pvalue > 1e-3


@given(
    latency=st.floats(0.01, 2),
    loss=st.sampled_from([0, 0.3]),
    deadline=st.floats(0, 3),
    arrivals=st.sampled_from([1.0, 0.1, Poisson(1)]),
)
def test_every_auction_clears_on_exactly_its_own_bids_that_came_in_time(latency, loss, deadline, arrivals):
    network = Link(stats.expon(scale=latency), loss)
    scenario = uniform_auction(bidders=3, network=network, deadline=deadline, arrivals=arrivals)
    run = scenario.start(60, seed=1, log="full").finish()
    bids, rounds = run.table("bids"), run.table("rounds")
    assert (bids.bid.dropna() == bids.value[bids.bid.notna()]).all()
    in_time = bids.received <= rounds.closed.repeat(3).values
    assert (in_time == (bids.status == "on time")).all()
    counted = np.sort(bids.bid.where(in_time, 0).values.reshape(60, 3))
    assert (rounds.revenue == counted[:, 1]).all()
    assert (rounds.welfare == counted[:, 2]).all()
    assert rounds.closed.values == pytest.approx(rounds.time.values + deadline)


def test_a_bid_that_arrives_exactly_at_the_deadline_counts_despite_rounding():
    network = nx.Graph([("seller", "hub", {"latency": 0.05}), ("hub", 0, {"latency": 0.1})])
    run = uniform_auction(bidders=1, network=network, deadline=0.3, arrivals=0.3).run(2_000, seed=1)
    assert set(run.table("bids").status) == {"on time"}
    assert (
        run.table("events")["round"].where(lambda _: run.table("events").kind == "close").dropna().is_unique
    )


def test_messages_take_the_quickest_path_to_a_bidder_found_by_name():
    network = nx.Graph()
    network.add_edge("seller", "far away", latency=5)
    nx.add_path(network, ["seller", "near", "far away"], latency=0.125)
    bidders = {"far away": Truthful(), "near": Truthful()}
    run = uniform_auction(bidders=bidders, network=network).run(3, seed=1)
    arrivals = run.sql("select sender, time from events where kind = 'bid' and round = 0")
    assert arrivals.values.tolist() == [["near", 0.25], ["far away", 0.5]]


@pytest.mark.parametrize(
    "settings",
    [
        {"network": Link(stats.expon(scale=0.2), loss=0.05), "deadline": 0.5},
        {"network": Link(stats.uniform(0, 0.4))},
        {"network": Link(0.05), "deadline": 0.1, "arrivals": 0.1},
        {"deadline": 1.0},
    ],
)
def test_both_engines_agree_on_slow_links(settings):
    scenario = uniform_auction(LearnedReserve(every=150, delay=3.05), [Truthful(), Moody()], **settings)
    assert_engines_agree(scenario, rounds=1_000)


def test_latency_inside_the_round_stays_compiled_whatever_the_stragglers():
    scenario = uniform_auction(network=Link(stats.lognorm(2, scale=0.1)), deadline=0.5)
    assert assert_engines_agree(scenario).summary.reason == "it was asked for"


@given(
    latency=st.sampled_from([0.0, 0.125, stats.expon(scale=0.3), stats.lognorm(2, scale=0.1)]),
    loss=st.sampled_from([0, 0.2]),
    deadline=st.sampled_from([None, 0, 0.25, 3]),
    arrivals=st.sampled_from([0.125, Poisson(5)]),
    participants=st.sampled_from([None, stats.randint(0, 4)]),
)
def test_overlapping_auctions_give_the_same_log_with_and_without_messages(
    latency, loss, deadline, arrivals, participants
):
    def nudge(simulation):
        while True:
            yield simulation.env.timeout(1.125)
            simulation.bidders[1].mood = simulation.revenue % 1

    scenario = Scenario(
        PrivateValues(stats.uniform(), participants=participants),
        LearnedReserve(every=40, delay=0.375),
        [Truthful(), Moody(), Moody()],
        arrivals,
        Link(latency, 0 if deadline is None else loss),
        deadline,
        processes=[nudge],
    )
    looped, sent = (scenario.start(150, 1, log="full", engine=each).finish() for each in ("auto", "messages"))
    assert_same_log(looped, sent, views=False)


@pytest.mark.parametrize("participants", [None, stats.randint(0, 4)])
def test_overlapping_auctions_compile_and_resume(participants, tmp_path):
    market, link = (
        PrivateValues(stats.uniform(), participants=participants),
        Link(stats.lognorm(1.5, scale=0.3), 0.1),
    )
    bidders = [Truthful(), Moody(), Moody()]
    scenario = Scenario(market, LearnedReserve(every=400, delay=3), bidders, Poisson(5), link, deadline=1.5)
    unbroken = assert_engines_agree(scenario)
    assert scenario.run(700, 1, tmp_path, engine="compiled").manifest["checkpoint"]["state"]
    assert_same_log(scenario.resume(tmp_path, 2_000), unbroken)


def test_a_clock_over_slow_links_runs_on_messages_and_says_why():
    with pytest.raises(InputError, match="many messages in a round, which take time"):
        uniform_auction(AscendingClock(0.1), network=Link(0.01)).run(10, seed=1, engine="compiled")


def test_a_sequential_mechanism_refuses_overlap():
    class Account(SecondPrice):
        sequential = True

    with pytest.raises(InputError, match="Account needs each round to close before the next opens"):
        uniform_auction(Account(), deadline=1.5).run(10, seed=1)


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (lambda: Link(loss=0.1), "set a deadline"),
        (lambda: Link(stats.norm()), "can be negative"),
        (lambda: nx.Graph([("seller", i, {"delay": 1}) for i in (0, 1)]), "no edge .* has a latency"),
        (lambda: nx.Graph([("seller", 0)]), "no path .* 'bidder 1' or 1"),
        (lambda: nx.Graph([("seller", 0, {"latency": -1})]), "edge from 'seller' to 0, latency is -1"),
    ],
)
def test_a_bad_network_is_refused(network, cause):
    with pytest.raises(InputError, match=cause):
        uniform_auction(network=network())


def test_bidders_who_share_only_a_bound_method_act_in_the_order_that_their_calls_arrive():
    class Counter:
        count = 0

        def next(self):
            self.count += 1
            return self.count

    class Queues(Bidder):
        def __init__(self, take):
            self.take = take

        def bid(self, item, value):
            return self.take()

    counter = Counter()
    bidders = [Queues(counter.next) for _ in range(3)]
    bids = uniform_auction(bidders=bidders, network=Link(stats.uniform(0, 0.1))).run(20, 1).table("bids")
    assert bids.sort_values("called").bid.tolist() == list(range(1, 61))
