import json
import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from scipy import stats

from gavelsim.agents import (
    CallMarket,
    Cancel,
    DoubleAuction,
    OrderBook,
    Quote,
    Shading,
    Subscribe,
    Truthful,
    ZeroIntelligence,
)
from gavelsim.markets import PrivateValues, TwoSidedValues
from gavelsim.simulator import (
    NO_BID,
    AgentError,
    Bid,
    Bidder,
    Call,
    Facts,
    InputError,
    Link,
    Market,
    Poisson,
    Scenario,
    Schedule,
)


class Planned(Bidder):
    """Sends each message at its time."""

    def __init__(self, *plan):
        self.plan = plan

    def process(self, me):
        call = yield me.receive(Call)
        for time, message in self.plan:
            yield me.until(time)
            me.send(call.sender, message)


class Dealers(Market):
    """Everyone would buy five units at up to 10, and sell five at 10 or more."""

    def start(self, bidders):
        return Facts(bidders=bidders, kind="two-sided", steps=2)

    def reveal(self, item, values):
        for seat in range(item.seats):
            values.value[seat] = 10
            values.schedules[seat].add(10, 5)
            values.schedules[seat].add(10, -5)


def buy(*terms):
    return Quote(0, "buy", *terms)


def sell(*terms):
    return Quote(0, "sell", *terms)


def played(*plans, market=None, rules=None, **settings):
    exchange = DoubleAuction(market or Dealers(), rules or OrderBook())
    scenario = Scenario(sellers=[exchange], bidders=[Planned(*plan) for plan in plans], **settings)
    return scenario.start(1, 1, log="full").finish()


def trades(run):
    return run.table("trades")[["buyer", "seller", "price", "quantity"]].values.tolist()


def told(run, kind, bidder):
    messages = run.table("messages")
    own = messages[(messages.kind == kind) & (messages.receiver == f"bidder {bidder}")]
    return [json.loads(detail) for detail in own.detail]


def test_an_order_takes_the_best_price_first_then_the_oldest_and_the_rest_stands():
    run = played(
        [(0.1, sell(7, 1))], [(0.2, sell(5, 1))], [(0.3, sell(7, 2))], [(0.4, buy(8, 5))], [(0.5, sell(1, 3))]
    )
    assert trades(run) == [[3, 1, 5, 1], [3, 0, 7, 1], [3, 2, 7, 2], [3, 4, 8, 1]]
    assert run.summary.payments == [-7, -5, -14, 34, -8]
    assert run.table("bids").allocation.tolist() == [-1, -1, -2, 5, -1]
    assert run.table("rounds")[["price", "volume"]].values.tolist() == [[34 / 5, 5]]
    assert run.table("quotes").fate.tolist() == ["filled"] * 4 + ["expired"]
    assert [(each["price"], each["filled"]) for each in told(run, "fill", 3)] == [
        (5, 1),
        (7, 2),
        (7, 4),
        (8, 5),
    ]


def test_time_priority_goes_by_arrival_and_not_by_sending():
    network = nx.Graph()
    network.add_weighted_edges_from([("seller", 0, 0.2), ("seller", 1, 0.01), ("seller", 2, 0)], "latency")
    run = played([(0.3, sell(5))], [(0.4, sell(5))], [(0.9, buy(5))], network=network)
    assert trades(run) == [[2, 1, 5, 1]]


@pytest.mark.parametrize(("again", "seller"), [(sell(5, 1), 0), (sell(5, 3), 1)])
def test_a_new_quote_keeps_its_place_only_if_it_asks_no_more(again, seller):
    run = played([(0.1, sell(5, 2)), (0.3, again)], [(0.2, sell(5))], [(0.4, buy(5))])
    assert trades(run) == [[2, seller, 5, 1]]


@pytest.mark.parametrize(("sent", "reason", "filled"), [(0.45, "cancelled", 0), (0.55, "filled", 1)])
def test_a_cancel_can_lose_the_race_with_a_fill(sent, reason, filled):
    run = played([(0.2, sell(5)), (sent, Cancel(0))], [(0.5, buy(6))], network=Link(0.1))
    assert told(run, "removed", 0) == [{"round": 0, "order": 0, "filled": filled, "reason": reason}]
    assert len(trades(run)) == filled


