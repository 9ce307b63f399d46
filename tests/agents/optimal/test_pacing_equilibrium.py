import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gavelsim.agents.optimal import pacing_equilibrium
from gavelsim.simulator import InputError

VALUES = np.array([[8, 4, 2], [4, 6, 3], [2, 2, 4]])


def assert_equilibrium(values, budgets):
    """Check the definition, which only one set of prices meets."""
    found = pacing_equilibrium(values, budgets)
    bids = found.multipliers[:, None] * values
    assert ((found.multipliers >= 0) & (found.multipliers <= 1)).all() and (found.allocation >= 0).all()
    np.testing.assert_allclose(found.prices, bids.max(axis=0), rtol=1e-12)
    np.testing.assert_allclose(found.allocation.sum(axis=0), found.prices > 0, rtol=1e-12)
    assert (bids >= found.prices * (1 - 1e-8))[found.allocation > 0].all()
    spend = found.allocation @ found.prices
    np.testing.assert_allclose(found.spend, spend, rtol=1e-8)
    np.testing.assert_allclose(found.value, (found.allocation * values).sum(axis=1), rtol=1e-10)
    assert (found.spend <= budgets).all()
    paced = found.multipliers < 1
    np.testing.assert_allclose(spend[paced], budgets[paced], rtol=1e-8)


@pytest.mark.parametrize("currency", [1, 1e-12, 1e15])
def test_three_bidders_worked_by_hand(currency):
    found = pacing_equilibrium(VALUES * currency, np.array([4, 3, 10]) * currency)
    assert found.multipliers == pytest.approx([0.5, 0.5, 1], rel=1e-12)
    assert found.prices / currency == pytest.approx([4, 3, 4], rel=1e-12)
    assert found.revenue / currency == pytest.approx(11, rel=1e-12)
    assert (found.allocation == np.eye(3)).all()


def test_the_auctionnet_sample(shared):
    chances = pd.read_csv(shared("data/auctionnet_sample_pvalues.csv")).drop(columns="tick")
    cpa = pd.read_csv(shared("data/auctionnet_advertisers.csv")).cpa
    known = pd.read_csv(shared("data/auctionnet_sample_fppe.csv"))
    found = pacing_equilibrium((chances * cpa.to_numpy()).T, known.budget)
    assert found.revenue == pytest.approx(35.730145, abs=1e-6)
    assert (found.multipliers < 1).sum() == 45
    assert found.multipliers == pytest.approx(known.multiplier, abs=2e-5)


def test_tied_bidders_split_an_item_by_their_budgets():
    found = pacing_equilibrium([[10], [20]], [1, 3])
    assert found.multipliers == pytest.approx([0.4, 0.2], rel=1e-9)
    assert found.allocation[:, 0] == pytest.approx([0.25, 0.75], rel=1e-9)


def test_without_budgets_the_highest_value_is_the_price():
    assert pacing_equilibrium(VALUES, np.inf).prices.tolist() == [8, 6, 4]


def test_a_budget_of_nothing_is_the_limit_of_small_ones():
    none, little = (pacing_equilibrium(VALUES, [budget, 3, 10]) for budget in (0, 1e-10))
    assert none.multipliers == pytest.approx(little.multipliers, rel=1e-8)
    assert not none.allocation[0].any()


@st.composite
def markets(draw):
    bidders, items = draw(st.integers(1, 6)), draw(st.integers(0, 8))
    amounts = draw(st.sampled_from([st.integers(0, 4).map(float), st.just(0.0) | st.floats(1e-6, 1e6)]))
    values = draw(arrays(float, (bidders, items), elements=amounts, fill=st.nothing()))
    return values, draw(arrays(float, bidders, elements=amounts | st.just(np.inf), fill=st.nothing()))


@settings(max_examples=60)
@given(markets())
def test_any_market_meets_the_definition(market):
    assert_equilibrium(*market)


@pytest.mark.parametrize("kind", ["skewed", "whole", "proportional", "niche"])
def test_large_markets_meet_the_definition(kind):
    random, shape = np.random.default_rng(1), (12, 20_000)
    values = {
        "skewed": random.lognormal(0, 2, shape),
        "whole": random.integers(0, 4, shape).astype(float),
        "proportional": np.outer(random.random(12), random.random(20_000)),
        "niche": random.random(shape) * (random.random(shape) < np.geomspace(1e-4, 1, 12)[:, None]),
    }[kind]
    assert_equilibrium(values, values.sum(axis=1) * random.lognormal(-3, 2, 12))


@pytest.mark.parametrize(
    ("values", "budgets", "message"),
    [
        ([1, 2], [1, 1], "a row for each bidder"),
        ([[1, np.nan]], [1], r"values\[0, 1\] is nan"),
        ([[1], [-2]], 1, r"values\[1, 0\] is -2"),
        ([[1], [2]], [1, -1], r"budgets\[1\] is -1"),
        ([[1, 2, 3], [1, 2, 3]], [1, 1, 1], "values has 2 rows"),
        ([[1, 2], [1]], 1, "rows of one length"),
    ],
)
def test_bad_input_is_named(values, budgets, message):
    with pytest.raises(InputError, match=message):
        pacing_equilibrium(values, budgets)
