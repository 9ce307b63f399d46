from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import stats

from gavelsim.agents import CallMarket, DoubleAuction, TradeReduction, Truthful, ZeroIntelligence
from gavelsim.markets import TwoSidedValues
from gavelsim.scenarios import load_scenario, plots, replay
from gavelsim.scenarios.plots.crossing import Curves, read_curves
from gavelsim.scenarios.reporting import report
from gavelsim.simulator import Facts, InputError, Market, Scenario

MARKET = TwoSidedValues([9, 7, 2], [1, 3, 20])


def sealed(mechanism, market=MARKET, bidders=6, rounds=1, **settings):
    return Scenario(market, mechanism, [Truthful()] * bidders, **settings).run(rounds, seed=1)


def lines(figure):
    return {line.get_label(): line.get_xydata().tolist() for ax in figure.axes for line in ax.lines}


def note(figure):
    return figure.axes[0].get_title("right")


@pytest.fixture(scope="module")
def continuous():
    traders = {f"<b>{name}": ZeroIntelligence(0, 25, turns=60) for name in "abcxyz"}
    return Scenario(sellers=[DoubleAuction(MARKET)], bidders=traders).run(3, seed=1, log=range(1, 3))


def test_a_call_markets_curves_are_its_orders_with_the_price_between():
    figure = plots.curves(sealed(CallMarket()))
    drawn = lines(figure)
    assert drawn["demand"] == [[0, 9], [1, 7], [2, 2], [3, 1]]
    assert drawn["supply"] == [[0, 1], [1, 3], [2, 20], [3, 20]]
    assert drawn["price 5, volume 2"] == [[2, 5]]
    assert note(figure) == "crossing: price 3 to 7, quantity 2"


def test_trade_reduction_shows_both_prices_and_the_trade_given_up():
    drawn = lines(plots.curves(sealed(TradeReduction())))
    assert (drawn["buyers pay 7, volume 1"], drawn["sellers get 3"]) == ([[1, 7]], [[1, 3]])


def test_a_late_order_is_no_part_of_a_curve():
    network = nx.star_graph(["seller", *range(6)])
    network.edges["seller", 0]["latency"] = 0.4
    assert lines(plots.curves(sealed(CallMarket(), network=network, deadline=0.5)))["demand"][0] == [0, 7]


@pytest.mark.parametrize("round", [0, 1])
def test_permits_clear_where_the_curves_cross_whether_or_not_the_regulator_sells(round):
    run = load_scenario("permit-trading").run(2, seed=1, engine="messages")
    found = read_curves(run, round)
    assert found.crossing.quantity == pytest.approx(found.volume)
    assert found.crossing.high == pytest.approx(run.table("rounds").price[round])


def test_curves_that_do_not_cross_say_so():
    assert note(plots.curves(sealed(CallMarket(), TwoSidedValues(1, 2), 2))) == "the curves do not cross"


PRICES = st.lists(st.integers(0, 6), min_size=1, max_size=6)


@given(PRICES, PRICES)
def test_the_crossing_is_where_no_trader_would_do_otherwise(bids, asks):
    demand, supply = (pd.Series(each).value_counts().sort_index() for each in (bids, asks))
    crossing = Curves(demand[::-1].cumsum(), supply.cumsum(), False, 0, {}).crossing
    bids, asks = np.array(bids), np.array(asks)
    volume = max(min(sum(bids >= price), sum(asks <= price)) for price in range(7))
    clearing = [
        price
        for price in range(7)
        if max(sum(bids > price), sum(asks < price)) <= volume <= min(sum(bids >= price), sum(asks <= price))
    ]
    assert crossing == ((volume, clearing[0], clearing[-1]) if volume else None)


def test_omies_curves_cross_at_its_price(shared):
    columns = {"side": "Tipo Oferta", "bid": "Precio Compra/Venta", "quantity": "Energía Compra/Venta"}
    run = replay(
        shared("data/omie_curve_20090102_h1.txt"), **columns, buy="C", where={8: "O"}, encoding="cp1252"
    )
    assert note(plots.curves(run)) == "crossing: price 4.994, quantity 25,347"


