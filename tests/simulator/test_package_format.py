from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import assert_engines_agree, assert_same_log
from hypothesis import given
from hypothesis import strategies as st
from package_cases import Greedy, synergy
from scipy import stats

from gavelsim.agents import EXP3, Autobidder, Budgeted, Entrant, SecondPrice, Shading, Truthful
from gavelsim.markets import LLG, BundleValues, SingleMinded
from gavelsim.simulator import (
    NO_BID,
    AgentError,
    Bid,
    Bidder,
    Call,
    InputError,
    Link,
    PackageBook,
    PackageFacts,
    PackageMarket,
    PackageMechanism,
    Packages,
    Result,
    Scenario,
    bundle_of,
    goods_in,
)

GOODS = st.sets(st.integers(0, 129) | st.sampled_from([0, 63, 64, 127]), max_size=4)


@given(st.lists(st.tuples(st.floats(-1, 9), GOODS), max_size=20), GOODS, GOODS)
def test_packages_behave_as_sets_do(listed, some, others):
    packages, held = Packages(130), some | others
    for price, goods in listed:
        packages.add(price, goods)
    assert goods_in(bundle_of(held, 130)) == sorted(held)
    assert packages.worth(bundle_of(held, 130)) == max(
        [0, *(price for price, goods in listed if goods <= held)]
    )
    assert packages.highest() == max([NO_BID, *(price for price, _ in listed)])
    for row, (_, goods) in enumerate(listed):
        assert packages.goods_in(row) == sorted(goods)
        assert all(packages.has(row, good) == (good in goods) for good in held | goods)


def test_a_book_refuses_what_would_mix_up_its_seats():
    book = PackageBook(goods=2, seats=2)
    book.add(0, 1.0, [0])
    book.add(1, 1.0, [1])
    for seat, goods, words in [
        (0, [0], "added together"),
        (2, [0], "no such seat"),
        (1, [2], "numbered from 0"),
    ]:
        with pytest.raises(IndexError, match=words):
            book.add(seat, 1.0, goods)


@dataclass
class Fixed(Bidder):
    """Bid on the same bundles whatever they are worth."""

    listed: list

    def bid_packages(self, item, values, bids):
        for price, goods in self.listed:
            bids.add(price, goods)


def two_goods(*bidders, mechanism=None, **settings):
    market = SingleMinded([["A"], ["B"], ["A", "B"]], [3, 4, 6])
    return Scenario(market, mechanism or Greedy(), [*bidders, *[Truthful()] * (3 - len(bidders))], **settings)


def test_the_log_has_each_bid_and_a_larger_bundle_is_worth_what_it_holds(tmp_path):
    run = two_goods(Fixed([(1, [1]), (NO_BID, [0]), (7, [0, 1])]), Fixed([])).run(1, seed=1, out=tmp_path)
    assert pq.read_table(tmp_path / "packages").to_pylist() == [
        {"round": 0, "bidder": 0, "price": 1, "goods": ["B"], "won": False},
        {"round": 0, "bidder": 0, "price": 7, "goods": ["A", "B"], "won": True},
        {"round": 0, "bidder": 2, "price": 6, "goods": ["A", "B"], "won": False},
    ]
    bids = run.table("bids").fillna(-1)[["value", "bid", "allocation", "worth", "payment"]]
    assert bids.values.tolist() == [[3, 7, 1, 3, 7], [4, -1, 0, 0, 0], [6, 6, 0, 0, 0]]
    for line in (
        "bidder 0 bids 7 for {A, B}, or 1 for {B}",
        "bidder 1 abstains",
        "bidder 0 is told that it wins {A, B} and pays 7",
        "bidder 2 is told that it wins nothing and pays 0",
    ):
        assert line in run.story(0)


def test_goods_that_a_bidder_does_not_want_are_worth_nothing():
    summary = two_goods(Fixed([(9, [1])])).run(1, seed=1).summary
    assert (summary.welfare, summary.utilities[0]) == (0, -9)


class Returning(Bidder):
    def bid_packages(self, item, values, bids):
        return values


