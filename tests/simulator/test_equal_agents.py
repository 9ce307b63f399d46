"""Bidders and markets log, tag and learn as mechanisms do. Rounds arrive and runs end in several ways."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log, uniform_auction
from scipy import stats

from gavelsim.agents import Budgeted, SecondPrice, Truthful
from gavelsim.markets import Fixed, PrivateValues
from gavelsim.simulator import AgentError, Bidder, InputError, Link, Poisson, Scenario, Update, resume

SLOW = {"network": Link(stats.expon(scale=0.2), loss=0.1), "deadline": 0.6}


@dataclass
class Keeper(Bidder):
    """Logs its spending, tags each bid with a coin, and learns to bid less."""

    factor: float = 1.0
    spent: float = 0.0
    delay: float = 2.5

    logged, tagged, next_update = ("spent", "factor"), ("coin",), 100

    def bid(self, item, value):
        item.tags.coin = self.random.uniform()
        return self.factor * value * item.tags.coin

    def observe(self, item, result):
        self.spent += result.payment
        if item.tags.coin > 0.99:
            self.next_update = item.round + 5

    def learn(self):
        self.next_update += 100
        return Update(self.factor * 0.9, {"spent": self.spent})

    def install(self, policy):
        self.factor = policy


class Counting(PrivateValues):
    logged_by_bidder, tagged, next_update, delay = ("wins",), ("weekday",), 50, 10

    def start(self, bidders):
        self.wins = np.zeros(bidders)
        return super().start(bidders)

    def announce(self, item):
        item.tags.weekday = item.round % 7

    def settle(self, item, values, outcome):
        super().settle(item, values, outcome)
        for seat in range(item.seats):
            self.wins[item.bidders[seat]] += outcome.allocation[seat]

    def learn(self):
        self.next_update = 10**9
        return Update(5.0)

    def install(self, policy):
        self.distribution = stats.uniform(policy, 1)


def test_bidders_and_markets_log_tag_and_learn():
    run = assert_engines_agree(
        Scenario(Counting(stats.uniform()), SecondPrice(), {"ann": Keeper(), "bob": Truthful()}), 400
    )
    bids = run.table("bids")
    ann, bob = bids[bids.bidder == 0], bids[bids.bidder == 1]
    assert ann.spent.values == pytest.approx(ann.payment.cumsum().values)
    assert ann.bid.values == pytest.approx((ann.factor * ann.value * ann.coin).values)
    assert bob[["spent", "factor", "coin"]].isna().all().all()
    assert (bob.wins == bob.allocation.cumsum()).all()
    assert (run.table("rounds").weekday == np.arange(400) % 7).all()
    assert bids["round"][bids.value >= 5].tolist() == bids["round"][bids["round"] >= 60].tolist()
    installs = run.updates().query("kind == 'install' and receiver == 'ann'")
    snapshots = run.updates().query("kind == 'snapshot' and sender == 'ann'")
    assert installs.time.tolist() == (snapshots.time + 2.5).tolist()[: len(installs)] and len(installs) >= 3
    assert ann["round"][ann.factor.diff() < 0].tolist() == installs["round"].tolist()


def test_they_do_so_alike_on_both_engines_over_slow_links_and_after_resuming(tmp_path):
    scenario = Scenario(Counting(stats.uniform()), SecondPrice(), [Keeper(), Keeper(), Truthful()], **SLOW)
    unbroken = assert_engines_agree(scenario, rounds=600)
    assert scenario.run(302, 1, tmp_path).summary.rounds == 302
    assert_same_log(resume(tmp_path, 600), unbroken)


def test_a_tag_stays_with_its_round_when_auctions_overlap():
    class Experiment(SecondPrice):
        tagged = ("arm",)

        def open(self, item):
            item.tags.arm = self.random.integer(2)
            item.reserve = 0.5 * item.tags.arm

    rounds = uniform_auction(Experiment(), deadline=3.5).run(200, seed=1).table("rounds")
    assert (rounds.reserve == 0.5 * rounds.arm).all() and set(rounds.arm) == {0, 1}


@pytest.mark.parametrize("engine", ["auto", "eager"])
def test_a_tag_must_be_declared(engine):
    class Forgets(SecondPrice):
        def open(self, item):
            item.tags.arm = 1

    with pytest.raises(AgentError, match=r'tagged = \("arm",\)'):
        uniform_auction(Forgets()).run(5, seed=1, engine=engine)


def test_what_would_be_ignored_is_refused():
    with pytest.raises(InputError, match="no bidder that wraps it"):
        Budgeted(Keeper(), 10)
    simulation = uniform_auction().start(200, seed=1)
    with pytest.raises(InputError, match="arrivals cannot be set"):
        simulation.arrivals = 10
    simulation.advance(100)
    with pytest.raises(InputError, match="100 rounds have already opened"):
        simulation.advance(50)

    class Mine(SecondPrice):
        pass

    simulation = uniform_auction(Mine()).start(10, seed=1)
    simulation.mechanism.reserve_price = 0.5
    with pytest.raises(InputError, match="reserve_price, which Mine does not have"):
        simulation.finish()


def test_a_bidder_may_keep_a_learn_of_its_own():
    class Habit(Truthful):
        def learn(self, payment):
            self.paid = payment

        def observe(self, item, result):
            self.learn(result.payment)

    assert uniform_auction(bidders=[Habit()] * 2).run(20, seed=1).updates().empty


@pytest.mark.parametrize(
    ("arrivals", "expected"),
    [
        (
            Poisson([0, 30, 3], every=2),
            lambda t: t // 6 * 66 + np.interp(t % 6, [0, 2, 4, 6], [0, 0, 60, 66]),
        ),
        (Poisson(lambda t: 10 + 10 * math.sin(t), peak=20), lambda t: 10 * t + 10 - 10 * np.cos(t)),
    ],
)
def test_a_rate_that_changes_brings_its_integral_of_rounds(arrivals, expected):
    times = assert_engines_agree(uniform_auction(arrivals=arrivals), rounds=3_000).table("rounds").time.values
    assert stats.kstest(np.diff(expected(times), prepend=0), "expon").pvalue > 1e-3


def test_rounds_open_at_listed_times():
    times = pd.Series(np.repeat(np.arange(300) ** 1.5, 2))
    assert (assert_engines_agree(uniform_auction(arrivals=times), 600).table("rounds").time == times).all()


@pytest.mark.parametrize(
    ("arrivals", "cause"),
    [
        (lambda: [0, 2, 1], r"arrivals\[2\] is 1"),
        (lambda: [0, 1], "only 2 rounds, not 50"),
        (lambda: pd.date_range("2020", periods=99), "seconds since a start"),
        (lambda: Poisson(math.exp), "peak"),
        (lambda: Poisson(math.exp, peak=2), "from 0 to the peak"),
        (lambda: Poisson([1, -1]), r"rate\[1\] is -1"),
        (lambda: Poisson(lambda t: t < 9, peak=1), r"arrivals end after \d+ rounds"),
    ],
)
def test_bad_arrivals_are_refused(arrivals, cause):
    with pytest.raises(InputError, match=cause):
        uniform_auction(arrivals=arrivals()).run(50, seed=1)


@pytest.mark.parametrize("settings", [{}, {"deadline": 0.5}, {"network": Link(0.1), "arrivals": 0.15}])
def test_a_run_ends_as_soon_as_its_condition_holds(settings):
    scenario = Scenario(PrivateValues(Fixed(2)), SecondPrice(), [Truthful()] * 2, **settings)
    rounds = 216 if "network" in settings else 215
    plain = scenario.run(rounds, seed=1)
    scenario.until = lambda simulation: simulation.revenue >= 429
    run = scenario.run(10**6, seed=1)
    assert (run.summary.rounds, run.summary.finished, run.summary.stopped) == (
        rounds,
        True,
        "its condition was met",
    )
    assert_same_log(run, plain)


def test_a_process_can_stop_a_compiled_run(tmp_path):
    def watch(simulation):
        while simulation.revenue < 1_000:
            yield simulation.env.timeout(100)
        simulation.stop("enough")

    run = uniform_auction(processes=[watch]).run(10**6, 1, tmp_path, engine="compiled")
    assert 1_000 <= run.summary.revenue < 1_100 and "stopped: enough" in str(run.summary)
    assert resume(tmp_path).summary == run.summary


def test_a_process_that_only_waits_does_not_move_a_bidders_update():
    def idle(simulation):
        while True:
            yield simulation.env.timeout(0.1)

    settings = {"network": Link(0.8), "bidders": [Keeper(delay=0.3)] * 2}
    assert_same_log(
        uniform_auction(**settings).run(400, 1), uniform_auction(processes=[idle], **settings).run(400, 1)
    )


def test_bidders_see_features_that_a_mechanism_has_replaced():
    class Featured(PrivateValues):
        def start(self, bidders):
            return replace(super().start(bidders), features=1)

    class Rescaling(SecondPrice):
        def open(self, item):
            item.features = item.features + 2

    class Reader(Bidder):
        def bid(self, item, value):
            return item.features[0]

    assert Scenario(Featured(Fixed(1)), Rescaling(), [Reader()] * 2).run(3, seed=1).summary.revenue == 6


def test_bidders_who_share_a_global_act_in_the_order_of_their_calls():
    calls = []

    class Copycat(Bidder):
        def bid(self, item, value):
            calls.append(value)
            return calls[0] if item.round == 0 else calls[-2]

    def run(engine):
        calls.clear()
        return uniform_auction(bidders=[Copycat()] * 3, network=Link(stats.uniform(0, 0.2))).run(
            50, 1, engine=engine
        )

    assert_same_log(run("auto"), run("messages"))


def test_a_field_named_like_a_learners_setting_is_still_required():
    @dataclass
    class Sluggish(Truthful):
        delay: float
        factor: float

    assert uniform_auction(bidders=[Sluggish(3, 0.5)] * 2).run(5, seed=1).summary.rounds == 5
    with pytest.raises(TypeError, match="delay"):
        Sluggish(factor=0.5)
