"""Single rounds, cleared by hand and against exact arithmetic."""

import math
from fractions import Fraction
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gavelsim.agents import (
    GSP,
    AscendingClock,
    PayAsBid,
    PermitAuction,
    PositionVCG,
    ReverseFirstPrice,
    ReversePayAsBid,
    ReverseSecondPrice,
    ReverseUniformPrice,
    UniformPrice,
)
from gavelsim.markets import SlotFacts
from gavelsim.simulator import NO_BID, Facts, InputError, Item, Outcome, Random, Schedule, Tags

HIGHEST_REJECTED = {"rule": "highest-rejected"}


def opened(mechanism, facts, seed=0, **terms):
    mechanism.random = Random.named(seed)
    mechanism.start(facts)
    return next_round(mechanism, facts.bidders, **terms)


def next_round(mechanism, seats, round=0, **terms):
    item = Item(round, 0.0, 0, seats, np.arange(seats), np.empty(0), tags=Tags(mechanism.tagged), **terms)
    mechanism.open(item)
    return item, Outcome(*np.zeros((3, seats)))


def clear(mechanism, bids, clicks=None, **terms):
    facts = SlotFacts(bidders=len(bids), clicks=clicks) if clicks else Facts(bidders=len(bids))
    item, outcome = opened(mechanism, facts, **terms)
    mechanism.clear(item, np.array(bids, float), outcome)
    return outcome.allocation.tolist(), outcome.payment.tolist()


def schedules(bids):
    return [Schedule(*np.array(steps, float).reshape(-1, 2).T, len(steps)) for steps in bids]


def clear_steps(mechanism, bids, supply):
    facts = Facts(bidders=len(bids), steps=max(map(len, bids)))
    item, outcome = opened(mechanism, facts, supply=float(supply))
    mechanism.clear_steps(item, schedules(bids), outcome)
    return outcome.allocation.tolist(), outcome.payment.tolist(), item.price


@pytest.mark.parametrize(
    ("mechanism", "offers", "terms", "payments"),
    [
        (ReverseFirstPrice(), [5, 3, NO_BID, 4], {}, [0, 3, 0, 0]),
        (ReverseSecondPrice(), [5, 3, NO_BID, 4], {}, [0, 4, 0, 0]),
        (ReverseSecondPrice(3.5), [5, 3], {}, [0, 3.5]),
        (ReverseSecondPrice(3), [5, 3], {}, [0, 3]),
        (ReverseSecondPrice(2), [5, 3], {}, [0, 0]),
        (ReverseSecondPrice(9), [5, 3], {"reserve": 4.0}, [0, 4]),
        (ReverseSecondPrice(4), [5, 3], {"reserve": 9.0}, [0, 4]),
        (ReverseSecondPrice(7), [3], {}, [7]),
        (ReverseSecondPrice(), [NO_BID, 3], {}, [0, 3]),
        (ReverseSecondPrice(), [NO_BID, NO_BID], {}, [0, 0]),
    ],
)
def test_the_lowest_offer_under_the_ceiling_wins(mechanism, offers, terms, payments):
    assert clear(mechanism, offers, **terms) == ([float(paid > 0) for paid in payments], payments)


def test_gsp_and_vcg_charge_what_edelman_ostrovsky_and_schwarz_say():
    assert clear(GSP(), [10, 4, 2], [200, 100]) == ([200, 100, 0], [800, 200, 0])
    assert clear(PositionVCG(), [10, 4, 2], [200, 100]) == ([200, 100, 0], [600, 200, 0])


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_each_slot_is_charged_its_own_price_whatever_the_seating(order):
    bids, clicks, payments = np.array([[10, 7, 4, 2], [30, 20, 10, 0], [210, 80, 20, 0]])[:, order]
    assert clear(GSP(), bids, [30, 20, 10]) == (clicks.tolist(), payments.tolist())


def test_a_lone_advertiser_pays_the_reserve_for_every_click():
    for mechanism in GSP(3), PositionVCG(3):
        assert clear(mechanism, [2, 10, NO_BID], [200, 100]) == ([0, 200, 0], [0, 600, 0])


