"""A split run is its arms' plain runs, cut and joined round by round."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log, uniform_auction
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import (
    AscendingClock,
    Autobidder,
    BankAccount,
    Budgeted,
    Entrant,
    FirstPrice,
    LearnedReserve,
    Pacing,
    SecondPrice,
    Shading,
    Truthful,
    autobidders,
)
from gavelsim.markets import AdMarket, ClickValues, DrawnTraffic, PrivateValues
from gavelsim.scenarios import arm_totals, load_scenario, split
from gavelsim.scenarios.experiments.design import Assignment, Design
from gavelsim.scenarios.gallery import multi_unit
from gavelsim.simulator import (
    NEVER,
    NO_BID,
    Bidder,
    Facts,
    InputError,
    Item,
    Link,
    Market,
    Scenario,
    Update,
    open_run,
)

PLAIN, RESERVE = uniform_auction(), uniform_auction(SecondPrice(0.5))
RICHER = PrivateValues(stats.uniform(0, 1.1))
ADVERTISERS = {
    "advertiser": ["acme", "bolt", "cord"],
    "value": [10.0, 20.0, 15.0],
    "conversion": [0.2, 0.1, 0.1],
    "budget": [40.0, 60.0, 80.0],
    "reach": [1.0, 0.7, 1.0],
}


def two(control, treatment, *design, **settings):
    return split({"control": control, "treatment": treatment}, *design, **settings)


def ad_arms(**settings):
    market = AdMarket(ADVERTISERS, DrawnTraffic(600, kinds=5), **settings)
    control = Scenario(market, FirstPrice(), autobidders(market))
    return control, replace(control, market=replace(market, lift=1.5))


@dataclass
class Spends(Bidder):
    budget: float

    logged, tagged = ("budget",), ("doubled",)

    def bid(self, item, value):
        item.tags.doubled = 2 * value
        return min(value, self.budget) if self.budget > 0 else NO_BID

    def observe(self, item, result):
        self.budget -= result.payment

    def statement(self):
        return {"left": self.budget}


class Counts(SecondPrice):
    """Its reserve is a thousandth of the rounds that it had seen when it last learned."""

    logged = ("seen",)

    def start(self, facts):
        self.seen, self.next_update = 0, 100

    def clear(self, item, bids, outcome):
        super().clear(item, bids, outcome)
        self.seen += 1

    def learn(self):
        self.next_update += 100
        return Update(self.seen / 1000, {"seen": self.seen})

    def install(self, policy):
        self.reserve = policy


class CountsSlowly(Counts):
    delay = 30.0


class Draws(Market):
    sequential = False

    def start(self, bidders):
        self.scale = self.random.uniform(1, 2)
        return Facts(bidders=bidders, sequential=self.sequential)

    def reveal(self, item, values):
        for seat in range(item.seats):
            values.value[seat] = self.scale * self.random.uniform()


@pytest.mark.parametrize("design", [{"by": "traffic"}, {"by": "budget"}, {"by": "time", "slot": 7}])
@pytest.mark.parametrize(
    "arms",
    [
        [PLAIN, RESERVE, Scenario(RICHER, FirstPrice(), [Shading(0.5), Truthful()])],
        [replace(each, market=Draws()) for each in (PLAIN, RESERVE, PLAIN)],
        [uniform_auction(AscendingClock(step)) for step in (0.25, 0.5, 0.3)],
        [multi_unit.scenario(mechanism=name) for name in ("uniform-price", "pay-as-bid", "pay-as-bid")],
        [
            Scenario(PrivateValues(stats.uniform(), participants=count), SecondPrice(), [Truthful()] * 6)
            for count in (2, 3, 4)
        ],
    ],
    ids=["all differ", "a user's market", "clocks", "steps", "crowds"],
)
def test_without_memory_each_round_is_that_of_its_arms_plain_run(arms, design):
    arms = dict(zip("abc", arms, strict=True))
    run = split(arms, shares=[0.5, 0.25, 0.25], warmup=20, **design).run(200, seed=3)
    rounds, totals = run.table("rounds"), arm_totals(run)
    assert rounds.counted.tolist() == [False] * 20 + [True] * 180
    for name, arm in arms.items():
        plain, own = arm.run(200, seed=3).table("rounds"), rounds.arm == name
        assert rounds.revenue[own].tolist() == pytest.approx(plain.revenue[own].tolist())
        counted = rounds[own & rounds.counted]
        assert totals.rounds[name] == len(counted) > 10
        assert totals.revenue[name] == pytest.approx(counted.revenue.sum())
        assert totals.welfare[name] == pytest.approx(counted.welfare.sum())
        assert totals.utility[name] == pytest.approx((counted.welfare - counted.revenue).sum())


def test_identical_arms_split_by_traffic_are_the_plain_run_whatever_agents_remember():
    def build():
        return uniform_auction(LearnedReserve(every=50), [Pacing(10, 100), Spends(20.0)])

    plain = build().run(300, seed=1).table("bids")
    assert two(build(), build()).run(300, seed=1).table("bids")[plain.columns].equals(plain)


def test_the_arms_add_up_to_the_run_where_bidders_are_paid():
    run = two(*[load_scenario("procurement")] * 2).run(100, seed=1)
    totals, summary = arm_totals(run).sum(), run.summary
    assert totals[1:4].tolist() == pytest.approx([summary.revenue, summary.welfare, sum(summary.utilities)])


def test_totals_by_arm_and_bidder_need_no_full_log(tmp_path):
    scenario = two(PLAIN, RESERVE)
    scenario.run(300, seed=1, out=tmp_path / "run", log="series")
    query = "select arm, bidder, sum(payment) p from bids join rounds using (round) group by all order by all"
    paid = scenario.run(300, seed=1).sql(query).p
    assert arm_totals(open_run(tmp_path / "run"), by_bidder=True).payment.tolist() == pytest.approx(
        paid.tolist()
    )


@pytest.mark.parametrize(
    "bidder", [Spends(10.0), Budgeted(Truthful(), 10), Entrant(Budgeted(Truthful(), 10))]
)
def test_a_budget_split_gives_each_arm_its_share_of_the_money(bidder):
    scenario = uniform_auction(FirstPrice(), [bidder])
    run = two(scenario, scenario, "budget", {"treatment": 0.2, "control": 0.8}).run(300, seed=1)
    assert arm_totals(run).revenue.tolist() == pytest.approx([8, 2])


def test_a_bidder_may_say_how_its_budget_is_divided():
    class Purse(Spends):
        def __init__(self, cents):
            self.budget = cents / 100

    scenario = uniform_auction(FirstPrice(), [Purse(1_000)])
    with pytest.raises(InputError, match="divide the budget of Purse.*with_share"):
        two(scenario, scenario, "budget")
    Purse.with_share = lambda self, share: Purse(100 * self.budget * share)
    run = two(scenario, scenario, "budget", [0.3, 0.7]).run(200, seed=1)
    assert arm_totals(run).revenue.tolist() == pytest.approx([3, 7])


def test_each_copy_logs_tags_and_states_its_own_figures():
    scenario = uniform_auction(FirstPrice(), [Spends(500.0)])
    run = two(scenario, scenario, "budget").run(100, seed=1)
    bids, arms = run.table("bids"), run.table("rounds").arm
    left = 250 - bids.payment.groupby(arms).cumsum()
    assert bids.budget.tolist() == pytest.approx(left.tolist())
    assert bids.doubled.equals(2 * bids.value)
    assert run.table("accounts").treatment_left.item() == pytest.approx(left[arms == "treatment"].iloc[-1])


def test_each_mechanism_learns_from_its_own_rounds_with_its_own_delay():
    run = two(uniform_auction(Counts()), uniform_auction(CountsSlowly()), shares=[0.7, 0.3]).run(200, seed=1)
    rounds = run.table("rounds")
    assert rounds.seen.equals(rounds.groupby("arm").cumcount() + 1.0)
    for arm, snapshot, installed in (("control", 100, 100), ("treatment", 101, 131)):
        own = rounds[rounds.arm == arm]
        seen = (own["round"] < snapshot).sum()
        assert own.reserve.tolist() == [seen / 1000 * (each >= installed) for each in own["round"]]
        assert run.updates()[f"{arm}_seen"].dropna().tolist() == [seen]


def test_each_copy_of_a_bidder_learns_from_its_own_rounds():
    class Learns(Shading):
        def start(self, facts, index):
            self.seen, self.next_update = 0, 50

        def observe(self, item, result):
            self.seen += 1

        def learn(self):
            self.next_update = NEVER
            return Update(self.seen / 100)

        def install(self, policy):
            self.factor = policy

        budget = None

    run = two(*[uniform_auction(bidders=[Learns(1)])] * 2, "budget", [0.7, 0.3]).run(80, seed=1)
    arms, bids = run.table("rounds").arm, run.table("bids")
    expected = arms[50:].map(arms[:50].value_counts() / 100)
    assert (bids.bid / bids.value)[50:].tolist() == pytest.approx(expected.tolist())


def test_a_bank_account_keeps_its_balances_in_its_own_arm():
    bank = uniform_auction(BankAccount(stats.uniform()), 1)
    run = two(uniform_auction(bidders=1), bank).run(200, seed=1)
    assert run.table("rounds").balance.notna().equals(run.table("rounds").arm == "treatment")
    bank_of_two = uniform_auction(BankAccount(stats.uniform()))
    run = two(PLAIN, bank_of_two).run(50, seed=1)
    held = run.table("bids").filter(like="balance").iloc[:, 0].notna()
    assert held.tolist() == np.repeat(run.table("rounds").arm == "treatment", 2).tolist()
    with pytest.raises(InputError, match="needs each round to close"):
        two(replace(bank, deadline=3), uniform_auction(bidders=1, deadline=3)).run(10, seed=1)


@given(st.lists(st.integers(1, 5), min_size=2, max_size=4), st.integers(0, 2**32))
def test_a_time_split_gives_each_hour_of_the_day_to_every_arm_in_its_share(weights, seed):
    days, shares = sum(weights), np.array(weights) / sum(weights)
    assignment = Assignment(Design(tuple("abcd"[: len(weights)]), "time", shares), seed, day=240.0)
    times = np.arange(days * 48) * 5.0
    arms = np.reshape([assignment.arm(Item(0, time, 0, 0, None, None)) for time in times], (days, 24, 2))
    assert (arms[..., 0] == arms[..., 1]).all()
    for hour in range(24):
        assert np.bincount(arms[:, hour, 0]).tolist() == weights


@pytest.mark.parametrize("design", [{}, {"by": "time", "slot_rounds": 3}])
def test_a_round_has_each_arms_share_as_its_chance(design):
    design, item = Design(("a", "b"), shares=[0.87, 0.13], **design), Item(7, 7.0, 0, 0, None, None)
    treated = np.mean([Assignment(design, seed, 0.0).arm(item) for seed in range(4_000)])
    assert treated == pytest.approx(0.13, abs=4 * (0.13 * 0.87 / 4_000) ** 0.5)


@pytest.mark.parametrize("slots", [{"slot": 5, "burn_in": 2}, {"slot_rounds": 10, "burn_in": 4}])
def test_a_burn_in_leaves_out_the_start_of_each_slot(slots):
    arms = (replace(each, arrivals=0.5) for each in (PLAIN, RESERVE))
    run = two(*arms, "time", **slots).run(100, seed=1)
    assert run.table("rounds").counted.tolist() == ([False] * 4 + [True] * 6) * 10
    assert arm_totals(run).rounds.tolist() == [30, 30]


@pytest.mark.parametrize("by", ["traffic", "budget", "time"])
def test_the_accounts_of_a_split_ad_market_add_up(by):
    run = two(*ad_arms(), by).run(900, seed=1)
    last, by_arm = run.table("accounts").tail(3).set_index("bidder"), arm_totals(run, by_bidder=True)
    assert last.budget.tolist() == [40, 60, 80] and last.granted.tolist() == [80, 120, 160]
    assert (last.payment <= last.granted).all() and last.multiplier.notna().all()
    assert last.requests.tolist() == run.table("bids").groupby("bidder").size().tolist()
    for name in ("payment", "worth", "impressions", "clicks", "conversions", "value"):
        assert by_arm[name].groupby("bidder").sum().tolist() == pytest.approx(last[name].tolist())


def test_each_copy_of_a_bidder_knows_what_its_conversion_is_worth():
    control = replace(ad_arms(expected=True)[0], bidders=[Autobidder(target_cpa=5)] * 3)
    accounts = two(control, control, "budget").run(5, seed=1).table("accounts")
    assert accounts.multiplier.tolist() == pytest.approx([5 / 10, 5 / 20, 5 / 15], rel=0.2)


def test_a_late_conversion_is_credited_to_the_arm_that_caused_it_and_arrives_on_time():
    control = replace(ad_arms(conversion_delay=7_200)[0], bidders=[Truthful()] * 3)
    run = two(control, replace(control, market=replace(control.market, lift=0)), "time").run(600, seed=1)
    totals, rounds = arm_totals(run), run.table("rounds")
    assert totals.welfare["treatment"] == 0 < totals.welfare["control"]
    assert rounds.welfare[rounds.arm == "treatment"].sum() > 0


def test_a_tag_that_a_market_declares_as_it_starts_is_logged():
    plain = Scenario(ClickValues(1, [0.5] * 20, price=[0.25] * 20), SecondPrice(), [Truthful()])
    assert (
        two(plain, plain)
        .run(20, seed=1)
        .table("rounds")
        .rival.equals(plain.run(20, seed=1).table("rounds").rival)
    )


def hard_cases():
    control, treatment = ad_arms(conversion_delay=stats.expon(scale=600))
    users = uniform_auction(Counts(), [Spends(60.0), Pacing(10, 100)], network=Link(latency=1.25))
    learner = replace(users, market=RICHER, mechanism=LearnedReserve(every=70, delay=3))
    return {"ads": two(control, treatment, "time", burn_in=300), "overlap": two(users, learner, "budget")}


@pytest.mark.parametrize("name", ["ads", pytest.param("overlap", marks=pytest.mark.slow)])
def test_a_split_compiles(name):
    assert_engines_agree(hard_cases()[name], 700)


@pytest.mark.parametrize("name", ["ads", "overlap"])
def test_a_split_resumes_from_its_checkpoint(name, tmp_path):
    scenario = hard_cases()[name]
    scenario.run(300, seed=1, out=tmp_path / "run", engine="messages")
    assert list((tmp_path / "run").rglob("checkpoint-*"))
    resumed, whole = scenario.resume(tmp_path / "run", 530), scenario.run(530, seed=1, engine="messages")
    assert_same_log(resumed, whole)
    pd.testing.assert_frame_equal(arm_totals(resumed), arm_totals(whole))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shares": [0.5, 0.4]}, "shares sum to 0.9: the arms' shares must sum to 1"),
        ({"shares": [1.5, -0.5]}, r"shares\['control'\] is 1.5"),
        ({"shares": [1, 0]}, r"shares\['treatment'\] is 0"),
        ({"shares": 0.5}, "shares is 0.5: it needs a number for each of the arms control, treatment"),
        ({"shares": {"control": 0.5, "new": 0.5}}, "shares names control, new"),
        ({"by": "user"}, "by is 'user'"),
        ({"slot": 10}, 'go with by="time"'),
        ({"by": "time"}, "needs slot"),
        ({"by": "time", "slot": 0}, "slot is 0"),
        ({"by": "time", "slot": 5, "slot_rounds": 5}, "not both"),
        ({"by": "time", "slot": 5, "burn_in": 5}, "leaves nothing"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        two(PLAIN, RESERVE, **settings).run(1, seed=1)


class Hoards(Bidder):
    def __init__(self, purse):
        self.purse = purse

    def bid(self, item, value):
        return min(value, self.purse[0])

    def observe(self, item, result):
        self.purse[0] -= result.payment


class Moves(Draws):
    sequential = True


def refusals():
    purse, (ads, _) = np.ones(1), ad_arms()
    joint = uniform_auction(bidders=[Hoards(purse), Hoards(purse)])
    busier = replace(ads, market=replace(ads.market, traffic=DrawnTraffic(700, kinds=5)))
    return [
        (PLAIN, SecondPrice(), "traffic", "treatment is a SecondPrice"),
        (PLAIN, uniform_auction(bidders=3), "traffic", "as many bidders"),
        (PLAIN, uniform_auction(deadline=1), "traffic", "differ in deadline"),
        (PLAIN, uniform_auction(AscendingClock(0.1)), "traffic", "different kinds of bid"),
        (PLAIN, two(PLAIN, RESERVE), "traffic", "split already"),
        (PLAIN, uniform_auction(bidders=[Pacing(1, 10)] * 2), "traffic", 'bidder 0 differs.*by="budget"'),
        (joint, replace(joint, mechanism=FirstPrice()), "traffic", "share an object"),
        (*[uniform_auction(bidders=[Hoards([1.0])])] * 2, "budget", "budget of Hoards"),
        (*[replace(PLAIN, market=Moves())] * 2, "budget", "Moves has a state"),
        (*[load_scenario("commons")] * 2, "traffic", "use compare"),
        (*[load_scenario("two-exchanges")] * 2, "traffic", "it has sellers"),
        (ads, busier, "traffic", "at different times"),
        (ads, replace(ads, market=PLAIN.market), "traffic", "differ in their kind"),
    ]


def test_what_cannot_be_split_is_refused():
    for control, treatment, by, message in refusals():
        with pytest.raises(InputError, match=message):
            two(control, treatment, by).run(1, seed=1)
    with pytest.raises(InputError, match="that split made"):
        arm_totals(PLAIN.run(1, seed=1))
