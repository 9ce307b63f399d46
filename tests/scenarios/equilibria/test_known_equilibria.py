"""Equilibria against closed forms. `tests/reproduce/equilibria.py` has the slower ones."""

import json

import numpy as np
import pytest
from helpers import uniform_auction
from hypothesis import given
from hypothesis import strategies as st
from reproduce.equilibria import SplitTheDifference, bid_error
from scipy import stats

from gavelsim.agents import GSP, AllPay, FirstPrice, ReverseFirstPrice, RiskAverse, SecondPrice, Truthful
from gavelsim.markets import (
    AffiliatedValues,
    ClickValues,
    CorrelatedValues,
    PositionValues,
    PrivateCosts,
    PrivateValues,
)
from gavelsim.scenarios import audit, equilibrium
from gavelsim.scenarios.equilibria.gains import measure
from gavelsim.scenarios.equilibria.reading import Boxes, read_game
from gavelsim.scenarios.equilibria.strategies import Signals, Strategy
from gavelsim.simulator import Mechanism, Scenario

UNIFORM, TWO = stats.uniform(), [Truthful()] * 2


def table_error(found, formula, kind=0):
    table = found.bids[found.bids.kind == found.bids.kind.unique()[kind]].dropna()
    ranks = np.linspace(table["rank"].min(), table["rank"].max(), 500)[1:-1]
    values, bids = (np.interp(ranks, table["rank"], table[name]) for name in ("value", "bid"))
    return np.sqrt(np.mean((bids - formula(values)) ** 2))


def test_unequal_bidders_at_first_price():
    market, stages = PrivateValues([UNIFORM, stats.uniform(0, 2)]), []
    scenario = Scenario(market, FirstPrice(), {"weak": Truthful(), "$strong$": Truthful()})
    found = equilibrium(scenario, progress=lambda *stage: stages.append(stage))
    formulas = [lambda v, sign=sign: v / (1 + np.sqrt(1 + sign * 0.75 * v**2)) for sign in (-1, 1)]
    assert bid_error(found, *formulas) < 0.003
    assert found.revenue == pytest.approx(0.459005, rel=0.005)
    assert (found.bidders.epsilon_high < 0.005 * found.bidders.utility).all()
    assert found.epsilon_low <= found.epsilon <= found.epsilon_high
    assert list(found.scenario.bidders) == ["weak", "$strong$"]
    assert stages == sorted(stages) and stages[-1][0] == stages[-1][1]
    assert not found.others and not found.notes and "weak" in repr(found)
    assert [text.get_text() for text in found.plot().legends[0].texts] == ["weak", r"\$strong\$", "truthful"]
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["epsilon"] == found.epsilon


@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_bidders_abstain_under_a_reserve_in_any_currency(scale):
    found = equilibrium(Scenario(PrivateValues(stats.uniform(0, scale)), FirstPrice(scale / 2), TWO))
    assert found.bidders.kind.nunique() == 1
    assert found.bids.dropna().value.min() == pytest.approx(scale / 2, rel=0.005)
    assert table_error(found, lambda v: (v**2 + scale**2 / 4) / (2 * v)) < 0.003 * scale
    assert found.revenue == pytest.approx(5 / 12 * scale, rel=0.005)


def test_the_tutorials_rule_earns_what_second_price_does_and_no_lie_beats_epsilon():
    found = equilibrium(uniform_auction(SplitTheDifference(), 3))
    assert not found.is_truthful
    assert table_error(found, lambda v: 0.8 * v) < 0.003
    assert found.revenue == pytest.approx(0.5, rel=0.005)
    lie = audit(found.scenario, bidders=[0], lies=4, replicates=10).best_lie
    assert lie is None or lie.ci_low <= found.epsilon


@pytest.mark.parametrize(
    ("scenario", "formula", "revenue"),
    [
        (uniform_auction(AllPay()), lambda v: v**2 / 2, 1 / 3),
        (uniform_auction(FirstPrice(), [RiskAverse(0.5)] * 2), lambda v: v / 1.5, 4 / 9),
        (Scenario(PrivateCosts(UNIFORM, 1), ReverseFirstPrice(), TWO), lambda c: (1 + c) / 2, 2 / 3),
        (Scenario(AffiliatedValues(UNIFORM, UNIFORM), SecondPrice(), TWO), lambda x: x, 5 / 6),
        (Scenario(PrivateValues(stats.pareto(2)), FirstPrice(), TWO), lambda v: 2 * v / (v + 1), 4 / 3),
    ],
    ids=["all-pay", "risk aversion", "procurement", "affiliated values", "a heavy tail"],
)
def test_closed_forms(scenario, formula, revenue):
    found = equilibrium(scenario)
    assert table_error(found, formula) < 0.003
    assert found.revenue == pytest.approx(revenue, rel=0.005)
    assert found.relative_epsilon < 0.005


@pytest.mark.slow
def test_gsp_earns_what_vcg_does():
    found = equilibrium(Scenario(PositionValues(UNIFORM, [2, 1]), GSP(), [Truthful()] * 3))
    assert found.revenue == pytest.approx(1 / 2 + 2 / 4, rel=0.005)


def test_a_bidder_with_one_of_two_values_mixes_when_it_is_high():
    found = equilibrium(Scenario(PrivateValues(stats.bernoulli(0.5, loc=1)), FirstPrice(), TWO))
    bids = found.scenario.run(4_000, seed=1).table("bids").query("value == 2").bid
    assert stats.kstest(bids, lambda bid: np.clip((bid - 1) / (2 - bid), 0, 1)).statistic < 0.03