@given(
    st.lists(st.integers(0, 9), min_size=1, max_size=4),
    st.lists(st.integers(1, 9), min_size=1, max_size=3),
    st.integers(0, 5),
)
def test_position_vcg_charges_the_harm_done_to_others(bids, clicks, reserve):
    clicks = sorted(clicks, reverse=True)
    seller = [reserve] * len(clicks)  # A reserve acts as bids for every slot by the seller.

    def best(values):
        return max(np.dot(chosen, clicks) for chosen in permutations(values + seller, len(clicks)))

    allocation, payment = clear(PositionVCG(reserve), bids, clicks)
    for seat, bid in enumerate(bids):
        assert payment[seat] == best(bids[:seat] + bids[seat + 1 :]) - (best(bids) - bid * allocation[seat])


@pytest.mark.parametrize(("mechanism", "clicks"), [(ReverseSecondPrice, None), (GSP, [2, 1])])
def test_ties_favour_no_seat(mechanism, clicks):
    draws = np.array([clear(mechanism(), [1, 1, 1], clicks, seed=seed)[0] for seed in range(600)])
    assert draws.mean(axis=0) == pytest.approx(draws.mean(), abs=4 * draws.std() / math.sqrt(600))


def test_the_margin_is_rationed_pro_rata():
    bids = [[(9, 4), (5, 6)], [(5, 2), (3, 5)], [], [(NO_BID, 9)]]
    assert clear_steps(PayAsBid(), bids, 8) == ([7, 1, 0, 0], [51, 5, 0, 0], 5)
    assert clear_steps(UniformPrice(), bids, 8) == ([7, 1, 0, 0], [35, 5, 0, 0], 5)
    assert clear_steps(UniformPrice(**HIGHEST_REJECTED), bids, 8)[2] == 5
    assert clear_steps(UniformPrice(**HIGHEST_REJECTED), bids, 12) == ([10, 2, 0, 0], [30, 6, 0, 0], 3)


def test_spare_supply_goes_at_the_lowest_bid_or_the_reserve():
    bids = [[(9, 1), (5, 1), (1, 7)]]
    assert clear_steps(UniformPrice(2), bids, 8) == ([2], [10], 5)
    assert clear_steps(UniformPrice(2, **HIGHEST_REJECTED), bids, 8) == ([2], [4], 2)
    assert clear_steps(UniformPrice(2), bids, math.inf) == ([2], [10], 5)
    assert clear_steps(UniformPrice(2), bids, 0)[:2] == ([0], [0])


@pytest.mark.parametrize(
    ("quantities", "supply"),
    [([0.7, 0.1, 0.2], 1), ([0.1, 0.2], 0.3), ([0.1] * 20_000, 2_000), ([1 - 1e-14], 1), ([1 + 1e-14], 1)],
)
@pytest.mark.parametrize("one_price", [False, True])
def test_a_rounding_remainder_never_sets_the_price(quantities, supply, one_price):
    winners = [(50 if one_price else 50 + rank, quantity) for rank, quantity in enumerate(quantities)]
    allocation, _, price = clear_steps(UniformPrice(), [winners, [(1, 5)]], supply)
    assert (allocation[1], price) == (0, 50)
    assert clear_steps(UniformPrice(**HIGHEST_REJECTED), [winners, [(1, 5)]], supply)[2] == 1


def test_one_unit_in_a_trillion_is_no_remainder():
    assert clear_steps(UniformPrice(), [[(9, 1e12 - 1)], [(2, 5)]], 1e12)[::2] == ([1e12 - 1, 1], 2)


steps = st.lists(st.tuples(st.integers(1, 6), st.integers(0, 9).map(lambda n: Fraction(n, 10))), max_size=4)


@given(st.lists(steps, min_size=1, max_size=4), st.integers(1, 30))
def test_step_auctions_agree_with_exact_fractions(bids, tenths):
    supply, flat = Fraction(tenths, 10), [step for each in bids for step in each]

    def award(price, quantity):
        left = max(supply - sum(q for p, q in flat if p > price), 0)
        return quantity and quantity * min(1, left / sum(q for p, q in flat if p == price))

    allocation, payment, price = clear_steps(PayAsBid(), bids, supply)
    assert allocation == pytest.approx([float(sum(award(*step) for step in each)) for each in bids])
    assert payment == pytest.approx([float(sum(p * award(p, q) for p, q in each)) for each in bids])
    assert price == min((p for p, q in flat if award(p, q)), default=0)
    rejected = max((p for p, q in flat if award(p, q) < q), default=0)
    assert clear_steps(UniformPrice(**HIGHEST_REJECTED), bids, supply)[2] == rejected


