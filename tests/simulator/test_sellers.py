from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from helpers import assert_engines_agree, assert_same_log
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import (
    AscendingClock,
    BestResponse,
    Budgeted,
    FirstPrice,
    LearnedReserve,
    Pacing,
    PermitAuction,
    RentAccount,
    ReverseSecondPrice,
    SecondPrice,
    Truthful,
)
from gavelsim.markets import PrivateCosts, PrivateValues
from gavelsim.scenarios import audit, compare, load_scenario, report
from gavelsim.simulator import InputError, Link, Poisson, Scenario, Seller, resume

VALUES = PrivateValues(stats.uniform())


def exchanges(east=None, west=None, bidders=None, **settings):
    sellers = {
        "east": east or Seller(VALUES, SecondPrice()),
        "west's": west or Seller(VALUES, SecondPrice(0.5), 0.4),
    }
    return Scenario(sellers=sellers, bidders=bidders or [Truthful()] * 2, **settings)


def test_rounds_are_numbered_in_the_order_of_opening_and_totals_come_by_seller():
    run = assert_engines_agree(exchanges(discount=0.999), rounds=7_000)
    rounds = run.table("rounds")
    assert rounds.time.is_monotonic_increasing and rounds["round"].tolist() == list(range(7_000))
    assert rounds.seller[:5].tolist() == ["east", "west's", "west's", "west's", "east"]
    for name, count, mean in (("east", 2_000, 1 / 3), ("west's", 5_000, 5 / 12)):
        own, totals = rounds[rounds.seller == name], run.summary.sellers[name]
        assert (totals.rounds, len(own)) == (count, count)
        assert (totals.revenue, totals.welfare) == pytest.approx((own.revenue.sum(), own.welfare.sum()))
        assert own.revenue.mean() == pytest.approx(mean, abs=4 * own.revenue.sem())
    assert run.table("sellers").discounted_revenue.sum() == pytest.approx(run.summary.discounted.revenue)
    assert run.table("series").revenues.iloc[-1].tolist() == run.table("sellers").revenue.tolist()
    assert "west's asks bidder 0" in run.story(1) and "revenue of east" in str(run.summary)


def test_a_sellers_values_are_its_own_whoever_else_sells():
    def values(run, name):
        return run.sql(
            "select value from bids join rounds using (round) where seller = ? order by round, bidder", name
        ).value

    both = exchanges().run(700, seed=1)
    alone = Scenario(sellers={"east": Seller(VALUES, FirstPrice())}, bidders=[Truthful()] * 2).run(
        200, seed=1
    )
    assert (values(both, "east") == alone.table("bids").value).all()
    assert not set(values(both, "east")) & set(values(both, "west's"))


def test_the_short_form_is_one_seller():
    short = Scenario(VALUES, SecondPrice(0.2), [Truthful()] * 2, Poisson(2), deadline=0.1)
    long = Scenario(sellers=[Seller(VALUES, SecondPrice(0.2), Poisson(2), 0.1)], bidders=short.bidders)
    assert_same_log(short.run(100, seed=1), long.run(100, seed=1))


@given(st.floats(0.1, 20), st.floats(0, 2), st.sampled_from([0, 0.2]), st.integers(0, 99))
def test_one_budget_across_two_exchanges_is_never_overspent(budget, latency, loss, seed):
    sellers = [Seller(VALUES, each, Poisson(3), deadline=3) for each in (SecondPrice(0.3), FirstPrice())]
    bidders = [Budgeted(Truthful(), budget)] * 2
    scenario = Scenario(
        sellers=sellers, bidders=bidders, network=Link(stats.uniform(0, latency + 1e-9), loss)
    )
    paid = scenario.start(150, seed).finish().summary.payments
    assert 0 < max(paid) <= budget * (1 + 1e-12)


@pytest.mark.parametrize("latency", [0, 0.4])
def test_pacers_spend_nearly_all_of_each_budget_on_both_exchanges_and_no_more(latency):
    run = load_scenario("two-exchanges", {"latency": latency, "period": 3_000}).run(9_000, seed=1)
    spent = run.sql("select sum(payment) as spent from bids group by bidder, round // 3000").spent
    assert spent.between(0.9 * 150, 150 + 1e-9).all() and len(spent) == 12
    assert min(each.revenue for each in run.summary.sellers.values()) > 100


def test_each_seller_learns_and_logs_by_itself():
    east = Seller(VALUES, LearnedReserve(every=300, delay=20), Poisson(1))
    run = assert_engines_agree(exchanges(east, Seller(VALUES, RentAccount(stats.uniform()))))
    assert set(run.updates().sender) == {"east", "east's learner"}
    rounds = run.table("rounds")
    assert (rounds.west_s_balance.isna() == (rounds.seller == "east")).all()


def test_sellers_may_take_bids_in_different_ways_over_their_own_routes():
    network = nx.Graph(
        [("east", 0, {"latency": 0.25}), ("west's", 0, {"latency": 0.001}), (0, 1, {"latency": 0})]
    )
    run = exchanges(west=Seller(VALUES, AscendingClock(0.1)), network=network).run(40, seed=1)
    calls = run.sql(
        "select sender, max(time - sent) as took, count(*) from events "
        "where kind = 'call' group by 1 order by 1"
    )
    assert calls.took.tolist() == pytest.approx([0.25, 0.001])
    assert calls.iloc[:, 2].tolist() == [40, len(run.table("exchanges"))]


def test_a_seller_whose_rounds_run_out_leaves_the_rest_to_the_others():
    run = assert_engines_agree(exchanges(Seller(VALUES, SecondPrice(), [0.1, 0.5, 3.3])), rounds=600)
    assert run.sql("select time from rounds where seller = 'east'").time.tolist() == [0.1, 0.5, 3.3]