def test_a_bidder_who_cannot_win_does_not_drive_the_price_past_its_value():
    found = equilibrium(Scenario(CorrelatedValues([1.0, 2.0]), FirstPrice(), TWO))
    assert found.revenue == pytest.approx(1, rel=0.005)


def test_values_are_those_that_the_market_reveals():
    game, _ = read_game(Boxes(Scenario(ClickValues(UNIFORM, 0.1), FirstPrice(), TWO), 0, "messages", False))
    assert game.kinds[0].signals.values[-1] == pytest.approx(0.1, rel=0.01)


class PerThousand(FirstPrice):
    def clear(self, item, bids, outcome):
        super().clear(item, bids, outcome)
        outcome.payment[:] = outcome.payment / 1_000


def test_bids_may_lie_far_above_values():
    found = equilibrium(uniform_auction(PerThousand(500)))
    assert table_error(found, lambda v: 1_000 * (v**2 + 1 / 4) / (2 * v)) < 3
    assert found.revenue == pytest.approx(5 / 12, rel=0.005)


class CarelessFee(Mechanism):
    """Second price with a fee of 0.1, which sells even if nobody bids."""

    def clear(self, item, bids, outcome):
        winner = np.argmax(bids)
        outcome.allocation[winner], outcome.payment[winner] = 1.0, max(bids[1 - winner], 0.0)
        outcome.payment[:] += 0.1


@pytest.mark.parametrize("is_independent", [True, False])
def test_epsilon_counts_staying_away_where_the_mechanism_cannot_take_no_bid(is_independent):
    """A truthful bidder gets v²/2 − 0.1, which is a loss below √0.2."""
    game, _ = read_game(Boxes(uniform_auction(CarelessFee()), 0, "auto", False))
    game.is_independent, signals = is_independent, game.kinds[0].signals
    found = measure(game, [Strategy(signals, signals.values)], 0.01).epsilons[0]
    assert found.estimate == pytest.approx(0.2**1.5 / 3, rel=0.05)


def test_a_truthful_mechanism_keeps_truthful_bidders():
    found = equilibrium(Scenario(PrivateValues([UNIFORM, stats.lognorm(1)]), SecondPrice(0.3), TWO))
    assert found.is_truthful and found.scenario.bidders == TWO
    assert found.epsilon_high == 0


class Favours(FirstPrice):
    """The first seat pays a tenth less."""

    def clear(self, item, bids, outcome):
        super().clear(item, bids, outcome)
        outcome.payment[0] *= 0.9


def test_seats_that_the_mechanism_treats_apart_are_of_different_kinds():
    game, _ = read_game(Boxes(uniform_auction(Favours(), 3), 0, "messages", False))
    assert [kind.seats for kind in game.kinds] == [[0], [1, 2]]


class Collection(Mechanism):
    """Both bidders get a half, and pay their bids for it, if the bids add up to 1."""

    def clear(self, item, bids, outcome):
        if bids[0] + bids[1] >= 1:
            outcome.allocation[:] = 0.5
            outcome.payment[:] = bids / 2


def test_starts_that_end_apart_are_reported():
    market = PrivateValues([stats.uniform(0.7, 0.2), stats.uniform(0.7, 0.25)])
    found = equilibrium(Scenario(market, Collection(), TWO))
    assert found.others and "several equilibria" in repr(found)
    # Any split of 1 that both can afford is an equilibrium.
    splits = np.array([each.bids.groupby("kind").bid.median() for each in (found, *found.others)])
    assert splits.sum(axis=1) == pytest.approx(1, abs=0.002)
    assert splits.max() < 0.7 and np.ptp(splits[:, 0]) > 0.03


class Everyday(Mechanism):
    """First price, in Python that does not compile, with ties broken by NumPy."""

    def clear(self, item, bids, outcome):
        winner = max(range(len(bids)), key=lambda seat: (bids[seat], self.generator.random()))
        if bids[winner] >= 0:
            outcome.allocation[winner], outcome.payment[winner] = 1, bids[winner]

    def start(self, facts):
        self.generator = np.random.default_rng(1)


@pytest.mark.slow
def test_a_mechanism_that_does_not_compile_is_solved_too():
    found = equilibrium(uniform_auction(Everyday()))
    assert table_error(found, lambda v: v / 2) < 0.003
    assert "ran as Python" in found.notes[0]


@pytest.mark.parametrize("is_independent", [True, False])
@pytest.mark.parametrize(("share", "gain"), [(1.0, 1 / 12), (0.8, 0.0375), (0.5, 0.0)])
def test_epsilon_covers_the_true_gain(share, gain, is_independent):
    """Against bids of sv, the best is v/2, which brings 1/(12s) where the strategy brings (1 − s)/3."""
    game, _ = read_game(Boxes(uniform_auction(FirstPrice()), 0, "auto", False))
    game.is_independent, signals = is_independent, game.kinds[0].signals
    _, low, high = measure(game, [Strategy(signals, share * signals.values)], 0.01).epsilons[0]
    assert low <= gain <= high < low + max(0.002, gain / 3)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6))
def test_ranks_within_atoms_are_uniform(weights):
    law = stats.rv_discrete(values=(np.arange(len(weights)), np.divide(weights, sum(weights))))
    signals, generator = Signals.of(law.ppf), np.random.default_rng(1)
    values = law.rvs(size=2_000, random_state=generator).astype(float)
    ranks = signals.rank(values, generator)
    assert np.array_equal(signals.at(ranks), values)
    assert stats.kstest(ranks, "uniform").pvalue > 1e-4