def test_a_quote_that_crosses_its_fill_on_the_way_does_not_trade_again():
    run = played([(0.2, sell(5)), (0.55, sell(4))], [(0.5, buy(6, 2))], network=Link(0.1))
    assert trades(run) == [[1, 0, 5, 1]]
    assert [each["reason"] for each in told(run, "removed", 0)] == ["already filled"]


def test_nobody_trades_with_itself():
    run = played([(0.1, sell(5, 1, 0)), (0.3, buy(9, 1, 1))], [(0.2, sell(7))])
    assert trades(run) == [[0, 1, 7, 1]]
    assert run.table("quotes").fate[0] == "self-trade"


def test_the_classic_rules_turn_worse_quotes_away_and_empty_the_book():
    plans = (
        [(0.1, buy(5))],
        [(0, Subscribe(0)), (0.2, buy(4)), (0.3, buy(6))],
        [(0.4, sell(1)), (0.5, sell(1, 2))],
    )
    assert trades(played(*plans)) == [[1, 2, 6, 1], [0, 2, 5, 1]]
    run = played(*plans, rules=OrderBook(improving=True, empties=True))
    assert run.table("quotes").fate.tolist() == ["emptied", "not improving", "filled", "filled", "expired"]
    assert [each["reason"] for each in told(run, "removed", 1)] == ["not improving"]
    assert not told(run, "removed", 0)


def test_only_subscribers_hear_the_best_prices_and_only_when_they_change():
    run = played(
        [(0.15, Subscribe(0))], [(0.1, sell(7)), (0.2, sell(8, 1, 1))], [(0.3, buy(3)), (0.4, buy(7))]
    )
    heard = [(each["bid"], each["ask"], each["last"]) for each in told(run, "top-of-book", 0)]
    assert heard == [("-inf", 7, None), (3, 7, None), ("-inf", 8, 7)]
    assert not told(run, "top-of-book", 1)


def test_a_quote_counts_up_to_the_deadline_and_the_story_tells_it_all():
    run = played([(0.3, sell(5, 2))], [(0.75, buy(6))], [(0.875, buy(9))], network=Link(0.25))
    assert trades(run) == [[1, 0, 5, 1]]
    assert run.sql("select status from events where kind = 'quote'").status.tolist() == ["on time"] * 2 + [
        "late"
    ]
    for line in (
        "the seller tells bidder 0 that trading is open",
        "bidder 0 offers to sell 2 at 5\n",
        "bidder 1 is told of a trade: it buys 1 at 5\n",
        "bidder 2 offers to buy 1 at 9 (late: it does not count)",
    ):
        assert line in run.story(0)


@pytest.mark.parametrize(
    ("messages", "error"),
    [
        ([buy(math.nan)], "its price must be a finite number"),
        ([buy("3")], "its price must be a finite number"),
        ([buy(3, -1)], "its quantity must be finite and above 0"),
        ([Quote(0, "bid", 3)], 'its side must be "buy" or "sell"'),
        ([buy(3, 1, "first")], "its order must be a whole number"),
        ([Quote(7, "buy", 3)], "has opened no such round"),
        ([buy(0), Cancel(0, 4)], "no such order"),
        ([buy(0), sell(9)], "order 0 is on the other side"),
        ([sell(9)], r"\(Planned\) offered to sell at 9.0 in round 0, but has nothing to sell"),
        ([buy(5, 1, 0), buy(5, 1, 1)], "bought 2.0 in round 0, but wants only 1"),
        ([Bid(0, 3.0)], "a bid here is a Schedule"),
    ],
)
def test_a_traders_mistake_is_named(messages, error):
    with pytest.raises(AgentError, match=f"bidder 0.*{error}"):
        played(
            [(0.2, each) for each in messages], [(0.1, sell(1, 2))], market=TwoSidedValues(5, 1, 1, [1, 2])
        )


def test_rounding_never_makes_a_last_moment_quote_late():
    class Sniper(Bidder):
        def process(self, me):
            while True:
                call = yield me.receive(Call)
                me.env.process(self.snipe(me, call))

        def snipe(self, me, call):
            yield me.until(call.deadline - 0.07)
            me.send(call.sender, Quote(call.round, "buy", 9))

    exchange = DoubleAuction(TwoSidedValues(9, 1), arrivals=Poisson(50), deadline=0.5)
    run = Scenario(sellers=[exchange], bidders=[Sniper(), Truthful()], network=Link(0.07)).run(50, seed=1)
    assert set(run.table("rounds").volume) == {1}
    assert set(run.table("messages").status) == {"on time"}