@pytest.mark.parametrize("network", [Link(), Link(stats.expon(), loss=0.1)])
@pytest.mark.parametrize("engine", ["messages", "compiled"])
def test_several_sellers_resume_from_saved_state(tmp_path, network, engine):
    deadline = 2 if network.loss else None
    east = Seller(
        PrivateValues(stats.uniform(), participants=2),
        LearnedReserve(every=70, delay=30),
        Poisson(2),
        deadline,
    )
    scenario = exchanges(
        east, Seller(VALUES, SecondPrice(), 0.7, deadline), [Budgeted(Truthful(), 40)] * 3, network=network
    )
    assert scenario.run(500, 1, tmp_path, engine=engine).manifest["checkpoint"]["state"]
    assert_same_log(resume(tmp_path, 900), scenario.run(900, seed=1))


def test_a_process_reaches_each_seller_by_name():
    def raise_floor(simulation):
        yield simulation.env.timeout(10)
        simulation.seller("east").mechanism.reserve = 2

    rounds = exchanges(processes=[raise_floor]).run(100, seed=1).table("rounds")
    assert np.array_equal(rounds.reserve == 2, (rounds.seller == "east") & (rounds.time >= 10))


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: replace(exchanges(), deadline=1), "each has its own deadline"),
        (lambda: replace(exchanges(), mechanism=SecondPrice()), "each has its own mechanism"),
        (lambda: Scenario(bidders=[Truthful()]), "needs a market and a mechanism"),
        (lambda: exchanges(east=SecondPrice()), "east is a SecondPrice: its class must derive from Seller"),
        (lambda: exchanges(bidders={"east": Truthful()}), "both named 'east'"),
        (lambda: exchanges(network=nx.Graph([("east", 0, {"latency": 1})])), 'no node "west\'s"'),
        (lambda: exchanges(Seller(PrivateCosts(1), ReverseSecondPrice())).run(5, 1), "differ in their kind"),
        (lambda: exchanges().start(5, 1).market, "name one"),
    ],
)
def test_sellers_that_cannot_work_are_refused(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()


def test_several_sellers_can_be_compared_and_reported_but_not_audited(tmp_path):
    comparison = compare(
        exchanges(), parameters={"sellers.mechanism.reserve": [0, 0.5]}, rounds=2_000, seeds=4, workers=1
    )
    revenue = comparison.cells.groupby("sellers.mechanism.reserve").revenue.mean()
    assert revenue.tolist() == pytest.approx([1 / 3, 5 / 12], abs=4 * 0.27 / 8_000**0.5)
    report(exchanges().run(50, seed=1), tmp_path / "page.html")
    assert "west&#39;s" in (tmp_path / "page.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="no sellers"):
        audit(exchanges())


LEARNERS = {
    "reserve": lambda: Seller(VALUES, LearnedReserve(every=40, delay=2.2), 1.0, 0.9),
    "bank": lambda: Seller(VALUES, RentAccount(stats.uniform())),
    "permits": lambda: replace(
        load_scenario("permits").sellers_by_name()["seller"], mechanism=PermitAuction(cap=50, decline=0.1)
    ),
}


@pytest.mark.parametrize(
    ("name", "engine"),
    [("reserve", "compiled"), *((name, "auto") for name in LEARNERS), ("reserve", "messages")],
)
def test_a_mechanism_counts_only_its_own_sellers_rounds(name, engine):
    east = LEARNERS[name]()
    west = replace(east, arrivals=0.3, deadline=east.deadline and 0.2)
    bidders = load_scenario("permits").bidders if name == "permits" else [Truthful()] * 2
    both = Scenario(sellers={"east": east, "west": west}, bidders=bidders).run(1_300, 1, engine=engine)
    alone = Scenario(sellers={"east": east}, bidders=bidders).run(300, 1)
    own = both.table("rounds").query("seller == 'east'")
    assert own.revenue.tolist() == alone.table("rounds").revenue.tolist()


def test_a_seller_listed_twice_is_two():
    twin = Seller(VALUES, LearnedReserve(every=50))
    simulation = exchanges(twin, twin).start(10, seed=1)
    east, west = simulation.seller("east"), simulation.seller("west's")
    assert east.mechanism is not west.mechanism and east.market is not west.market


@pytest.mark.parametrize("engine", ["auto", "compiled"])
def test_rounds_that_close_at_one_instant_do_so_in_order_on_every_engine(engine):
    graph = nx.Graph()
    for seller, latency in (("east", 0.75), ("west's", 0.25)):
        graph.add_edges_from([(seller, 0), (seller, 1)], latency=latency)
    # East's round 0 and west's round 2 both get their last bid at 1.5.
    sellers = Seller(VALUES, SecondPrice(), 2.0), Seller(VALUES, SecondPrice(), 1.0)
    scenario = exchanges(*sellers, [Pacing(20, 400)] * 2, network=graph)
    assert_same_log(scenario.run(400, 1, engine=engine), scenario.run(400, 1, engine="messages"))


def test_a_fast_seller_does_not_make_a_budget_forget_a_slow_sellers_round():
    slow, fast = Seller(VALUES, SecondPrice(), 3_000, 2_500), Seller(VALUES, SecondPrice(2), 1)
    run = exchanges(slow, fast, [Budgeted(Truthful(), 3)]).run(30_000, seed=1, log="full")
    # A lone bidder pays nothing, so its budget never binds.
    assert run.sql("from bids where bid < value").empty


def test_a_buyer_who_plans_against_one_seller_is_refused_by_two():
    buyer = BestResponse(RentAccount(stats.uniform()), stats.uniform(), 0.5, rounds=3)
    with pytest.raises(InputError, match="one seller's only buyer"):
        exchanges(bidders=[buyer]).run(10, seed=1)