def test_buying_units_takes_the_cheapest_steps():
    offers = [[(2, 4), (5, 6)], [(5, 2), (8, 5)], [(NO_BID, 9)]]
    rejected = {"rule": "lowest-rejected"}
    assert clear_steps(ReversePayAsBid(), offers, 8) == ([7, 1, 0], [23, 5, 0], 5)
    assert clear_steps(ReverseUniformPrice(), offers, 12) == ([10, 2, 0], [50, 10, 0], 5)
    assert clear_steps(ReverseUniformPrice(**rejected), offers, 12)[2] == 8
    assert clear_steps(ReverseUniformPrice(6, **rejected), offers, 99) == ([10, 2, 0], [60, 12, 0], 6)
    assert clear_steps(ReverseUniformPrice(**rejected), offers, 99)[2] == 8
    assert clear_steps(ReverseUniformPrice(), [[(NO_BID, 1)]], 1) == ([0], [0], 0)


@pytest.mark.parametrize(
    ("mechanism", "cents"),
    [
        (PayAsBid(), 10_776_477_487),
        (UniformPrice(), 9_908_355_000),
        (UniformPrice(**HIGHEST_REJECTED), 9_908_055_000),
    ],
)
def test_swiss_beef_quotas_raise_their_known_totals(shared, mechanism, cents):
    revenue = 0
    for _, sale in pd.read_csv(shared("data/swiss_quota.csv")).groupby("auction"):
        steps = sale[["pb", "qb"]].to_numpy()
        bids = [steps[rows] for rows in sale.groupby("bidder").indices.values()]
        revenue += sum(clear_steps(mechanism, bids, sale.quotatot.iloc[0])[1])
    assert revenue == pytest.approx(cents, abs=0.01)


def permit_rounds(auction, *demands):
    """Return each round's price and the permits sold, released and left unsold."""
    auction.start(Facts(bidders=1, steps=3))
    rows = []
    for round, demand in enumerate(demands):
        item, outcome = next_round(auction, 1, round, supply=math.inf)
        auction.clear_steps(item, schedules([demand]), outcome)
        assert outcome.allocation[0] == auction.sold <= item.supply
        rows.append((item.price, auction.sold, auction.released, auction.unsold))
    return rows


SLUMP, BOOM = [(12, 4), (5, 20)], [(60, 11), (50, 3), (20, 20)]


def test_permits_unsold_at_the_floor_roll_over_or_are_cancelled():
    def sales(**design):
        return permit_rounds(PermitAuction(10, floor=8, **HIGHEST_REJECTED, **design), SLUMP, BOOM, BOOM)

    assert sales() == [(8, 4, 0, 0), (60, 10, 0, 0), (60, 10, 0, 0)]
    assert sales(rollover=True) == [(8, 4, 0, 6), (20, 16, 0, 0), (60, 10, 0, 0)]
    assert sales(rollover=True, rollover_limit=4) == [(8, 4, 0, 6), (20, 14, 0, 2), (50, 12, 0, 0)]


def test_the_containment_reserve_is_released_at_the_trigger_until_it_runs_out():
    auction = PermitAuction(10, containment=6, trigger=40, refill=4, **HIGHEST_REJECTED)
    assert permit_rounds(auction, SLUMP, BOOM, BOOM, BOOM, BOOM) == [
        (5, 10, 0, 0),
        (40, 14, 4, 0),
        (50, 12, 2, 0),
        (60, 10, 0, 0),
        (40, 14, 4, 0),
    ]


def test_a_declining_cap_stops_at_nothing():
    assert [row[1] for row in permit_rounds(PermitAuction(10, decline=6), BOOM, BOOM, BOOM)] == [10, 4, 0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: UniformPrice(rule="average"), "lowest-accepted, highest-rejected"),
        (lambda: ReverseUniformPrice(rule="lowest-accepted"), "highest-accepted, lowest-rejected"),
        (lambda: ReverseFirstPrice(math.nan), "reserve is nan"),
        (lambda: AscendingClock(0), "never moves"),
        (lambda: PermitAuction(10, containment=5), "needs a trigger"),
        (lambda: PermitAuction(10, floor=9, trigger=5), "trigger is 5"),
        (lambda: PermitAuction(10, rollover_limit=5), "rollover=True"),
        (lambda: PermitAuction(10, rollover="no"), "True or False"),
        (lambda: SlotFacts(bidders=2, clicks=(1, 2)), "best slot first"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