class Listing(PackageMarket):
    def start(self, bidders):
        return PackageFacts(bidders=bidders, goods=("A",), packages=1)

    def list_packages(self, item, book):
        return [(0, 1.0, [0])]


def test_a_list_of_goods_is_not_taken_for_a_bundle():
    with pytest.raises(AgentError, match="is not a bundle"):
        Packages(2).add_bundle(1.0, [1])
    with pytest.raises(AgentError, match="is not a bundle"):
        Packages(2).worth([1])


@dataclass
class Awarding(PackageMechanism):
    rows: tuple
    allocation: float = 0.0

    def clear_packages(self, item, bids, outcome):
        bids.bundles[:] = 0
        outcome.won[:], outcome.allocation[0] = self.rows, self.allocation


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (
            two_goods(mechanism=Awarding((0, -1, 2))),
            "gave bidder 2 a good in round 0 that another bidder also won",
        ),
        (
            two_goods(mechanism=Awarding((1, -1, -1))),
            "gave bidder 0 row 1 in round 0, which is not among its",
        ),
        (two_goods(mechanism=Awarding((-1, -1, -1), 1.0)), r"set outcome.won\[seat\]"),
        (two_goods(Fixed([(1, [])])), "bundle that is empty"),
        (two_goods(Fixed([(1, ["A"])])), "list their numbers"),
        (two_goods(Fixed([(1, [False, False])])), "list their numbers"),
        (two_goods(Fixed([(1, 0)])), "list their numbers"),
        (Scenario(Listing(), Greedy(), [Truthful()]), "returned something from list_packages"),
        (two_goods(Returning()), "returned something from bid_packages"),
        (two_goods(Fixed([(1, [0])] * 9 + [(np.nan, [0])])), "bid nan in round 0"),
        (two_goods(Fixed([(1, [0])] * 10_002)), "past its 10,003 package bids: raise spare_bids"),
    ],
)
def test_a_broken_rule_is_named(scenario, words):
    with pytest.raises(AgentError, match=words):
        scenario.run(1, seed=1)


def test_agents_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="has no method clear_packages"):
        two_goods(mechanism=PackageMechanism())
    with pytest.raises(InputError, match="has no method list_packages"):
        Scenario(PackageMarket(), Greedy(), [Truthful()])
    with pytest.raises(InputError, match="the market has packages of goods"):
        two_goods(mechanism=SecondPrice()).run(1, seed=1)
    with pytest.raises(InputError, match="or packages, use Pacing"):
        two_goods(Autobidder(target_roas=2)).run(1, seed=1)


class Reviser(Bidder):
    logged = ("won",)
    won = -1

    def process(self, me):
        while True:
            call = yield me.receive(Call)
            me.send(call.sender, me.answer(call))
            for time, price in ((0.3, 8.0), (0.6, 99.0)):
                yield me.until(call.item.time + time)
                bid = Packages(call.values.goods)
                bid.add(price, call.values.goods_in(0))
                me.send(call.sender, Bid(call.round, bid))
                bid.prices[0] = 0.0
            self.won = (yield me.receive(Result)).goods[0]

    def bid(self, item, value):
        return value


def test_a_process_replaces_its_packages_until_the_close():
    run = two_goods(Truthful(), Reviser(), deadline=0.5).run(2, seed=1)
    assert run.sql("select price, won from packages where bidder = 1").values.tolist() == [[8, True]] * 2
    assert run.sql("select won from bids where bidder = 1").won.iloc[-1] == 1
    assert "bidder 1 bids up to 99 (late: it does not count)" in run.story(0)


@dataclass
class Sender(Bidder):
    """Send each of some bids, a tenth of a second after the last."""

    bids: list

    def process(self, me):
        call = yield me.receive(Call)
        for bid in self.bids:
            yield me.until(me.now + 0.1)
            me.send(call.sender, Bid(call.round, bid))


def package(price, goods):
    bid = Packages(2)
    bid.add(price, goods)
    return bid


def test_a_story_gives_no_bid_the_goods_of_another():
    story = two_goods(Sender([package(7, [0]), package(7, [1])]), deadline=0.15).run(1, seed=1).story(0)
    assert "0.2   bidder 0 bids up to 7 (late" in story and "it wins {A} and pays 7" in story


