from dataclasses import replace

import networkx
import numpy as np
import pytest
from scipy import stats

from gavelsim.agents import AscendingClock, DynamicVCG, SecondPrice, Truthful, solve_vcg
from gavelsim.markets import PrivateValues, commons_market, spectrum_market
from gavelsim.scenarios import plots, replay
from gavelsim.scenarios.catalog import load_scenario
from gavelsim.simulator import InputError, Link, Scenario

AUCTION = Scenario(PrivateValues(stats.uniform()), SecondPrice(), [Truthful()] * 3)


def run_of(name, rounds, log="full", **settings):
    return load_scenario(name, settings).start(rounds, 1, log=log, engine="messages").finish()


def lines(figure):
    return {line.get_label(): line.get_xydata() for line in figure.axes[0].lines}


def arrows(figure):
    return [(*text.xyann, *text.xy) for text in figure.axes[0].texts if hasattr(text, "arrow_patch")]


def labels(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


@pytest.mark.parametrize("log", ["full", "series", range(10, 20)])
def test_a_balance_is_the_same_at_every_log_level(log):
    # Without exploration, a rent account's balance is the buyer's utility so far.
    settings = {"mechanism": "rent-account", "exploration": 0}
    bids = run_of("bank-account", 60, **settings).table("bids")
    (line,) = lines(plots.balances(run_of("bank-account", 60, log, **settings))).values()
    assert line[:, 0].tolist() == list(range(60))
    assert line[:, 1] == pytest.approx((bids.value * bids.allocation - bids.payment).cumsum())


def test_several_buyers_have_a_line_each_in_a_full_log_and_a_sum_in_the_series():
    each = lines(plots.balances(run_of("bank-account", 50, buyers=2)))
    (total,) = lines(plots.balances(run_of("bank-account", 50, "series", buyers=2))).values()
    assert each["bidder 0"][:, 1] + each["bidder 1"][:, 1] == pytest.approx(total[:, 1])


def test_prices_are_those_of_the_rounds_kept_in_full():
    run = run_of("bank-account", 60, range(5, 15))
    drawn, rounds = lines(plots.prices(run)), run.table("rounds")
    assert drawn["price"] == pytest.approx(rounds[["round", "price"]].to_numpy())
    assert drawn["entry fee"] == pytest.approx(rounds[["round", "fee"]].to_numpy())


def test_many_rounds_are_averaged_over_equal_stretches():
    run = AUCTION.run(2_500, 1)
    (line,) = lines(plots.prices(run)).values()
    assert line[:, 1] == pytest.approx(run.table("rounds").revenue.to_numpy().reshape(250, 10).mean(axis=1))


def test_estimation_error_of_several_buyers_is_their_mean_distance():
    run = load_scenario("contextual", {"mechanism": "myerson", "buyers": 3, "shared": True}).run(5, seed=1)
    (line,) = lines(plots.estimation_error(run)).values()
    assert line[0, 1] == pytest.approx(0.59**0.5)
    (line,) = lines(plots.estimation_error(run, preferences=np.eye(3, 5) * [[1], [2], [6]])).values()
    assert line[0, 1] == pytest.approx(3)


def test_estimation_error_is_the_distance_to_the_markets_preferences():
    run, preferences = run_of("contextual", 1_100, "series"), np.array([0.7, 0.2, -0.2, 0.1, -0.1])
    (line,) = lines(plots.estimation_error(run)).values()
    assert line[:, 0].tolist() == [2**k - 1 for k in range(1, 11)]
    assert line[0, 1] == pytest.approx(0.59**0.5)
    assert line[-1, 1] == pytest.approx(np.linalg.norm(run.updates().estimate.iloc[-1] - preferences))
    with pytest.raises(InputError, match="shape"):
        plots.estimation_error(run, preferences=[0.7])


def test_a_learned_number_holds_from_its_installation_and_many_are_thinned():
    run = run_of("learned-reserve", 1_500, "series", every=1, delay=0, latency=0.001)
    installs = run.updates().query("kind == 'install'").set_index("round").reserve
    (line,) = lines(plots.learned(run, "reserve")).values()
    assert 900 < len(line) <= 1_001 < len(installs)
    assert line[:-1, 1] == pytest.approx(installs[line[:-1, 0].astype(int)])
    assert tuple(line[-1]) == (1_500, installs.iloc[-1])


@pytest.mark.parametrize("name", ["policy", "occupancy"])
def test_a_heat_map_is_the_plan_with_its_labels(name):
    solution = solve_vcg(commons_market())
    for plan in (solution, run_of("commons", 5, "series")):
        figure = getattr(plots, name)(plan)
        assert np.asarray(figure.axes[0].images[0].get_array()) == pytest.approx(getattr(solution, name).T)
        assert labels(figure) == ["rest", "heavy use", "light use"]


def test_a_cut_policy_keeps_what_the_seller_does_in_every_state():
    ax = plots.policy(run_of("spectrum", 400, "series", stations=7), most=3).axes[0]
    assert ax.images[0].get_array().sum(axis=0).min() > 0.1
    assert ax.get_ylabel() == "Allocation (top 3 of 36)"


def test_a_stored_graph_shows_who_holds_the_channel(tmp_path):
    # On the path a–b–c with no congestion, the two ends together outbid the middle.
    graph = networkx.path_graph([(0, 0), (0, 1), (0, 2)])
    market = spectrum_market(
        graph, dict(zip(graph, [3, 5, 3], strict=True)), congestion=0, reward_range=(0, 5)
    )
    Scenario(market, DynamicVCG(), [Truthful()] * 3).run(3, 1, tmp_path, log="series")
    edges, stations = plots.interference(tmp_path).axes[0].collections
    assert len(edges.get_segments()) == 2
    assert stations.get_array().tolist() == pytest.approx([1, 0, 1])
    edges, _ = plots.interference(market, positions={node: node for node in graph}).axes[0].collections
    assert [edge.tolist() for edge in edges.get_segments()] == [[[0, 0], [0, 1]], [[0, 1], [0, 2]]]


def test_a_timeline_puts_each_message_at_its_times():
    # With a latency of 0.25 and a deadline of 0.375, the bid arrives after the close.
    scenario = replace(AUCTION, bidders={"$ann$": Truthful()}, network=Link(latency=0.25), deadline=0.375)
    figure = plots.timeline(scenario.run(3, 1), 2)
    market, seller, ann = range(3)
    assert arrows(figure) == [
        (0, market, 0, seller),
        (0, market, 0, ann),
        (0, seller, 0.25, ann),
        (0.375, seller, 0.375, market),
        (0.25, ann, 0.5, seller),
        (0.375, seller, 0.625, ann),
    ]
    assert "late" in lines(figure)


def test_a_lost_message_has_a_cross_and_no_arrow():
    run = replace(AUCTION, network=Link(latency=0.1, loss=0.6), deadline=0.5).run(1, 1)
    events, figure = run.table("events"), plots.timeline(run)
    crosses = [line for line in figure.axes[0].lines if line.get_marker() == "x" and len(line.get_xdata())]
    assert len(crosses) == (events.status == "lost").sum() > 0
    assert len(crosses) + len(arrows(figure)) == len(events)


def test_a_crowded_timeline_keeps_the_winner_and_says_what_it_leaves_out():
    run = replace(AUCTION, mechanism=AscendingClock(0.01), bidders=[Truthful()] * 30).run(1, 1)
    figure, exchanges = plots.timeline(run), run.table("exchanges").exchange.nunique()
    assert f"bidder {run.table('bids').allocation.idxmax()}" in labels(figure)
    assert figure.axes[0].get_title("right") == f"10 of 30 bidders; {exchanges - 4} exchanges left out"


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (plots.balances, "keeps no bank account"),
        (plots.prices, r"log=range\(0, 20\)"),
        (plots.logged, "logs no attributes"),
        (plots.estimation_error, "learns no preferences"),
        (plots.learned, "no update"),
        (plots.policy, "not a Markov market"),
        (plots.interference, "only spectrum markets"),
        (lambda run: plots.timeline(run, 7), r"log=range\(7, 8\)"),
        (lambda run: plots.timeline(run, 20), "it has 20 rounds"),
    ],
)
def test_a_plot_says_what_the_log_lacks(draw, message):
    with pytest.raises(plots.NothingToPlot, match=message):
        draw(AUCTION.start(20, 1).finish())


def test_a_timeline_draws_every_message_that_agents_send():
    run = load_scenario("cartel").run(3, seed=1)
    figure = plots.timeline(run, 1)
    assert len([each for each in figure.axes[0].texts if not each.get_text()]) == len(
        run.sql("from events where round = 1")
    )
    assert "whisper" in [text.get_text() for text in figure.legends[0].texts]


def test_a_timeline_gives_a_winners_bid_for_the_package_that_it_won(tmp_path):
    file = tmp_path / "bids.csv"
    file.write_text("auction,bidder,bid,goods\n1,x,10,A;B\n1,x,6,A\n1,y,7,B\n1,z,9,A;B\n")
    run = replay(file, auction="auction", bidder="bidder", bid="bid", goods="goods")
    told = [text.get_text() for text in plots.timeline(run).axes[0].texts if text.get_text()]
    assert told == ["bids 6 for A\npays 2", "bids 7 for B\npays 4", "bids 9 for A, B"]
