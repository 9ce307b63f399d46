"""Agents that act when they like, and talk."""

import datetime
import decimal
import enum
import json
import math
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
import simpy
from helpers import assert_same_log, uniform_auction
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import AscendingClock, SecondPrice, Truthful, UniformPrice
from gavelsim.markets import Fixed, PrivateValues, UnitValues
from gavelsim.scenarios import load_scenario
from gavelsim.simulator import (
    NO_BID,
    AgentError,
    Announce,
    Bid,
    Bidder,
    Call,
    Deadline,
    InputError,
    Link,
    Poisson,
    Result,
    Scenario,
    Schedule,
    Seller,
)
from gavelsim.simulator.engine import clock, mailbox, processes, scheduler


@dataclass
class Scripted(Bidder):
    script: object

    def process(self, me):
        yield from self.script(me)


@dataclass
class BestOffer:
    round: int
    amounts: list


def on_each_call(act):
    def script(me):
        while True:
            call = yield me.receive(Call)
            yield from act(me, call) or ()

    return Scripted(script)


def against(bidder, rival=None, **settings):
    """Ann's value is 1. Bob's is 0.6, and he bids it."""
    bidders = {"ann": bidder, "bob": rival or Truthful()}
    return Scenario(PrivateValues([Fixed(1), Fixed(0.6)]), SecondPrice(), bidders, **settings)


def bidding_at(*plan):
    def act(me, call):
        for delay, amount in plan:
            yield me.until(call.item.time + delay)
            me.send(call.sender, Bid(call.round, amount))

    return on_each_call(act)


def test_a_bid_raised_before_the_deadline_wins():
    run = against(bidding_at((0, 0.1), (0.85, 0.8)), deadline=0.9).run(50, seed=1)
    ann = run.sql("from bids where bidder = 0")
    assert (ann.bid == 0.8).all() and (ann.allocation == 1).all() and (ann.payment == 0.6).all()
    sent = run.sql("select time, bid from events where round = 3 and sender = 'ann'")
    assert sent.values.tolist() == [[3, 0.1], [3.85, 0.8]]
    assert "at 3.85  ann bids 0.8" in run.story(3)


@pytest.mark.parametrize(
    ("plan", "row"), [([(0.95, 0.8)], (0.8, "late")), ([(0, 0.1), (0.95, 0.8)], (0.1, "on time"))]
)
def test_a_bid_after_the_close_is_logged_as_late_and_counts_for_nothing(plan, row):
    run = against(bidding_at(*plan), deadline=0.9).run(50, seed=1)
    assert run.sql("select distinct bid, status::varchar from bids where bidder = 0").values.tolist() == [
        [*row]
    ]
    assert len(run.sql("from events where status = 'late' and bid = 0.8")) == 50
    assert run.summary.payments[0] == 0


def test_a_bid_that_is_overtaken_by_a_later_one_does_not_replace_it():
    network = Link(stats.uniform(0, 0.2))
    run = against(bidding_at((0, 0.1), (0, 0.8)), network=network, deadline=0.9).run(200, seed=1)
    assert run.summary.payments[0] == pytest.approx(120)
    assert 60 < len(run.sql("from events where status = 'overtaken'")) < 140


def test_a_ring_of_two_among_three_cuts_revenue_to_five_twelfths():
    for ring, expected in ((True, 5 / 12), (False, 1 / 2)):
        revenue = load_scenario("cartel", {"ring": ring}).run(8_000, seed=1).table("rounds").revenue
        assert revenue.mean() == pytest.approx(expected, abs=4 * revenue.sem())


def test_any_dataclass_is_copied_logged_and_told():
    heard = []

    def tell(me, call):
        message = BestOffer(call.round, [call.value, math.nan])
        me.send("bob", message)
        message.amounts.clear()

    def listen(me):
        while True:
            message = yield me.receive(BestOffer)
            heard.append((me.now, me.sender, message.amounts[0]))

    run = against(on_each_call(tell), Scripted(listen), network=Link(0.125), deadline=0.5).run(2, seed=1)
    assert heard == [(0.25, "ann", 1), (1.25, "ann", 1)]
    event = run.sql("from events where kind = 'best-offer' and round = 1").iloc[0]
    assert (event.sender, event.receiver, event.sent, event.time) == ("ann", "bob", 1.125, 1.25)
    assert json.loads(event.detail) == {"round": 1, "amounts": [1, None]}
    assert "best-offer from ann to bob" in run.story(1)