def test_a_process_withdraws_its_packages_with_no_bid():
    run = two_goods(Sender([package(7, [0]), NO_BID]), deadline=0.5).run(1, seed=1)
    assert run.table("bids").status[0] == "abstained" and run.summary.revenue == 6
    assert "bidder 0 bids up to 7" in run.story(0)


class Crowd(PackageMarket):
    """Some of 40 bidders, each with its own number of packages of 130 goods."""

    def start(self, bidders):
        return PackageFacts(
            bidders=bidders, crowd=12, goods=tuple(f"g{at}" for at in range(130)), packages=60
        )

    def invite(self, item):
        item.seats = item.round % 13
        for seat in range(item.seats):
            item.bidders[seat] = (item.round + 3 * seat) % 40

    def list_packages(self, item, book):
        for seat in range(item.seats):
            for _ in range(self.random.integer(6)):
                book.add(seat, self.random.uniform(), [63 + self.random.integer(3), self.random.integer(130)])


class Collector(Bidder):
    logged = ("last", "unused")

    def start(self, facts, index):
        self.last, self.unused = 0, 0.0

    def bid_packages(self, item, values, bids):
        self.unused = values.prices[values.count :].sum() + bids.prices.sum() + bids.bundles[0].any()
        bids.add(0.2, [129])
        for row in range(values.count):
            bids.add(values.prices[row] if values.has(row, 63) else NO_BID, values.goods_in(row))

    def observe(self, item, result):
        self.last = sum(result.goods) if result.allocation > 0 else 0


def crowded():
    bidders = [Collector(), Budgeted(Entrant(Shading(0.9), leaves=0.1, returns=0.5), 0.5, 50)] * 20
    return Scenario(Crowd(), Greedy(), bidders, network=Link(stats.uniform(), loss=0.1), deadline=1.3)


def test_a_crowd_with_late_and_lost_bids_is_the_same_on_both_engines():
    run = assert_engines_agree(crowded(), 300)
    assert run.table("bids").unused.max() == 0, "a bidder was shown rows of a rival's"
    won = "select round, unnest(goods) as good from packages where won"
    sold = run.sql(f"select count(*) as times from ({won}) group by round, good")
    assert len(sold) > 500 and sold.times.max() == 1
    both = run.sql("from packages join bids using (round, bidder)")
    assert {"late", "lost"} < set(both.status) and set(both.status[both.won]) == {"on time"}
    assert both.price[both.won].tolist() == both.payment[both.won].tolist()
    budgeted = run.sql(
        "select sum(payment) as paid from bids where bidder % 2 = 1 group by bidder, round // 50"
    )
    assert budgeted.paid.max() == pytest.approx(0.5)


@pytest.mark.parametrize("engine", ["messages", "compiled"])
def test_a_run_resumes_from_its_state_with_rounds_under_way(engine, tmp_path):
    crowded().run(130, seed=1, out=tmp_path, engine=engine)
    extended = crowded().resume(tmp_path, 300)
    assert extended.manifest["checkpoint"]["state"]
    assert_same_log(extended, crowded().run(300, seed=1, engine="messages"))


def test_a_function_of_a_bundle_and_a_learner_compile():
    market = BundleValues(3, synergy, stats.uniform(), largest=[3, 2, 1])
    assert_engines_agree(Scenario(market, Greedy(), [EXP3([0.5, 1], relative=True)] * 3), 300)


class Diarist(Bidder):
    def start(self, facts, index):
        self.seen = []

    def bid(self, item, value):
        self.seen.append(value)
        return value


def test_an_agent_that_does_not_compile_takes_the_run_to_python():
    run = Scenario(LLG(), Greedy(), [Diarist(), Truthful(), Truthful()]).run(50, seed=1, engine="eager")
    assert run.summary.engine == "messages" and "Diarist.seen" in run.summary.reason
    assert run.summary.revenue == Scenario(LLG(), Greedy(), [Truthful()] * 3).run(50, seed=1).summary.revenue
