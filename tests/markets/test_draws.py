"""A bidder's value in a round depends on the seed and its distribution, and on nothing else."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_same_log
from scipy import stats

from gavelsim.agents import FirstPrice, MonopolyPrice, SecondPrice, Shading, Truthful
from gavelsim.markets import ClickValues, CorrelatedValues, Fixed, PrivateValues
from gavelsim.simulator import InputError, Link, Scenario, resume
from gavelsim.simulator.model import draws, randomness

HISTOGRAM = stats.rv_histogram(([3, 0, 1], [0, 1, 2, 3.0])).freeze()
MIXED = [stats.lognorm(0.5), stats.uniform(1, 2), stats.poisson(3), HISTOGRAM]
MARKETS = {
    "one table": PrivateValues(stats.beta(2, 5)),
    "mixed": PrivateValues(MIXED),
    "correlated": CorrelatedValues([*MIXED[:3], 2.0], correlation=0.5, persistence=0.3),
    "crowd": PrivateValues(MIXED, participants=stats.binom(3, 0.7)),
}


def auction(market, bidders=4, **settings):
    return Scenario(market, SecondPrice(), [Truthful()] * bidders, **settings)


def values(run):
    return run.table("bids").set_index(["round", "bidder"]).value.sort_index()


@pytest.fixture
def tables_complete_early(monkeypatch):
    """Let a short run pass from stored values to computed ones, as a long run does."""
    monkeypatch.setattr(draws, "_DRAWS_BEFORE_COMPLETING", 300)
    monkeypatch.setattr(draws, "_DRAWS_A_CELL", 1e-6)


@pytest.mark.parametrize("name", MARKETS)
def test_values_are_the_same_stored_or_computed_on_either_engine(name, request):
    scenario = auction(MARKETS[name])
    stored = values(scenario.run(2_100, 1, engine="messages"))
    request.getfixturevalue("tables_complete_early")
    for engine in ("messages", "compiled"):
        simulation = scenario.start(2_100, 1, log="full", engine=engine)
        for rounds in (1, 255, 1_030, 1_031, 1_100):
            simulation.advance(rounds)
        assert simulation.market._draws._is_complete
        assert values(simulation.finish()).equals(stored)


def test_a_long_compiled_run_follows_each_bidders_distribution():
    drawn = values(auction(MARKETS["mixed"]).run(400_000, 1, log=range(380_000, 400_000), engine="compiled"))
    by_bidder = drawn.unstack()
    for bidder in (0, 1, 3):
        assert stats.kstest(by_bidder[bidder], MIXED[bidder].cdf).pvalue > 1e-3
    counts = np.bincount(by_bidder[2].clip(upper=8).astype(int))
    assert stats.chisquare(counts, 20_000 * np.r_[MIXED[2].pmf(range(8)), MIXED[2].sf(7)]).pvalue > 1e-3
    with_last_round = np.c_[by_bidder[1:].rank(), by_bidder[:-1].rank()]
    assert np.abs(np.corrcoef(with_last_round.T) - np.eye(8)).max() < 4 / math.sqrt(20_000)


def test_values_do_not_depend_on_the_mechanism_the_log_or_the_blocks(monkeypatch):
    whole = values(auction(MARKETS["mixed"]).run(700, 1))
    other = Scenario(MARKETS["mixed"], FirstPrice(0.3), [Shading(0.5)] * 4)
    assert values(other.run(700, 1, log=range(300, 600))).equals(whole.loc[300:599])
    monkeypatch.setattr(randomness, "FIRST_BLOCK_ROUNDS", 64)
    monkeypatch.setattr(randomness, "BLOCK_ROUNDS", 128)
    assert values(other.run(700, 1)).equals(whole)


@pytest.mark.parametrize("participants", [1, 3, stats.binom(4, 0.5)])
def test_a_bidders_value_does_not_depend_on_who_else_takes_part(participants):
    everyone = values(auction(MARKETS["mixed"]).run(600, 1))
    some = values(auction(PrivateValues(MIXED, participants=participants)).run(600, 1))
    assert 600 <= len(some) < len(everyone) and some.equals(everyone[some.index])


@pytest.mark.parametrize("name", MARKETS)
def test_a_resumed_run_draws_what_an_unbroken_one_does(name, tmp_path, tables_complete_early):
    scenario = auction(MARKETS[name])
    scenario.run(1_100, 1, tmp_path / "run")
    assert_same_log(resume(tmp_path / "run", 1_500, scenario=scenario), scenario.run(1_500, 1))


@pytest.mark.parametrize("engine", ["messages", "compiled"])
def test_a_new_distribution_holds_from_the_next_round(engine, tables_complete_early):
    simulation = auction(MARKETS["one table"]).start(900, 1, log="full", engine=engine)
    simulation.advance(610)
    simulation.market.distribution = stats.lognorm(0.5, loc=2)
    changed, other = values(simulation.finish()), auction(PrivateValues(stats.lognorm(0.5, loc=2)))
    assert changed.loc[:609].max() < 1 and changed.loc[610:].equals(values(other.run(900, 1)).loc[610:])


@pytest.mark.parametrize("engine", ["messages", "compiled"])
def test_a_click_is_worth_its_own_rounds_value_when_auctions_overlap(engine):
    market = ClickValues(stats.uniform(), click_rate=0.5, clicked=np.ones(1_100))
    bids = auction(market, network=Link(2.2), deadline=5).run(1_100, 1, engine=engine).table("bids")
    won = bids[bids.allocation == 1]
    assert len(won) == 1_100 and won.worth.tolist() == (2 * won.value).tolist()


def test_a_market_that_settles_by_the_blocks_row_cannot_have_auctions_overlap():
    class Late(PrivateValues):
        def luck(self, item):
            return item.row % 2

        def settle(self, item, values, outcome):
            values.worth[:] = outcome.allocation * self.luck(item)

    assert auction(Late(stats.uniform()), network=Link(0.2)).run(10, 1).summary.welfare == 5
    with pytest.raises(InputError, match=r"Late needs each round to close.*settle reads item\.row"):
        auction(Late(stats.uniform()), network=Link(2.2)).run(10, 1)


def test_shifted_atoms_keep_their_fractions_and_earn_the_monopoly_revenue():
    coin = stats.bernoulli(0.5, loc=0.5)
    run = Scenario(PrivateValues(coin), MonopolyPrice(coin), [Truthful()]).run(4_000, 1)
    revenue = run.table("rounds").revenue
    assert set(values(run)) == {0.5, 1.5}
    assert revenue.mean() == pytest.approx(0.75, abs=4 * revenue.sem())


@dataclass
class Sampler:
    """A user's distribution, with no quantiles."""

    scale: float = 2.0

    def support(self):
        return 0, math.inf

    def rvs(self, size, random_state):
        return random_state.exponential(self.scale, size)


