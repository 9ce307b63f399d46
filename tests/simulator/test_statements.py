"""The table `accounts`: what agents state, by the clock, at every log level."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import assert_engines_agree, assert_same_log, uniform_auction
from scipy import stats

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.simulator import AgentError, Bidder, Facts, Link, Market, Poisson, Scenario, Seller, open_run


@dataclass
class Counting(Market):
    every: float = 10.0

    def start(self, bidders):
        self.won, self.gained = np.zeros(bidders), np.zeros(bidders)
        return Facts(bidders=bidders, day=24.0, statements=self.every)

    def reveal(self, item, values):
        for seat in range(item.seats):
            values.value[seat] = self.random.uniform()

    def settle(self, item, values, outcome):
        super().settle(item, values, outcome)
        self.won += outcome.allocation
        self.gained += values.worth

    def statement(self):
        return {"won": self.won, "gained": self.gained}


class Told(Bidder):
    def start(self, facts, index):
        self.results, self.horizon = 0, facts.horizon

    def bid(self, item, value):
        return value

    def observe(self, item, result):
        self.results += 1

    def statement(self):
        return {"results": self.results, "horizon": self.horizon}


def counted(**settings):
    return Scenario(Counting(), SecondPrice(), [Told(), Truthful()], **settings)


def test_a_statement_sums_the_rounds_that_opened_before_it():
    run = assert_engines_agree(counted(arrivals=Poisson([3, 0, 0, 0], every=8)), 300)
    accounts = run.table("accounts")
    expected = run.sql(
        "select a.time, a.bidder, count(*) as rounds, sum(b.payment) as payment, sum(b.allocation) as won "
        "from accounts a, bids b join rounds r using (round) where a.bidder = b.bidder and "
        "(r.time < a.time or a.rounds = 300) group by all order by 1, 2"
    )
    for name in expected:
        assert accounts[name].tolist() == pytest.approx(expected[name].tolist())
    assert (accounts.time[:-2] % 10 == 0).all()
    assert accounts.rounds[::2].is_unique  # A stretch with no rounds has no statement.
    assert accounts.results[::2].tolist() == accounts.rounds[::2].tolist()
    assert accounts.results[1::2].isna().all()
    assert run.manifest["day"] == 24


@pytest.mark.parametrize(
    "settings",
    [
        {"network": Link(latency=0.3)},
        {"network": Link(stats.expon(scale=2), loss=0.1), "deadline": 5, "arrivals": Poisson(1)},
    ],
)
def test_both_engines_state_the_same_while_rounds_are_under_way(settings):
    accounts = assert_engines_agree(counted(**settings), 400).table("accounts")
    assert len(accounts) > 60
    assert accounts.worth.tolist() == pytest.approx(accounts.gained.tolist())


def test_statements_do_not_depend_on_the_log_level_or_an_interruption(tmp_path):
    whole = counted().run(530, seed=1, log="series")
    assert whole.table("accounts").equals(counted().run(530, seed=1).table("accounts"))
    counted().run(305, seed=1, out=tmp_path / "run", log="series")
    counted().resume(tmp_path / "run", 530)
    extended = open_run(tmp_path / "run").table("accounts")
    assert extended.drop(columns="horizon").equals(whole.table("accounts").drop(columns="horizon"))
    assert set(extended.horizon.dropna()) == {305}


def test_a_damaged_table_of_accounts_is_rebuilt(tmp_path):
    counted().run(100, seed=1, out=tmp_path / "run")
    max((tmp_path / "run" / "accounts").iterdir()).write_bytes(b"lost")
    assert_same_log(counted().resume(tmp_path / "run"), counted().run(100, seed=1))


def test_several_markets_statements_add_up():
    sellers = [Seller(Counting(), SecondPrice()), Seller(Counting(), SecondPrice(), arrivals=0.5)]
    accounts = Scenario(bidders=[Truthful()] * 2, sellers=sellers).run(90, seed=1).table("accounts")
    assert accounts.groupby("time").won.sum().tolist() == [30, 60, 90]


def test_a_run_with_no_statements_has_no_table_and_one_with_no_days_has_the_last():
    assert "accounts" not in uniform_auction().run(10, seed=1).tables
    assert uniform_auction(bidders=[Told()]).run(10, seed=1).table("accounts").results.tolist() == [10]


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        (lambda self: [1.0], "must return a dict"),
        (lambda self: {"time": 1.0}, "not time, rounds, bidder"),
        (lambda self: {"mood": "good"}, "it must be a number"),
        (lambda self: {"won": 1.0}, "both have 'won'"),
        (lambda self: {"late": 1.0} if self.results else {"early": 1.0}, "had not when the run began"),
    ],
)
def test_a_faulty_statement_is_named(stated, cause):
    bidder = type("Faulty", (Told,), {"statement": stated})()
    with pytest.raises(AgentError, match=cause):
        replace(counted(), bidders=[bidder]).run(20, seed=1)
