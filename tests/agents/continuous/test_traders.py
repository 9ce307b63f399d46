from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_same_log
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import CallMarket, DoubleAuction, OrderBook, Trader, Truthful, ZeroIntelligence
from gavelsim.markets import TwoSidedValues
from gavelsim.scenarios import compare, load_scenario
from gavelsim.simulator import AgentError, Facts, Link, Market, Poisson, Scenario

UNIFORM = TwoSidedValues(stats.uniform(), stats.uniform())


def logged(scenario, rounds, seed=1):
    return scenario.start(rounds, seed, log="full").finish()


def test_random_quotes_without_loss_reach_96_percent_of_the_gains():
    scenario = load_scenario("double-auction", {"mechanism": "classic", "turns": 5_000 / 22})
    rounds = logged(scenario, 30).table("rounds")
    for ours, expected in ((rounds.welfare / 750, 0.964), (rounds.volume, 5.99), (rounds.price, 200)):
        assert ours.mean() == pytest.approx(expected, abs=3 * ours.sem())


def test_turns_come_as_a_poisson_process_and_quotes_are_uniform():
    exchange = DoubleAuction(TwoSidedValues(4, 6), arrivals=50, deadline=50)
    quotes = logged(Scenario(sellers=[exchange], bidders=[ZeroIntelligence(1, 9, turns=4)] * 2), 300).table(
        "quotes"
    )
    counts = np.bincount(2 * quotes["round"] + quotes.bidder, minlength=600)
    assert counts.mean() == pytest.approx(4, abs=4 * stats.sem(counts))
    assert counts.var() == pytest.approx(4, abs=4 * stats.sem((counts - 4) ** 2))
    for draws, law in (
        (quotes.time % 50, stats.uniform(0, 50)),
        (quotes.price[quotes.quantity > 0], stats.uniform(1, 3)),
        (quotes.price[quotes.quantity < 0], stats.uniform(6, 3)),
    ):
        assert stats.kstest(draws, law.cdf).pvalue > 0.001


@given(
    st.lists(st.sampled_from([0, 0.3, 1, 2.5, 7]), min_size=6, max_size=6),
    st.builds(Link, st.sampled_from([0, 0.1, stats.expon(0, 0.2)]), st.sampled_from([0, 0.3])),
    st.builds(OrderBook, st.booleans(), st.booleans()),
    st.sampled_from([None, 0.1, 1]),
    st.sampled_from([None, 0.02]),
)
def test_whatever_the_network_does_nobody_overtrades_or_loses_and_all_adds_up(
    units, link, rules, lot, patience
):
    market = TwoSidedValues(stats.uniform(0.4, 0.6), stats.uniform(0, 0.6), quantities=units)
    exchanges = {name: DoubleAuction(market, rules, Poisson(2)) for name in ("east", "west")}
    traders = [ZeroIntelligence(0, 1, turns=12, lot=lot, patience=patience)] * 6
    run = logged(Scenario(sellers=exchanges, bidders=traders, network=link), 4)
    bids, trades = run.table("bids"), run.table("trades")
    value, net, paid = (bids[name].to_numpy().reshape(4, 6) for name in ("value", "allocation", "payment"))
    assert (net * [1, 1, 1, -1, -1, -1] >= 0).all()
    assert (abs(net) <= np.array(units) + 1e-9).all()
    assert (trades.price <= value[trades["round"], trades.buyer]).all()
    assert (trades.price >= value[trades["round"], trades.seller]).all()
    assert (trades.quantity > 1e-6).all()
    for total, amount in ((net, trades.quantity), (paid, trades.quantity * trades.price)):
        assert total.sum(axis=1) == pytest.approx(0, abs=1e-12)
        np.subtract.at(total := total.copy(), (trades["round"], trades.buyer), amount)
        np.add.at(total, (trades["round"], trades.seller), amount)
        assert total == pytest.approx(0, abs=1e-12)


def test_a_trader_whose_fills_are_lost_still_trades_every_lot():
    exchange = DoubleAuction(TwoSidedValues(9, 1, quantities=3))
    traders = [ZeroIntelligence(4, 6, turns=150, lot=1)] * 2
    run = logged(Scenario(sellers=[exchange], bidders=traders, network=Link(0.001, loss=0.3)), 20)
    both_called = run.table("bids").groupby("round").called.count() == 2
    assert set(run.table("rounds").volume[both_called]) == {3}
    assert set(run.table("trades").quantity) == {1}
    assert "already filled" in set(run.table("quotes").fate)


class Dealers(Market):
    """Everyone would buy a unit at up to 4, and sell one at 6 or more."""

    def start(self, bidders):
        return Facts(bidders=bidders, kind="two-sided", steps=2)

    def reveal(self, item, values):
        for schedule in values.schedules:
            schedule.add(4, 1)
            schedule.add(6, -1)