def test_a_periods_trades_and_best_prices_lie_beside_the_true_curves(continuous):
    figure = plots.trading(continuous, 2)
    drawn, (left, right) = lines(figure), figure.axes
    trades, quotes = (continuous.sql(f"from {name} where round = 2") for name in ("trades", "quotes"))
    assert left.get_ylim() == right.get_ylim()
    assert drawn["buyers’ values"][:3] == [[0, 9], [1, 7], [2, 2]]
    assert len(trades) == 2
    assert drawn["trades"] == np.c_[trades.time - 2, trades.price].tolist()
    assert len(drawn["bids"]) + len(drawn["asks"]) == len(quotes)
    times, best = np.array(drawn["best ask"]).T
    for time in np.linspace(times[0] + 1e-9, 0.99, 50):
        standing = quotes[(quotes.quantity < 0) & (quotes.time <= 2 + time) & (quotes.ended > 2 + time)]
        assert best[np.searchsorted(times, time) - 1] == pytest.approx(standing.price.min(), nan_ok=True)


class Middleman(Market):
    """The second of three traders would buy a unit for 5, and sell one for 6."""

    def start(self, bidders):
        return Facts(bidders=3, kind="two-sided", steps=2)

    def reveal(self, item, values):
        for seat, price, quantity in ((0, 9, 1), (1, 5, 1), (1, 6, -1), (2, 1, -1)):
            values.schedules[seat].add(price, quantity)


def test_each_of_two_exchanges_shows_its_own_volume_with_what_was_bought_and_sold_on():
    exchanges = {name: DoubleAuction(Middleman()) for name in ("far east", "west")}
    run = Scenario(sellers=exchanges, bidders=[Truthful()] * 3).run(20, seed=1)
    volumes = run.table("trades").groupby("round").quantity.sum()
    assert set(volumes) == {1, 2}
    assert [read_curves(run, round).volume for round in range(20)] == volumes.tolist()


def test_the_times_under_a_busy_timeline_do_not_overlap():
    figure = plots.timeline(load_scenario("double-auction").run(3, seed=1), 2)
    FigureCanvasAgg(figure).draw()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) >= 4
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_trading_draws_on_two_given_axes(continuous):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert plots.trading(continuous, axes=[left, right]) is figure
    assert left.get_ylim() == right.get_ylim()
    with pytest.raises(InputError, match="two Matplotlib Axes"):
        plots.trading(continuous, axes=left)


def test_what_cannot_be_drawn_is_refused_with_the_way_out(continuous):
    for draw, error in [
        (lambda: plots.trading(continuous, 0), r"log=range\(0, 1\)"),
        (lambda: plots.trading(sealed(CallMarket())), "plot it with curves"),
        (lambda: plots.curves(load_scenario("multi-unit").run(1, seed=1)), "has one side"),
    ]:
        with pytest.raises(plots.NothingToPlot, match=error):
            draw()


def test_a_timeline_shows_both_sides_and_says_that_sellers_ask_and_are_paid():
    ax = plots.timeline(sealed(CallMarket(), TwoSidedValues([9] * 12, [1, 30]), 14)).axes[0]
    labels = [text.get_text() for text in ax.texts if text.get_text()]
    assert labels[-2:] == ["asks 1\nis paid 9", "asks 30"]


def test_a_price_between_two_rounds_without_trade_is_marked():
    run = sealed(CallMarket(), TwoSidedValues(stats.uniform(), stats.uniform()), 2, rounds=40)
    traded = np.r_[False, run.table("rounds").volume > 0, False]
    (line,) = plots.prices(run).axes[0].lines
    assert line.get_markevery().tolist() == (traded[1:-1] & ~traded[:-2] & ~traded[2:]).tolist()


def test_the_report_of_a_double_auction_has_its_curves_and_trades(continuous, tmp_path):
    report(continuous, tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert 'alt="The curves of round 2.' in page
    assert f"{continuous.table('trades').price.iloc[-1]:#.5g}</td>" in page
    assert "<b>" not in page
    assert "is not plotted" not in page
