import numpy as np
import pytest
from ad_cases import NAMES, bids_by_day, small_marketplace
from helpers import uniform_auction
from scipy import optimize, sparse, stats

from gavelsim.agents import (
    GSP,
    Autobidder,
    Budgeted,
    FirstPrice,
    PositionFirstPrice,
    PositionVCG,
    PostedPrice,
    SecondPrice,
    Shading,
    Truthful,
)
from gavelsim.markets import AdMarket, PositionValues, read_traffic
from gavelsim.scenarios import ad_results, best_in_hindsight
from gavelsim.scenarios.advertising import prices
from gavelsim.simulator import InputError, Scenario


def by_linear_program(bids, bidder, floors, budget, target):
    """Choose among two slots a round, each at the least bid that takes it."""
    gains, costs = [], []
    for _, round in bids.groupby("round"):
        own, others = round[round.bidder == bidder].iloc[0], round[round.bidder != bidder]
        others = others[others.bid >= floors[others.bidder]]
        rivals, least = (
            [*sorted(others.bid * others.quality, reverse=True), -1, -1],
            floors[bidder] * own.quality,
        )
        gains += [own.value * own.quality, 0.6 * own.value * own.quality * (rivals[0] >= least)]
        costs += [max(rivals[0], least), 0.6 * max(rivals[1], least)]
    gains, costs = np.array(gains), np.array(costs)
    rows = sparse.vstack(
        [[costs], [target * costs - gains], sparse.kron(sparse.eye(len(gains) // 2), [[1, 1]])]
    )
    return -optimize.linprog(-gains, rows, [budget, 0, *[1] * (len(gains) // 2)]).fun


@pytest.mark.parametrize("auction", [GSP, PositionFirstPrice])
def test_clicks_slots_floors_budgets_and_targets_match_a_linear_program(auction, monkeypatch):
    monkeypatch.setattr(prices, "_BIDS_A_BATCH", 700)
    floors = np.array([0.3, 0.1, 0.1, 0.8])
    run = small_marketplace(auction(dict(zip(NAMES, floors, strict=True))), "click").run(
        1_300, 2, engine="messages"
    )
    bids, found = bids_by_day(run), best_in_hindsight(run, skip=1)
    for bidder, budget, target in [(0, 40, 0), (1, 60, 1.1), (3, 1e9, 5)]:
        exact = sum(
            by_linear_program(bids[bids.day == day], bidder, floors, budget, target) for day in (1, 2)
        )
        assert found.best_value[bidder] == pytest.approx(exact, rel=1e-4)
    np.testing.assert_allclose(found.spend, ad_results(run, skip=1).by("advertiser").spend)


def test_under_vcg_one_multiplier_is_the_best_way_to_spend_what_it_spends():
    def play(bidder):
        market = PositionValues(stats.uniform(), [3, 2, 1])
        return Scenario(market, PositionVCG(0.1), [bidder, *[Truthful()] * 3]).run(500, 1, engine="messages")

    steady = play(Shading(0.6)).summary
    best = best_in_hindsight(play(Budgeted(Truthful(), steady.payments[0]))).iloc[0]
    assert best.best_value == pytest.approx(steady.utilities[0] + steady.payments[0], rel=1e-4)
    assert best.share < 0.9


@pytest.mark.parametrize("auction", [SecondPrice, FirstPrice])
def test_a_target_of_one_and_a_half_against_a_uniform_price(auction):
    run = uniform_auction(auction(), [Autobidder(target_roas=1.5), Truthful()]).run(
        5_000, 1, engine="messages"
    )
    best = best_in_hindsight(run).iloc[0]
    error = 4 * 0.45 / 5_000**0.5
    assert [best.best_value / 5_000, best.best_spend / 5_000] == pytest.approx([0.4330, 0.2887], abs=error)


def test_under_a_range_it_has_what_it_spent_there_and_what_was_left():
    run = uniform_auction(bidders=[Budgeted(Shading(0.3), 30), Truthful()]).run(
        1_000, 1, log=range(200, 600), engine="messages"
    )
    best, inside = best_in_hindsight(run).iloc[0], run.table("bids").query("bidder == 0").payment.sum()
    assert best.best_spend == pytest.approx(inside + 30 - run.summary.payments[0])


def test_a_logged_rival_sets_the_price():
    traffic = read_traffic({"acme": [0.5] * 3, "price": [1, 3, 1.5]})
    market = AdMarket({"advertiser": ["acme"], "value": [4]}, traffic)
    run = Scenario(market, FirstPrice(), [Budgeted(Truthful(), 4)]).run(3, 1, engine="messages")
    assert best_in_hindsight(run).best_value[0] == pytest.approx(2 + 2 + 2 * 1.5 / 3)


def test_a_log_without_bids_or_known_prices_is_refused():
    with pytest.raises(InputError, match=r"log=range\(0, 50\)"):
        best_in_hindsight(uniform_auction().run(50, 1, log="series", engine="messages"))
    with pytest.raises(InputError, match="not those of PostedPrice"):
        best_in_hindsight(uniform_auction(PostedPrice(0.5)).run(50, 1, engine="messages"))


def test_a_users_rule_under_a_known_name_is_refused():
    halved = type("SecondPrice", (SecondPrice,), {"charge": lambda self, bid, to_beat: to_beat / 2})
    with pytest.raises(InputError, match="do not explain round 0"):
        best_in_hindsight(uniform_auction(halved()).run(50, 1, engine="messages"))