def test_a_quote_sent_before_its_period_opens_is_not_late():
    bidders = [Planned((0.95, Quote(1, "buy", 9))), Truthful()]
    run = Scenario(sellers=[DoubleAuction(TwoSidedValues(9, 1))], bidders=bidders, network=Link(0.1)).run(
        2, 1
    )
    assert trades(run) == [[0, 1, 9, 1]]
    assert set(run.table("messages").status) == {"on time"}


def test_the_story_gives_a_seller_a_cost_and_an_ask():
    story = (
        Scenario(sellers=[DoubleAuction(TwoSidedValues(9, 1))], bidders=[Truthful()] * 2).run(1, 1).story(0)
    )
    for line in ("0 alone learns its value, 9", "1 alone learns its cost, 1", "0 bids 9", "1 asks 1"):
        assert f"bidder {line}" in story


def test_a_cancel_of_a_quote_that_may_have_been_lost_is_no_mistake():
    run = played([(0.2, Cancel(0, 4))], network=Link(stats.uniform(0, 0.01)))
    assert told(run, "removed", 0)[0]["reason"] == "unknown"


def test_a_quote_to_a_sealed_market_is_not_ignored():
    with pytest.raises(AgentError, match="takes only a Bid"):
        Scenario(Dealers(), CallMarket(), [Planned((0.1, buy(5)))], deadline=0.5).run(1, seed=1)


def test_a_busy_last_period_runs_to_its_deadline(monkeypatch):
    monkeypatch.setattr("gavelsim.simulator.engine.scheduler.MAX_LAST_EVENTS", 20)
    exchange = DoubleAuction(TwoSidedValues(1, 3), deadline=10)
    run = Scenario(sellers=[exchange], bidders=[ZeroIntelligence(0, 4, turns=100)] * 2).run(1, seed=1)
    assert run.table("quotes").time.max() > 9


def test_a_later_bid_replaces_all_the_steps_of_the_last():
    def bid(*prices):
        return Bid(0, Schedule(np.array(prices), np.ones(len(prices)), len(prices)))

    run = played([(0.1, bid(9.0, 8.0, 7.0)), (0.2, bid(NO_BID, 6.0))], [(0.3, sell(1, 5))])
    assert trades(run) == [[0, 1, 6, 1]]


def test_plain_bids_are_limit_orders_and_those_of_one_instant_draw_lots():
    scenario = Scenario(sellers=[DoubleAuction(TwoSidedValues(10, 2))], bidders=[Shading(0.5), Truthful()])
    prices = scenario.run(400, seed=1).table("trades").price
    assert len(prices) == 400
    assert set(prices) == {2, 5}
    assert prices.mean() == pytest.approx(3.5, abs=4 * prices.sem())


def test_a_period_is_recorded_without_waiting_for_bids_that_traders_never_send():
    scenario = Scenario(sellers=[DoubleAuction(TwoSidedValues(3, 1))], bidders=[ZeroIntelligence(0, 4)] * 2)
    simulation = scenario.start(10, seed=1)
    simulation.advance(5)
    assert simulation._scheduler.log.ledger.rounds == 5


def test_settings_that_cannot_work_are_refused():
    market = TwoSidedValues(3, 1)
    scenario = Scenario(sellers=[DoubleAuction(market)], bidders=[Truthful()] * 2)
    for make, error in [
        (lambda: DoubleAuction(market, deadline=None), "must last"),
        (lambda: DoubleAuction(market, CallMarket()), "not CallMarket"),
        (lambda: OrderBook(improving="no"), "True or False"),
        (lambda: ZeroIntelligence(4, 0), "high is 0"),
        (lambda: ZeroIntelligence(0, 4, lot=0), "lot is 0"),
        (lambda: Scenario(market, OrderBook(), [Truthful()] * 2).run(1, 1), r"sellers=\[DoubleAuction"),
        (
            lambda: replace(scenario, sellers=[DoubleAuction(PrivateValues(stats.uniform()))]).run(1, 1),
            "not fit",
        ),
        (lambda: scenario.run(1, 1, engine="compiled"), "a process of its own"),
    ]:
        with pytest.raises(InputError, match=error):
            make()
