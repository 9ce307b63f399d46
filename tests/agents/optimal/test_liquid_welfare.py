import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import optimize, sparse

from gavelsim.agents.optimal import best_liquid_welfare, pacing_equilibrium
from gavelsim.simulator import InputError


def by_linear_program(values, budgets, slots, targets):
    """Solve it whole, with a variable for each bidder, item and slot, and one for what each bidder pays."""
    (bidders, items), depth = values.shape, len(slots)
    bidder, item, slot = np.indices((bidders, items, depth)).reshape(3, -1)

    def rows(row, entries):
        return sparse.coo_array((entries * np.ones(len(row)), (row, np.arange(len(row)))))

    limits = sparse.block_array(
        [
            [rows(bidder, -values[bidder, item] * np.array(slots)[slot]), sparse.diags_array(targets)],
            [rows(item * depth + slot, 1), None],
            [rows(item * bidders + bidder, 1), None],
        ]
    )
    costs = np.r_[np.zeros(len(slot)), -np.ones(bidders)]
    bounds = [(0, 1)] * len(slot) + [(0, each) for each in budgets]
    return -optimize.linprog(costs, limits, np.arange(limits.shape[0]) >= bidders, bounds=bounds).fun


@pytest.mark.parametrize("currency", [1, 1e-12, 1e15])
def test_a_poor_bidder_gets_only_what_she_can_pay_for(currency):
    # A tenth of the item fills her budget. The rest is worth 0.9 × 2 to the other.
    best = best_liquid_welfare(np.array([[10], [2]]) * currency, [currency, np.inf], tolerance=0)
    assert best.by_bidder / currency == pytest.approx([1, 1.8])
    assert best.bound / currency == pytest.approx(2.8)


@st.composite
def markets(draw):
    bidders, items = draw(st.integers(1, 5)), draw(st.integers(1, 6))
    amounts = draw(st.sampled_from([st.integers(0, 4).map(float), st.just(0.0) | st.floats(0.01, 100)]))
    return (
        draw(arrays(float, (bidders, items), elements=amounts, fill=st.nothing())),
        draw(arrays(float, bidders, elements=amounts | st.just(np.inf), fill=st.nothing())),
        draw(st.sampled_from([(1,), (1, 1), (1, 0.8, 0.6)])),
        draw(arrays(float, bidders, elements=st.sampled_from([0.5, 1, 3]))),
    )


@settings(max_examples=50)
@given(markets())
def test_small_markets_match_the_whole_linear_program(market):
    values, budgets, slots, targets = market
    best = best_liquid_welfare(values, budgets, slots=slots, target_roas=targets, tolerance=0)
    assert [best.welfare, best.bound] == pytest.approx([by_linear_program(*market)] * 2, rel=1e-6)


@pytest.mark.parametrize("tolerance", [0.05, 1e-4])
def test_the_answer_and_its_bound_hold_the_optimum_between_them(tolerance):
    random = np.random.default_rng(2)
    values, budgets, slots = random.lognormal(0, 1, (8, 300)), random.lognormal(5, 1, 8), (1, 0.5)
    best = best_liquid_welfare(values, budgets, slots=slots, tolerance=tolerance)
    exact = by_linear_program(values, budgets, slots, np.ones(8))
    assert best.bound * (1 - tolerance) <= best.welfare <= exact * (1 + 1e-9) <= best.bound * (1 + 2e-9)
    assert exact < 0.99 * budgets.sum()


@given(markets())
def test_the_pacing_equilibrium_reaches_half_of_the_best(market):
    best, revenue = best_liquid_welfare(*market[:2]), pacing_equilibrium(*market[:2]).revenue
    assert best.welfare / 2 <= revenue * (1 + 1e-8) <= best.bound * (1 + 1e-7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"slots": (0.5, 1)}, "best first"),
        ({"slots": 3}, "slots is 3"),
        ({"target_roas": [1, 0]}, r"roas\[1\] is 0"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        best_liquid_welfare([[1], [2]], 1, **settings)