class ScalarQuantiles(Sampler):
    def ppf(self, chance):
        return -self.scale * math.log(1 - chance)


class OwnFamily(stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-x / 2) / 2

    def _rvs(self, size, random_state):
        return random_state.exponential(2, size)


@pytest.mark.parametrize(
    ("distribution", "participants"),
    [(Sampler(), None), (Sampler(), 2), (ScalarQuantiles(), None), (OwnFamily(a=0)(), None)],
)
def test_a_users_own_sampler_gives_the_values(distribution, participants):
    scenario = auction(PrivateValues(distribution, participants=participants))
    drawn = values(scenario.run(1_000, 1))
    assert stats.kstest(drawn, stats.expon(scale=2).cdf).pvalue > 1e-3 and drawn.is_unique
    assert values(scenario.run(1_000, 1, engine="compiled")).equals(drawn)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.randint(0, 100_000),
        stats.vonmises(2),
        stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=2, b=3)], weights=[0.3, 0.7]),
        stats.truncate(stats.Normal(mu=1, sigma=2), lb=0),
    ],
)
@pytest.mark.parametrize("participants", [None, 2])
def test_distributions_without_a_quick_quantile_are_followed_too(distribution, participants):
    drawn = values(auction(PrivateValues(distribution, participants=participants)).run(500, 1))
    assert stats.kstest(drawn, distribution.cdf).pvalue > 1e-3


def test_more_distributions_than_tables_each_go_to_their_own_bidder(monkeypatch):
    monkeypatch.setattr(draws, "MOST_TABLES", 2)
    given = [stats.beta(2, 5, loc=0), stats.beta(2, 5, loc=1), Fixed(2.0), stats.uniform(3, 1)]
    for participants in (None, 2):
        drawn = values(auction(PrivateValues(given, participants=participants)).run(300, 1))
        assert (drawn // 1 == drawn.index.get_level_values("bidder")).all()


class OnlyChances(stats.rv_discrete):
    """Its chances add up to a little under 1, so that SciPy's search for the last atom never ends."""

    def _pmf(self, k):
        assert np.size(k) < 1_000_000
        return 0.3 * 0.7**k * (1 - 1e-14)


@pytest.mark.parametrize(
    ("market", "law"),
    [
        (PrivateValues(stats.zipf(2.5)), stats.zipf(2.5)),
        (PrivateValues(stats.foldnorm(1)), stats.foldnorm(1)),
        (PrivateValues(OnlyChances()), stats.geom(0.3, loc=-1)),
        (CorrelatedValues(OnlyChances(), correlation=0.1), stats.geom(0.3, loc=-1)),
        (PrivateValues(stats.make_distribution(stats.poisson)(mu=3.0)), stats.poisson(3)),
    ],
)
def test_tails_that_scipy_cannot_reach_do_not_stop_a_long_run(market, law, tables_complete_early):
    drawn = values(auction(market).run(1_000, 1))
    assert [(drawn <= point).mean() for point in (1, 2, 3)] == pytest.approx(law.cdf([1, 2, 3]), abs=0.03)


def test_a_sampler_is_preferred_to_a_search_for_each_quantile():
    class Unsearchable(OwnFamily):
        def _cdf(self, x):
            raise AssertionError

    assert values(auction(PrivateValues(Unsearchable(a=0)())).run(1_000, 1)).mean() == pytest.approx(
        2, abs=0.1
    )


def test_correlated_values_need_quantiles():
    with pytest.raises(InputError, match="Sampler needs quantiles"):
        auction(CorrelatedValues(Sampler(), correlation=0.5)).run(10, 1)