def test_a_message_takes_its_own_route_and_may_be_lost():
    network = nx.Graph([("seller", name, {"latency": 0.25}) for name in ("ann", "bob")])
    network.add_edge("ann", "bob", latency=0.01, loss=0.3)
    talker = on_each_call(lambda me, call: me.send("bob", BestOffer(call.round, [])))
    offers = (
        against(talker, network=network, deadline=0.9)
        .run(1_000, 1)
        .sql("from events where kind = 'best-offer'")
    )
    assert stats.binomtest((offers.status == "lost").sum(), 1_000, 0.3).pvalue > 1e-3
    assert (offers.time - offers.sent)[offers.status == "on time"].values == pytest.approx(0.01)


class Spelled(Truthful):
    def process(self, me):
        yield from super().process(me)


@pytest.mark.parametrize("name", ["second-price", "multi-unit", "commons-learning"])
def test_the_default_process_spelled_out_gives_the_same_bids(name):
    plain = load_scenario(name)
    plain.network, plain.deadline = Link(stats.expon(scale=0.2), loss=0.05), 0.7
    first = plain.run(300, seed=1)
    plain.bidders = [Spelled()] * len(plain.bidders)
    second = plain.run(300, seed=1)
    for table in ("rounds", "bids"):
        assert first.table(table).equals(second.table(table))
    query = "select time, kind, sender, receiver, status, bid from events order by all"
    assert first.sql(query).equals(second.sql(query))


@given(st.floats(0.01, 0.9), st.sampled_from(["anew", "kept", "interrupted"]), st.integers(0, 9))
def test_a_receive_that_loses_a_race_swallows_nothing(patience, style, seed):
    rounds = []

    def wait(me, mail):
        try:
            if mail in (yield mail | me.env.timeout(patience * (100 if style == "interrupted" else 1))):
                rounds.append(mail.value.round)
        except simpy.Interrupt:
            pass

    def script(me):
        mail = me.receive(Call)
        while True:
            waiter = me.env.process(wait(me, mail))
            if waiter not in (yield waiter | me.env.timeout(patience)) and waiter.is_alive:
                waiter.interrupt()
            yield me.env.timeout(patience / 50)
            if style != "kept" or mail.triggered:
                mail = me.receive(Call)

    against(Scripted(script), arrivals=2, deadline=1.9, network=Link(stats.uniform(0, 0.5))).run(20, seed)
    assert rounds == list(range(20))


def test_a_mailbox_gives_the_oldest_message_of_the_kinds_asked_for():
    seen = []

    def script(me):
        yield me.until(2.5)
        for kinds in ((Result,), (), (), (Call,)):
            message = yield me.receive(*kinds)
            seen.append((type(message), message.round))
        for kind in (Call, Result):
            mail = me.receive(kind)
            seen.append(mail in (yield mail | me.env.timeout(0)))

    against(Scripted(script), deadline=0.25).run(3, seed=1)
    assert seen == [(Result, 0), (Call, 0), (Call, 1), (Call, 2), False, True]


def test_a_process_may_bid_steps_and_answer_a_clock():
    def steps(me, call):
        me.send(call.sender, Bid(call.round, Schedule(np.array([9.0]), np.array([2.0]), 1)))

    market = UnitValues(Fixed(1), supply=2, quantities=[2])
    bids = Scenario(market, UniformPrice(), [on_each_call(steps), Truthful()]).run(5, 1).table("bids")
    assert bids.allocation.tolist() == [2, 0] * 5
    stayer = on_each_call(
        lambda me, call: me.send(call.sender, Bid(call.round, float(call.item.price < 0.8)))
    )
    clock = Scenario(
        PrivateValues(Fixed(0.55)), AscendingClock(0.1), [stayer, Truthful()], network=Link(0.01)
    )
    assert clock.run(5, seed=1).summary.payments == pytest.approx([3, 0])


def test_a_seller_may_run_a_protocol_of_its_own():
    class BestAndFinal(Seller):
        def process(self, me):
            while True:
                round = (yield me.receive(Announce)).round
                for _ in range(2):
                    me.call(round)
                    while not isinstance(message := (yield me.receive(Bid, Deadline)), Deadline):
                        me.accept(message)
                    me.item(round).price = max(me.bids(round).values())
                me.close(round)

    class Topper(Bidder):
        def bid(self, item, value):
            return item.price + 0.1

    seller = BestAndFinal(PrivateValues(Fixed(0.6)), SecondPrice())
    run = Scenario(sellers=[seller], bidders=[Topper(), Truthful()], network=Link(0.1)).run(10, seed=1)
    assert run.summary.payments == pytest.approx([6, 0])
    assert len(run.sql("from events where kind = 'call'")) == 40


