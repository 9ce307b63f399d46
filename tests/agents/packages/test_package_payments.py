import subprocess
import sys
from collections import Counter
from pathlib import Path

import bundle_cases
import numpy as np
import pytest
from bundle_cases import (
    assert_least_core_point_nearest_vcg,
    auction,
    clear,
    prices,
    started,
    vcg_payments,
    welfare,
)
from hypothesis import given
from hypothesis import strategies as st

from gavelsim.agents import CoreSelecting, PackagePayAsBid, PackageVCG
from gavelsim.agents.packages import program
from gavelsim.agents.packages.listing import Listing
from gavelsim.agents.packages.winners import HIGHS, LISTING, TABLES
from gavelsim.simulator import AgentError, InputError

A, B, C, AB = [0], [1], [2], [0, 1]
DAY_AND_CRAMTON = [[(28, A)], [(20, B)], [(32, AB)], [(14, A)], [(12, B)]]
MECHANISMS = [PackageVCG, PackagePayAsBid, CoreSelecting]


@pytest.fixture(scope="module", params=[LISTING, TABLES, HIGHS], ids=["listing", "tables", "highs"])
def using(request):
    """Return a function that makes a mechanism whose winners one method finds."""

    def make(mechanism, reserve=0.0):
        class Unlisted(mechanism):
            def start(self, facts):
                super().start(facts)
                self._winners._listing = Listing(0, facts.words)

        cls = Unlisted if request.param == TABLES else mechanism
        return cls(reserve, solver="highs" if request.param == HIGHS else "auto")

    auction(mechanism := make(PackageVCG), DAY_AND_CRAMTON, 2)
    assert mechanism._winners.method == request.param
    return make


def bidders_of(amounts, goods=6):
    bundles = st.lists(st.integers(0, goods - 1), min_size=1, max_size=3, unique=True)
    return st.lists(st.lists(st.tuples(amounts, bundles), max_size=3), min_size=1, max_size=6)


def locals_and_globals(seed, goods):
    """Each good has a bidder of its own, and others want several: many coalitions block VCG."""
    random = np.random.default_rng(seed)
    draw = (
        (lambda size: float(random.integers(1, 5 * size)))
        if seed % 2
        else lambda size: size * random.random()
    )
    bundles = [random.choice(goods, random.integers(2, 5), replace=False).tolist() for _ in range(6)]
    wide = [(draw(len(bundle)), bundle) for bundle in bundles]
    return [[(draw(1) + 0.2, [good])] for good in range(goods)] + [wide[:3], wide[3:]]


AMOUNTS = st.integers(-1, 6).map(float) | st.floats(0.01, 10)
SCALES = st.sampled_from([1e-6, 1.0, 1e12])


def scaled(bidders, scale):
    return [[(price * scale, goods) for price, goods in bids] for bids in bidders]


def test_the_example_of_day_and_cramton(using):
    for mechanism, paid in zip(MECHANISMS, [(14, 12), (28, 20), (17, 15)], strict=True):
        won, payments = auction(using(mechanism), DAY_AND_CRAMTON, 2)
        assert won == [(28, A), (20, B), None, None, None]
        assert payments.tolist() == [*paid, 0, 0, 0]


@given(bidders_of(AMOUNTS), SCALES)
def test_the_winners_are_optimal_and_pay_their_externalities(using, bidders, scale):
    bidders = scaled(bidders, scale)
    won, payments = auction(using(PackageVCG), bidders, 6)
    assert float(sum(prices(won))) == pytest.approx(float(welfare(bidders)), rel=1e-11, abs=0)
    assert payments == pytest.approx(vcg_payments(bidders, won), abs=1e-10 * scale)


@given(bidders_of(AMOUNTS) | st.builds(locals_and_globals, st.integers(0, 10**6), st.integers(4, 5)), SCALES)
def test_core_payments_are_unblocked_least_and_nearest_to_vcg(using, bidders, scale):
    bidders = scaled(bidders, scale)
    assert_least_core_point_nearest_vcg(bidders, *auction(using(CoreSelecting), bidders, 6))


@given(bidders_of(AMOUNTS, goods=4), st.lists(st.integers(0, 3), min_size=4, max_size=4))
def test_a_reserve_acts_as_the_sellers_own_bid_for_each_good(bidders, reserve):
    won, payments = auction(PackageVCG(reserve), bidders, 4)
    unsold = set(range(4)).difference(*(bid[1] for bid in won if bid))
    sellers = [[(price, [good])] for good, price in enumerate(reserve)]
    won += [bids[0] if good in unsold else None for good, bids in enumerate(sellers)]
    assert float(sum(prices(won))) == pytest.approx(float(welfare(bidders + sellers)))
    assert payments == pytest.approx(vcg_payments(bidders + sellers, won)[: len(bidders)])


