import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import FirstPrice, FirstPriceEquilibrium
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.whatif import fit_market, what_if
from gavelsim.scenarios.whatif.inversion import first_price_values
from gavelsim.simulator import NO_BID, Scenario

TERMS = {"auction": "round", "bid": "bid", "mechanism": "first-price"}
UNIFORM, SKEWED = stats.uniform(), stats.lognorm(1)


def equilibrium(values, bidders, floor):
    return Scenario(PrivateValues(values), FirstPrice(floor), [FirstPriceEquilibrium(values)] * bidders)


def logged(scenario, rounds, seed=1):
    bids = scenario.run(rounds, seed, engine="eager").table("bids")
    return bids.loc[bids.bid > NO_BID, ["round", "bid"]]


def uniform_log(bidders, floors, auctions=4_000, told=False):
    """Closed-form bids. If `told`, bidders know how many of them reach the floor."""
    random = np.random.default_rng(1)
    sizes, floor = random.choice(bidders, auctions), random.choice(floors, auctions)
    rounds = np.repeat(np.arange(auctions), sizes)
    log = pd.DataFrame(
        {"round": rounds, "n": sizes[rounds], "floor": floor[rounds], "v": random.random(len(rounds))}
    )
    log = log.query("v >= floor")
    if told:
        return log.assign(bid=log.v - (log.v - log.floor) / log.groupby("round").v.transform("size"))
    return log.assign(bid=log.v - log.v / log.n * (1 - (log.floor / log.v) ** log.n))


def uniform_gain(bidders, floors, reserve):
    def revenue(r, n):
        return (n - 1) / (n + 1) + r**n - 2 * n / (n + 1) * r ** (n + 1)

    before, after = (sum(revenue(max(f, r), n) for n in bidders for f in floors) for r in (0, reserve))
    return after / before - 1


def covers(answer, truth):
    return answer.responding is not None and (
        answer.responding.gain_interval[0] <= truth <= answer.responding.gain_interval[1]
    )


def covered(values, bidders, floor, reserve, trials, truth):
    """Count the trials of 1,000 auctions whose interval holds the truth. A withheld answer is a miss."""
    log = logged(equilibrium(values, bidders, floor), 1_000 * trials)
    parts = log.groupby(log["round"] // 1_000)
    return sum(covers(what_if(part, **TERMS, floor=floor, reserve=reserve), truth) for _, part in parts)


def test_bidders_hidden_by_a_floor_are_allowed_for():
    answer = what_if(logged(equilibrium(UNIFORM, 2, 0.3), 20_000), **TERMS, floor=0.3, reserve=0.5)
    assert uniform_gain([2], [0.3], 0.5) == pytest.approx(0.076, abs=0.0005)
    assert answer.responding.verdict == "gains" and covers(answer, 0.0757)


def test_intervals_cover_the_true_gain_under_a_binding_floor():
    assert covered(UNIFORM, 2, 0.3, 0.5, 20, uniform_gain([2], [0.3], 0.5)) >= 17


@pytest.mark.slow
@pytest.mark.parametrize("bidders", [2, 4])
@pytest.mark.parametrize(
    ("values", "floor", "reserve"),
    [(UNIFORM, 0, 0.5), (UNIFORM, 0.3, 0.5), (SKEWED, 0, 1.7), (SKEWED, 0.8, 1.7)],
)
def test_intervals_cover_the_simulated_gain_in_ninety_trials_of_a_hundred(values, floor, reserve, bidders):
    before, after = (
        equilibrium(values, bidders, each).run(4_000_000, seed=2, log="series").summary.revenue
        for each in (floor, reserve)
    )
    count = covered(values, bidders, floor, reserve, 100, after / before - 1)
    print(f"{values.dist.name}, {bidders} bidders, floor {floor}: {count} of 100")
    assert count >= 90


@pytest.mark.parametrize(
    ("bidders", "floors", "told"),
    [
        ([2, 3, 4], [0], False),
        ([2], [0, 0.3], False),
        ([2], np.arange(20) / 50, False),
        ([2], [0.3], True),
        ([1, 3], [0], False),
    ],
    ids=[
        "numbers vary",
        "two floors",
        "many floors",
        "told who reaches the floor",
        "some know they are alone",
    ],
)
def test_what_bidders_knew_is_read_from_the_log(bidders, floors, told):
    answer = what_if(
        uniform_log(bidders, floors, told=told), **TERMS, floor="floor", reserve=0.5, confidence=0.999
    )
    assert answer.responding.verdict == "gains" and covers(answer, uniform_gain(bidders, floors, 0.5))


def test_numbers_that_only_the_bidders_knew_give_no_answer_until_a_column_has_them():
    log, terms = uniform_log([2, 4], [0.3]), TERMS | {"floor": 0.3, "reserve": 0.5, "confidence": 0.999}
    answer = what_if(log, **terms)
    assert "how many could have bid" in answer.withheld["responding"]
    assert answer.frozen.verdict == "loses" and any("can only turn frozen" in each for each in answer.notes)
    assert covers(what_if(log, **terms, by="n"), uniform_gain([2, 4], [0.3], 0.5))


def test_auctions_too_rare_to_fit_are_left_out_and_too_many_give_no_answer():
    log = uniform_log([2], [0], 200)
    few, many = (
        what_if(log.assign(kind=log["round"].clip(upper=rare)), **TERMS, floor=0, reserve=0.5, by="kind")
        for rare in (5, 50)
    )
    assert few.responding.sold_before == 195 and any("left out" in note for note in few.notes)
    assert "too few rival bids" in many.withheld["responding"]


def test_a_market_fitted_under_a_floor_has_the_values_above_it():
    values = fit_market(uniform_log([2], [0.3], 20_000), **TERMS, floor=0.3).values
    assert np.quantile(values, [0.05, 0.5]) == pytest.approx([0.335, 0.65], abs=0.03)


@pytest.mark.parametrize("bidders", [3, 500])
def test_values_are_recovered_from_equilibrium_bids(bidders):
    values = (np.arange(3_000) + 0.5) / 3_000
    found = first_price_values(values * (1 - 1 / bidders), np.full(3_000 // bidders, bidders))
    assert found == pytest.approx(values, abs=0.002)


@given(st.lists(st.lists(st.integers(-20, 20), min_size=1, max_size=5), min_size=1, max_size=30))
def test_values_are_finite_and_rise_with_bids_that_never_exceed_them(auctions):
    bids = np.concatenate(auctions).astype(float)
    values = first_price_values(bids, np.array([len(each) for each in auctions]))
    assert np.isfinite(values).all() and (values >= bids).all()
    assert (np.diff(values[np.argsort(bids)]) >= 0).all()