def test_a_market_may_open_rounds_when_it_is_asked_and_change_itself():
    class OnDemand(PrivateValues):
        def process(self, me):
            while True:
                offer = yield me.receive(BestOffer)
                self.distribution = Fixed(offer.amounts[0])
                yield me.announce(at=me.now)

    class Asker(Truthful):
        def process(self, me):
            for round in range(3):
                yield me.env.timeout(0.25)
                me.send("market", BestOffer(round, [round + 1]))
                me.send("seller", me.answer((yield me.receive(Call))))

    scenario = Scenario(OnDemand(Fixed(0)), SecondPrice(), [Asker()])
    assert scenario.run(3, 1).sql("select time, welfare from rounds").values.tolist() == [
        [0.25, 1],
        [0.5, 2],
        [0.75, 3],
    ]
    with pytest.raises(AgentError, match="no market announces round 3"):
        scenario.run(4, seed=1)


@pytest.mark.parametrize("engine", ["auto", "messages", "compiled"])
def test_a_bidder_cannot_change_the_sellers_terms_or_a_rivals_view(engine):
    class Tamperer(Bidder):
        def bid(self, item, value):
            seen, item.reserve = item.reserve, 0.0
            return value if seen == 0.5 else NO_BID

    honest = uniform_auction(SecondPrice(0.5)).run(300, seed=1)
    run = uniform_auction(SecondPrice(0.5), [Tamperer()] * 2).run(300, 1, engine=engine)
    assert run.table("rounds").equals(honest.table("rounds"))


def test_pausing_changes_nothing_for_agents_that_talk():
    scenario = load_scenario("sniping", {"extension": 0.2})
    scenario.sellers[0].arrivals = Poisson(3)
    paused = scenario.start(100, seed=1, log="full")
    for rounds in range(0, 100, 7):
        paused.advance(rounds)
    assert_same_log(paused.finish(), scenario.run(100, seed=1))


def heartbeat(me):
    while True:
        yield me.env.timeout(1)


def ping_pong(me):
    while True:
        me.send("bob" if me.name == "ann" else "ann", BestOffer(0, []))
        yield me.receive(BestOffer)


def spin(me):
    while True:
        yield me.env.timeout(0)


def late_reader(me):
    yield me.until(40)
    yield me.receive(Result)


@pytest.mark.parametrize(
    ("bidder", "settings", "cause"),
    [
        (
            on_each_call(lambda me, _: me.send("eve", BestOffer(0, []))),
            {},
            "to 'eve', but the agents are seller",
        ),
        (on_each_call(lambda me, _: me.send("bob", "hello")), {}, "must be an instance of a dataclass"),
        (on_each_call(lambda me, _: me.send("seller", Bid(7, 1))), {}, "bid in round 7, which is unknown"),
        (on_each_call(lambda me, _: me.send("seller", Bid(0, "1"))), {}, "a bid here is a number"),
        (on_each_call(lambda me, _: me.send("seller", Bid(0, math.nan))), {}, "bid nan in round 0"),
        (on_each_call(lambda me, _: me.send("sellr", Bid(0, 1))), {}, "to 'sellr', but the agents are"),
        (on_each_call(lambda me, _: [me.receive("call")]), {}, "name classes"),
        (on_each_call(lambda me, call: me.send("bob", call)), {}, "kept for the auction's own steps"),
        (on_each_call(lambda me, call: [me.until(call.deadline)]), {}, "give its seller one"),
        (on_each_call(lambda me, call: None), {}, "must answer every call"),
        (Scripted(heartbeat), {}, "must answer every call"),
        (Scripted(heartbeat), {"deadline": 0.5}, "left more than 50 Call messages unread"),
        (Scripted(late_reader), {"deadline": 0.5}, "left more than 20 Result messages unread"),
        (Scripted(ping_pong), {"rival": Scripted(ping_pong)}, "endless exchange"),
        (Scripted(spin), {}, "endless exchange"),
    ],
)
def test_a_mistake_in_a_process_names_the_agent(bidder, settings, cause, monkeypatch):
    monkeypatch.setattr(mailbox, "MAX_UNREAD", 50)
    monkeypatch.setattr(mailbox, "MAX_NOTICES", 20)
    monkeypatch.setattr(processes, "MAX_WAITING", 30)
    monkeypatch.setattr(clock, "MAX_AT_AN_INSTANT", 500)
    with pytest.raises(AgentError, match=cause) as stopped:
        against(bidder, **settings).run(100, seed=1)
    assert "ann (Scripted)" in str(stopped.value) or "bob (Scripted)" in str(stopped.value)