def test_the_core_counts_reserves_from_the_mechanism_and_the_market():
    bidders = [[(28, A)], [(20, B)], [(32, AB)]]
    assert auction(CoreSelecting({"0": 14, "1": 12}), bidders, 2)[1].tolist() == [17, 15, 0]
    assert clear(started(CoreSelecting({"0": 14}), 3, 2), bidders, 2, reserve=12)[1].tolist() == [17, 15, 0]
    assert auction(CoreSelecting(21), bidders, 2)[1].tolist() == [21, 0, 0]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_bid_of_just_the_reserve_wins_what_is_left_and_a_lower_one_does_not(using, mechanism):
    won, payments = auction(using(mechanism), [[(0.0, A)], [(-1.0, B)], [(0.0, C)], [(2.0, C)], []], 3)
    assert won == [(0.0, A), None, None, (2.0, C), None] and not payments[:3].any()
    won, payments = auction(using(mechanism, 0.1), [[(0.3, [0, 1, 2])]], 3)
    assert payments.tolist() == [0.3]
    assert auction(using(mechanism), [[], []], 3)[0] == [None, None]


def test_a_lone_bidder_wins_its_highest_bid_for_the_reserve(using):
    won, payments = auction(using(CoreSelecting, 1.0), [[(3, AB), (5, AB), (4, AB), (2.5, A)]], 2)
    assert won == [(5, AB)] and payments.tolist() == [2]


@pytest.mark.parametrize(("mechanism", "paid"), [(PackageVCG, [14, 12]), (CoreSelecting, [17, 15])])
def test_huge_bids_on_other_goods_do_not_blur_tiny_ones(using, mechanism, paid):
    for rival in (9e11, 1e12):
        bidders = [*scaled(DAY_AND_CRAMTON, 1e-6), [(1e12, C)], [(rival, C)], [(7.0, [3])], [(5.0, [3])]]
        payments = auction(using(mechanism), bidders, 4)[1]
        assert payments[:5] * 1e6 == pytest.approx([*paid, 0, 0, 0], rel=1e-9)
        assert payments[5:7].sum() == rival and payments[7] == 5.0


@pytest.mark.parametrize("scale", [1e-6, 1e12])
def test_bids_that_differ_in_their_eleventh_digit_are_told_apart(using, scale):
    random = np.random.default_rng(1)
    for _ in range(5):
        pairs = [random.choice(5, 2, replace=False).tolist() for _ in range(9)]
        bidders = [
            [(scale * (1 + 1e-10 * rank), pair)]
            for rank, pair in zip(random.permutation(9), pairs, strict=True)
        ]
        won, _ = auction(using(PackagePayAsBid), bidders, 5)
        assert float(sum(prices(won))) == pytest.approx(float(welfare(bidders)), rel=1e-12, abs=0)


@pytest.mark.parametrize("price", [0.0, 0.3])
def test_bidders_who_bid_alike_win_equally_often(using, price):
    bidders, rounds = [[(price, A)], [(0.1, B)], [(price, A)], [(0.2, C)], [(price, A)]], 300
    mechanism = started(using(PackagePayAsBid), 5, 3)
    wins = Counter(
        seat for _ in range(rounds) for seat, bid in enumerate(clear(mechanism, bidders, 3)[0]) if bid
    )
    assert wins[1] == wins[3] == wins[0] + wins[2] + wins[4] == rounds
    assert [wins[0], wins[2], wins[4]] == pytest.approx([rounds / 3] * 3, abs=4 * (rounds * 2 / 9) ** 0.5)


def assert_equal_chances(mechanism, bidders, goods, good, rounds=300):
    mechanism, share = started(mechanism, len(bidders), goods), 1 / len(bidders)
    wins = [
        [bool(bid) and good in bid[1] for bid in clear(mechanism, bidders, goods)[0]] for _ in range(rounds)
    ]
    assert np.mean(wins, axis=0) == pytest.approx(share, abs=4 * (share * (1 - share) / rounds) ** 0.5)


def test_a_tie_does_not_go_by_the_numbers_of_the_goods(using):
    assert_equal_chances(using(PackagePayAsBid), [[(5, [0, own])] for own in range(1, 6)], 6, good=0)


def test_a_tie_among_small_bids_does_not_go_by_a_tie_among_large_ones(using):
    assert_equal_chances(using(PackagePayAsBid), [[(1, B), (1e6, A)]] * 3, 2, good=1)