@pytest.mark.parametrize("market", [TwoSidedValues(4, 6), Dealers()])
def test_an_impatient_trader_cancels_each_quote_in_its_own_time(market):
    traders = [ZeroIntelligence(0, 9, patience=0.05)] * 2
    quotes = logged(Scenario(sellers=[DoubleAuction(market)], bidders=traders), 3).table("quotes")
    lives = quotes.ended - quotes.time
    assert lives.max() == pytest.approx(0.05)
    assert lives[quotes.fate == "cancelled"].min() == pytest.approx(0.05)


class Curved(Market):
    """A buyer's units are worth 9, 6 and 2, and a seller's cost 1, 4 and 7. Neither lists them in order."""

    def start(self, bidders):
        return Facts(bidders=2, kind="two-sided", steps=3)

    def reveal(self, item, values):
        for value, cost in ((2, 4), (9, 7), (6, 1)):
            values.schedules[0].add(value, 1)
            values.schedules[1].add(cost, -1)


@dataclass
class Honest(Trader):
    def quote(self, turn):
        return turn.limit


def test_a_trader_takes_its_most_gainful_units_first():
    run = logged(Scenario(sellers=[DoubleAuction(Curved())], bidders=[Honest(turns=40)] * 2), 1)
    quoted = run.table("quotes").groupby("bidder").price.unique()
    assert [each.tolist() for each in quoted] == [[9, 6, 2], [1, 4, 7]]
    assert run.table("rounds")[["volume", "best_gains", "efficiency"]].values.tolist() == [[2, 10, 1]]


class Taker(Trader):
    def quote(self, turn):
        return turn.ask if turn.ask < 0.8 * turn.limit else None


def test_a_users_trader_sees_the_book_and_cancels_by_quoting_nothing():
    exchange = DoubleAuction(TwoSidedValues(5, 3))
    scenario = Scenario(
        sellers=[exchange], bidders=[Taker(), ZeroIntelligence(0, 9)], network=Link(0.02, 0.1)
    )
    run = logged(scenario, 40)
    quotes = run.table("quotes")
    bids, asks = quotes[quotes.bidder == 0], quotes[quotes.bidder == 1]
    assert bids.price.max() < 4
    assert set(bids.price) <= set(asks.price)
    assert {"filled", "cancelled"} <= set(bids.fate)


def test_a_trader_that_reads_prices_without_watching_them_is_told_so():
    class Peeking(ZeroIntelligence):
        def quote(self, turn):
            return turn.bid

    with pytest.raises(AgentError, match="watches = True"):
        logged(Scenario(sellers=[DoubleAuction(UNIFORM)], bidders=[Peeking(0, 1)] * 2), 1)


def test_traders_bid_once_in_a_sealed_market():
    def welfare(trader):
        return Scenario(UNIFORM, CallMarket(), [trader] * 6).run(30, seed=1).summary.welfare

    assert welfare(Honest()) == welfare(Truthful()) > welfare(ZeroIntelligence(0, 1)) > 0


def test_efficiency_is_welfare_against_that_of_a_truthful_call_market_on_the_same_seed():
    continuous = Scenario(sellers=[DoubleAuction(UNIFORM)], bidders=[ZeroIntelligence(0, 1, turns=4)] * 6)
    sealed = Scenario(UNIFORM, CallMarket(), [Truthful()] * 6)
    best = sealed.run(20, seed=1).table("rounds").welfare
    assert logged(continuous, 20).table("rounds").best_gains.to_numpy() == pytest.approx(best.to_numpy())
    rivals = {"continuous": continuous, "sealed": sealed}
    cells = compare(
        continuous, rivals, rounds=20, seeds=2, metrics=["welfare", "efficiency"], workers=1
    ).cells
    ours, theirs = (cells[cells.mechanism == name].set_index("seed") for name in rivals)
    assert ours.efficiency.to_numpy() == pytest.approx((ours.welfare / theirs.welfare).to_numpy())
    assert ours.efficiency.max() < 0.99


def test_overlapping_periods_on_a_lossy_network_resume_and_do_not_depend_on_the_log(tmp_path):
    scenario = Scenario(
        sellers=[DoubleAuction(UNIFORM, deadline=2.5)],
        bidders=[ZeroIntelligence(0, 1, turns=6, patience=0.2)] * 4,
        network=Link(stats.expon(0, 0.2), loss=0.1),
    )
    whole = scenario.run(40, seed=1)
    scenario.run(15, seed=1, out=tmp_path)
    assert_same_log(scenario.resume(tmp_path, 40), whole)
    assert scenario.run(40, seed=1, log="series").summary.payments == whole.summary.payments
    assert whole.summary.welfare > 0
