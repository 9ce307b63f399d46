"""An agent that cannot be compiled runs as Python, and the rest of the run stays compiled."""

import logging
import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from helpers import assert_same_log, uniform_auction
from scipy import optimize, stats

from gavelsim.agents import AscendingClock, Budgeted, Pacing, PayAsBid, SecondPrice, Truthful
from gavelsim.markets import PrivateValues, UnitValues
from gavelsim.simulator import AgentError, Bidder, Facts, Link, Market, Poisson, Scenario, Update
from gavelsim.simulator.engine.bridge import Bridge

LAST_PRICE = 0.0


class Diarist(Bidder):
    logged, tagged, next_update = ("entries",), ("mood",), 50

    def start(self, facts, index):
        self.diary, self.entries, self.factor = [], 0, 1

    def bid(self, item, value):
        item.tags.mood = self.random.uniform()
        self.diary.append({"value": value + item.features.sum() + item.bidders[-1]})
        return self.factor * value * (0.8 + 0.2 * (self.diary[len(self.diary) // 2]["value"] % 1))

    def observe(self, item, result):
        self.entries += 0.5 + result.payment + (item.tags.mood > 0.5) + result.feedback

    def learn(self):
        self.next_update += 70
        return Update(1 / (1 + self.entries % 0.2))

    def install(self, policy):
        self.factor = policy


class Solver(SecondPrice):
    logged, logged_by_bidder, tagged = ("sold",), ("wins",), ("arm",)

    def start(self, facts):
        self.sold, self.wins = 0, np.zeros(facts.bidders)

    def clear(self, item, bids, outcome):
        if item.seats and bids.max() > 0:
            outcome.allocation = np.eye(item.seats)[
                optimize.linear_sum_assignment([bids.clip(0)], True)[1][0]
            ]
            outcome.payment = outcome.allocation * bids.clip(0) / 2
            self.sold, item.price, item.tags.arm = self.sold + 1, 0.25, item.round % 2
            self.wins[item.bidders] += outcome.allocation


class Tabled(Market):
    def start(self, bidders):
        self.levels = {"low": 0.5, "high": 1.5}
        return Facts(bidders=bidders, crowd=3, features=1, kind="units", steps=2)

    def announce(self, item):
        item.seats, item.supply, item.features[0] = (
            item.round % 4,
            2,
            self.levels.setdefault(str(item.round % 3), 1.0),
        )
        item.bidders[: item.seats] = (np.arange(item.seats) + item.round) % 9

    def reveal(self, item, values):
        values.value = np.array([self.levels["high"] * self.random.uniform() for _ in range(item.seats)])
        for seat, schedule in enumerate(values.schedules):
            schedule.add(values.value[seat], 1.5)


class Sorting(PayAsBid):
    def clear_steps(self, item, bids, outcome):
        self.seen = sorted({each.steps for each in bids[: item.seats]})
        super().clear_steps(item, bids, outcome)


RIVALS = [Truthful(), Pacing(30, 400)] * 4
UNIFORM = stats.uniform()
SLOW_LINKS = {"network": Link(stats.expon(scale=0.2), 0.1), "deadline": 0.6}


def assert_mixed_run_agrees(scenario, slow):
    mixed = scenario.run(400, 1, engine="eager")
    assert mixed.summary.engine == "compiled" and f"calls {slow} as Python" in mixed.summary.reason
    assert_same_log(mixed, scenario.run(400, 1, engine="messages"), views=False)


@pytest.mark.parametrize(
    ("scenario", "slow"),
    [
        (uniform_auction(bidders=[Diarist(), *RIVALS], **SLOW_LINKS), "Diarist"),
        (
            Scenario(
                PrivateValues(UNIFORM, participants=stats.randint(0, 9)),
                Solver(),
                [Diarist(), *RIVALS],
                Poisson(4),
                **SLOW_LINKS,
            ),
            "Diarist and Solver",
        ),
        (Scenario(UnitValues(UNIFORM, 4, [1, 2]), Sorting(), [Diarist(), *RIVALS]), "Diarist and Sorting"),
        (Scenario(Tabled(), PayAsBid(), [Truthful()] * 9), "Tabled"),
        (uniform_auction(AscendingClock(0.1), [Diarist(), Truthful(), Truthful()]), "Diarist"),
    ],
)
def test_only_the_slow_agents_run_as_python_and_the_log_is_the_same(scenario, slow):
    assert_mixed_run_agrees(scenario, slow)


def test_an_agent_that_could_see_what_a_slow_one_changes_runs_as_python_too():
    @dataclass
    class Wallet:
        left: float

    @dataclass
    class Announcer(Bidder):
        wallet: Wallet

        def bid(self, item, value):
            global LAST_PRICE
            LAST_PRICE = float(f"{value:.2f}")
            self.wallet.left -= 0.001
            return value

    class Follower(Bidder):
        def bid(self, item, value):
            return LAST_PRICE + 0.001

    @dataclass
    class Partner(Bidder):
        wallet: Wallet

        def bid(self, item, value):
            return self.wallet.left

    wallet = Wallet(1.0)
    scenario = uniform_auction(
        bidders=[Announcer(wallet), Follower(), Partner(wallet), Truthful(), Budgeted(Truthful(), 9)]
    )
    assert_mixed_run_agrees(scenario, "Announcer and Follower and Partner")


def test_so_does_one_that_a_slow_agent_reaches_through_a_function_that_it_holds():
    class Till:
        total = 0.0

        def add(self, value):
            self.total += value / 100

    def publish(value):
        global LAST_PRICE
        LAST_PRICE = value

    @dataclass
    class Teller(Bidder):
        listeners: list

        def bid(self, item, value):
            for listener in self.listeners:
                listener(value)
            return value

    @dataclass
    class Counts(Bidder):
        till: Till

        def bid(self, item, value):
            return self.till.total

    @dataclass
    class Follows(Bidder):
        rule: object

        def bid(self, item, value):
            return self.rule()

    till = Till()
    bidders = [Teller([till.add, partial(publish)]), Counts(till), Follows(lambda: LAST_PRICE / 2), *RIVALS]
    assert_mixed_run_agrees(uniform_auction(bidders=bidders), "Counts and Follows and Teller")


def test_a_slow_market_may_seat_a_large_crowd():
    assert_mixed_run_agrees(Scenario(Tabled(), PayAsBid(), [Pacing(30, 400)] * 300), "Tabled")


@dataclass
class Faulty(Bidder):
    answer: object

    def bid(self, item, value):
        self.seen = {item.round: value}
        return value if item.round < 30 else [self.answer][len(self.answer or "")]


@pytest.mark.parametrize(
    ("answer", "error", "cause"), [(None, AgentError, "bid nan in round 30"), ("x", IndexError, "list index")]
)
def test_a_slow_agents_mistake_comes_through(answer, error, cause):
    with pytest.raises(error, match=cause):
        uniform_auction(bidders=[Faulty(answer), Truthful()]).run(99, seed=1, engine="eager")


def test_a_call_to_python_that_ctrl_c_cuts_off_stops_the_run(monkeypatch):
    monkeypatch.setattr(Bridge, "_serve_compiled", lambda self, request: 0)
    with pytest.raises(KeyboardInterrupt):
        uniform_auction(bidders=[Diarist(), *[Truthful()] * 4]).run(40, 1, engine="eager")


def test_a_long_run_says_at_the_start_what_is_slow_and_where(caplog):
    with caplog.at_level(logging.WARNING, "gavelsim"):
        uniform_auction(bidders=[Faulty(None), Truthful()]).start(1_000, seed=1, engine="eager")
        assert not caplog.text
        uniform_auction(bidders=[Faulty(None), Truthful()]).start(10**7, seed=1)
    assert (
        "Part of this run is ordinary Python" in caplog.text
        and "Faulty.bid" in caplog.text
        and "line" in caplog.text
    )


def test_a_bid_may_be_a_models_prediction_and_a_learner_may_never_be_due():
    class Predicts(Bidder):
        next_update = math.inf

        def bid(self, item, value):
            return stats.uniform().cdf([value])

        def learn(self):
            raise AssertionError

    class Jitters(Bidder):
        def bid(self, item, value):
            return self.random.uniform(2, 3) + self.random.normal(-3, 0)

    scenario = uniform_auction(bidders=[Predicts(), Jitters(), Truthful()])
    assert_mixed_run_agrees(scenario, "Predicts")
    bids = scenario.run(50, 1).table("bids").groupby("bidder")
    assert (
        bids.get_group(0).bid.equals(bids.get_group(0).value) and bids.get_group(1).bid.between(-1, 0).all()
    )