@pytest.mark.parametrize("using", [LISTING, TABLES], indirect=True)
def test_every_optimal_allocation_has_the_same_chance(using):
    # The sums tie only up to rounding.
    bidders = [[(0.1, A)], [(0.1, A), (0.2, B)], [(0.3, AB)], [(0.2, B), (0.05, A)]]
    mechanism, rounds = started(using(PackagePayAsBid), 4, 2), 800
    drawn = Counter(tuple(map(bool, clear(mechanism, bidders, 2)[0])) for _ in range(rounds))
    assert set(drawn) == {(1, 1, 0, 0), (1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 0)}
    assert list(drawn.values()) == pytest.approx([rounds / 4] * 4, abs=4 * (rounds * 3 / 16) ** 0.5)


@pytest.mark.parametrize("goods", [62, 63, 64, 65])
def test_the_last_goods_of_a_word_are_goods_like_any_other(using, goods):
    small, places = locals_and_globals(4, 5), [0, *range(goods - 4, goods)]
    wide = [[(price, [places[good] for good in bundle]) for price, bundle in bids] for bids in small]
    assert_least_core_point_nearest_vcg(wide, *auction(using(CoreSelecting), wide, goods))


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_goods_at_the_edges_of_words_are_goods_like_any_other(solver):
    small, places = locals_and_globals(4, 5), [0, 63, 64, 127, 199]
    wide = [[(price, [places[good] for good in goods]) for price, goods in bids] for bids in small]
    assert_least_core_point_nearest_vcg(wide, *auction(CoreSelecting(solver=solver), wide, 200))


@pytest.mark.parametrize("seed", range(4))
def test_the_bids_that_highs_rules_out_are_not_ones_that_the_tables_accept(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(4, 6, (5, 120))
    bidders = [
        [(size + random.random(), random.choice(14, size, replace=False)) for size in own] for own in sizes
    ]
    by_tables, by_highs = (
        auction(PackagePayAsBid(solver=each), bidders, 14)[1] for each in ("auto", "highs")
    )
    assert by_highs.tolist() == by_tables.tolist()


def test_forty_winners_share_what_one_rival_bid_for_all_their_goods():
    values = np.linspace(0.1, 4, 40)
    bidders = [[(value, [good])] for good, value in enumerate(values)] + [
        [(values.clip(max=1.55).sum(), range(40))]
    ]
    assert auction(CoreSelecting(), bidders, 40)[1][:40] == pytest.approx(values.clip(max=1.55))


def test_highs_stops_the_auction_when_it_runs_out_of_time():
    random = np.random.default_rng(1)
    bidders = [[(random.random() + 4, random.choice(200, 5, replace=False).tolist())] for _ in range(1_500)]
    with pytest.raises(AgentError, match=r"ran out of time.*time_limit"):
        auction(PackagePayAsBid(time_limit=0.05), bidders, 200)


def test_highs_stops_the_auction_if_it_ends_for_any_other_reason(monkeypatch, caplog):
    monkeypatch.setitem(program._RELAXED, "simplex_iteration_limit", 0)
    with pytest.raises(AgentError, match="HiGHS failed"):
        auction(PackagePayAsBid(solver="highs"), DAY_AND_CRAMTON, 2)
    assert "Iteration limit" in caplog.text


def test_a_small_auction_does_not_wait_for_numba_and_its_time_limit_does_not_count_loading():
    code = """
import itertools, sys, time
from bundle_cases import auction
from gavelsim.agents import CoreSelecting
from gavelsim.agents.packages.winners import TABLES
bidders = [[(1.0 + len(goods), goods)] for size in (1, 2) for goods in itertools.combinations(range(8), size)]
assert auction(mechanism := CoreSelecting(), bidders, 8)[1].sum() == 12
assert mechanism._winners.method == TABLES and "numba" not in sys.modules
# On this clock, loading HiGHS takes an hour and nothing else takes any time.
time.perf_counter = lambda: 3600.0 * ("highspy" in sys.modules)
assert "highspy" not in sys.modules
assert auction(CoreSelecting(solver="highs"), bidders, 8)[1].sum() == 12
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(bundle_cases.__file__).parent)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reserve": -1}, "reserve is -1"),
        ({"reserve": "high"}, "reserve is 'high'"),
        ({"reserve": [1, np.nan]}, r"reserve\[1\] is nan"),
        ({"reserve": [1, 2, 3]}, "3 entries, but there are 2 goods"),
        ({"reserve": {"north": 1}}, 'the good "north", but the goods are 0, 1'),
        ({"time_limit": 0}, "time_limit is 0"),
        ({"solver": "greedy"}, "solver is 'greedy'"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        started(PackageVCG(**settings), 2, 2)