def test_a_silent_bidder_is_named_when_the_run_cannot_end():
    with pytest.raises(AgentError, match=r"cannot end: round 0 still waits for ann \(Scripted\)"):
        against(on_each_call(lambda me, call: None)).run(3, seed=1)


def test_results_that_a_process_never_asks_for_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(mailbox, "MAX_UNREAD", 50)
    monkeypatch.setattr(mailbox, "MAX_NOTICES", 20)
    assert against(bidding_at((0.5, 1)), deadline=0.9).run(200, seed=1).summary.revenue == pytest.approx(120)


def test_a_process_that_does_not_yield_and_a_bid_that_does_are_refused():
    class Plain(Bidder):
        def process(self, me):
            me.receive(Call)

    class Waits(Bidder):
        def bid(self, item, value):
            yield value

    with pytest.raises(InputError, match="ann is a Plain, whose process is no generator"):
        against(Plain())
    with pytest.raises(InputError, match="ann is a Waits, whose bid is a generator"):
        against(Waits())


@pytest.mark.parametrize("engine", ["auto", "messages"])
def test_an_agents_own_error_comes_through_as_it_is(engine):
    class Parses(Bidder):
        def bid(self, item, value):
            return json.loads("{" if item.round == 4 else "1")

    with pytest.raises(json.JSONDecodeError) as stopped:
        against(Parses()).run(9, seed=1, engine=engine)
    assert "at round 4" in stopped.value.__notes__[0]


def test_a_bid_that_the_seller_does_not_accept_is_logged_as_refused():
    class Picky(Seller):
        def take(self, me, bid):
            if bid.sender != "ann":
                me.accept(bid)

    base = against(Truthful())
    run = Scenario(sellers=[Picky(base.market, SecondPrice())], bidders=base.bidders).run(1, seed=1)
    bids = run.table("bids")
    assert (bids.status.tolist(), bids.bid.tolist(), bids.allocation.tolist()) == (
        ["refused", "on time"], [1, 0.6], [0, 1],
    )  # fmt: skip


def test_a_late_bid_in_the_last_round_is_logged_like_the_others():
    bids = against(bidding_at((0.95, 1.0)), deadline=0.9).run(3, seed=1).table("bids")
    assert bids[bids.bidder == 0].status.tolist() == ["late"] * 3


def test_what_a_process_logs_is_read_after_it_wakes_from_a_race():
    class Tally(Truthful):
        logged, paid = ("paid",), 0.0

        def process(self, me):
            while True:
                arrival = me.receive(Call, Result)
                yield arrival | me.env.timeout(5)
                if isinstance(message := arrival.value, Call):
                    me.send(message.sender, me.answer(message))
                else:
                    self.paid += message.payment

    bids = against(Tally()).run(3, seed=1).table("bids")
    assert bids[bids.bidder == 0].paid.tolist() == pytest.approx([0.6, 1.2, 1.8])


def test_of_two_receives_in_a_race_the_older_message_wins():
    seen = []

    def late(me):
        yield me.until(0.7)
        for _ in range(2):
            seen.extend(type(each) for each in (yield me.receive(Result) | me.receive(Call)).values())

    against(Scripted(late), deadline=0.5).run(2, seed=1)
    assert seen == [Call, Result]


def test_a_market_that_stops_announcing_is_named_while_others_keep_the_clock_going(monkeypatch):
    class Tired(PrivateValues):
        def process(self, me):
            yield me.announce()

    monkeypatch.setattr(scheduler, "MAX_LAST_EVENTS", 100)
    with pytest.raises(AgentError, match="no market announces round 1"):
        Scenario(Tired(Fixed(1)), SecondPrice(), [Scripted(heartbeat)], deadline=0.5).run(5, seed=1)


def test_a_sellers_process_may_change_its_market():
    class Upmarket(Seller):
        def process(self, me):
            me.env.process(super().process(me))
            yield me.until(1.5)
            self.market.distribution = Fixed(5)

    run = Scenario(sellers=[Upmarket(PrivateValues(Fixed(1)), SecondPrice())], bidders=[Truthful()] * 2).run(
        4, 1
    )
    assert run.table("rounds").revenue.tolist() == [1, 1, 5, 5]


def test_a_messages_fields_keep_their_values_in_the_log():
    note = BestOffer(0, [enum.Enum("Side", "BUY").BUY, datetime.date(2020, 1, 2), decimal.Decimal("1.50")])
    events = against(on_each_call(lambda me, _: me.send("bob", note)), deadline=0.5).run(1, 1).table("events")
    (detail,) = events[events.kind == "best-offer"].detail
    assert json.loads(detail)["amounts"] == ["BUY", "2020-01-02", "1.50"]
