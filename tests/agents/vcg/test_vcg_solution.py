import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markov_cases import (
    best_by_enumeration,
    best_in_shrunk_polytope,
    gains_of,
    make_solver_give_up,
    random_market,
    river_swim,
)
from scipy import sparse

from gavelsim.agents import PlanningError, solve_myopic_vcg, solve_vcg
from gavelsim.agents.vcg.polytope import ShrunkPolytope
from gavelsim.markets import MarkovMarket, commons_market
from gavelsim.simulator import InputError

METHODS = ["value-iteration", "policy-iteration", "linear-program"]
SEEDS = st.integers(0, 10**6)
MARKETS = st.builds(
    random_market, SEEDS, st.integers(1, 4), st.integers(1, 3), st.integers(1, 3), st.booleans()
)


@pytest.mark.parametrize("scale", [1, 1_000])
@pytest.mark.parametrize("name", ["one state", "commons", "random 4x3, 3 bidders"])
def test_every_reference_figure_in_any_unit_of_money(shared, name, scale):
    case = json.loads(shared("cases/vcg.json").read_text())[name]
    rewards = scale * np.array(case["rewards"])
    market = MarkovMarket(case["transitions"], rewards, scale * np.array(case["seller_reward"]), (0, scale))
    asked = {
        "exact": {},
        "explore=0.05": {"explore": 0.05},
        "bidder 0 reports half": {"bids": [rewards[0] / 2, *rewards[1:]]},
    }
    solutions = [
        (key, solve_vcg(market, method=method, **how)) for key, how in asked.items() for method in METHODS
    ]
    solutions += [("delta=0.005", solve_vcg(market, delta=0.005)), ("myopic", solve_myopic_vcg(market))]
    for key, solution in solutions:
        for figure, expected in case[key].items():
            ours = getattr(solution, figure) / (1 if figure == "policy" else scale)
            assert ours == pytest.approx(np.array(expected), abs=1e-9), (key, figure)


@pytest.mark.parametrize("method", METHODS)
def test_the_forest_and_river_swim_gains(method):
    from mdptoolbox.example import forest

    transitions, rewards = forest()
    market = MarkovMarket(transitions.transpose(1, 0, 2), [rewards], reward_range=(0, 4))
    assert solve_vcg(market, method=method).welfare == pytest.approx(3.24, abs=1e-9)
    assert solve_vcg(river_swim(6), method=method).welfare == pytest.approx(0.428622434, abs=1e-9)


def test_a_long_river_is_swum_though_its_far_end_is_astronomically_hard_to_leave():
    assert solve_vcg(river_swim(1_500)).welfare == pytest.approx(3 / 7, abs=1e-9)


@given(market=MARKETS, explore=st.sampled_from([0, 0.1]))
def test_the_planners_agree_with_enumeration(market, explore):
    total = market.rewards.sum(axis=0) + market.seller_reward
    best, *pivots = (
        best_by_enumeration(market.transitions, total - own, explore)[0] for own in (0, *market.rewards)
    )
    for method in METHODS:
        solution = solve_vcg(market, explore=explore, method=method)
        assert [solution.welfare, *solution.pivots] == pytest.approx([best, *pivots], abs=1e-8)
        assert gains_of(market.transitions, total, solution.policy) == pytest.approx(best, abs=1e-8)


@given(market=MARKETS, seed=SEEDS, size=st.sampled_from([0.1, 1, 10]))
def test_no_lie_helps_and_no_truthful_bidder_loses(market, seed, size):
    random = np.random.default_rng(seed)
    bids = random.random(market.rewards.shape)
    bids[0] = market.rewards[0]
    honest = solve_vcg(market, bids=bids).utilities[0]
    bids[0] += size * random.normal(size=bids[0].shape)
    assert honest >= -1e-9
    assert solve_vcg(market, bids=bids).utilities[0] <= honest + 1e-8


@settings(max_examples=80)
@given(seed=SEEDS, method=st.sampled_from(METHODS))
def test_a_market_is_refused_exactly_when_its_optimum_depends_on_the_start(seed, method):
    random = np.random.default_rng(seed)
    kernel, rewards = np.eye(4)[random.integers(4, size=(4, 2))], random.integers(3, size=(4, 2)) / 2
    best = best_by_enumeration(kernel, rewards)
    if np.ptp(best) > 1e-9:
        with pytest.raises(InputError, match="depends on the starting state"):
            solve_vcg(MarkovMarket(kernel, [rewards]), method=method)
    else:
        policy = solve_vcg(MarkovMarket(kernel, [rewards]), method=method).policy
        assert gains_of(kernel, rewards, policy) == pytest.approx(best, abs=1e-9)


def test_the_refusal_names_the_states_and_a_pivot_problem_too():
    islands = np.eye(2)[:, None, :]
    with pytest.raises(InputError, match="it is 0.9 from state 'rich', and less from state 'poor'"):
        solve_vcg(MarkovMarket(islands, [[[0.1], [0.9]]], states=["poor", "rich"]))
    balanced = MarkovMarket(islands, [[[0.1], [0.9]], [[0.9], [0.1]]])
    with pytest.raises(InputError, match="without bidder 0 depends"):
        solve_vcg(balanced)
    with pytest.raises(InputError, match="cannot get from state 0 to state 1"):
        solve_vcg(balanced, delta=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_a_state_with_no_occupancy_leads_back_to_the_optimal_class(method):
    stay_or_swap = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]]])
    solution = solve_vcg(MarkovMarket(stay_or_swap, [[[0.8, 0], [0.9, 0]]]), method=method)
    assert solution.policy.tolist() == [[0, 1], [1, 0]]
    assert solution.occupancy == pytest.approx(np.array([[0, 0], [1, 0]]))


@pytest.mark.parametrize("method", METHODS)
def test_a_periodic_chain_converges(method):
    ring = np.roll(np.eye(50), 1, axis=1)[:, None, :]
    assert solve_vcg(MarkovMarket(ring, np.eye(50)[:1, :, None]), method=method).welfare == pytest.approx(
        0.02
    )


def test_a_sparse_market_is_never_made_dense():
    random, states = np.random.default_rng(1), 20_000
    rows = np.full(states * 6, 1 / 3), random.integers(states, size=states * 6), np.arange(states * 2 + 1) * 3
    solve_vcg(commons_market(), method="value-iteration")
    tracemalloc.start()
    solution = solve_vcg(
        MarkovMarket(sparse.csr_array(rows, shape=(2 * states, states)), random.random((2, states, 2)))
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < states**2 / 10
    assert solution.utilities == pytest.approx(solution.welfare - solution.pivots, abs=1e-8)


@settings(max_examples=60)
@given(market=MARKETS, seed=SEEDS)
def test_generated_columns_solve_the_published_program(market, seed):
    random, kernel = np.random.default_rng(seed), market.kernel.toarray()
    below, above = 10 ** random.uniform(-4, 0) * random.random((2, *kernel.shape))
    least, most, delta = (
        np.maximum(kernel - below, 0),
        np.minimum(kernel + above, 1),
        random.random() / len(kernel),
    )
    polytope = ShrunkPolytope(least, most, delta)
    for rewards in market.rewards:
        expected = best_in_shrunk_polytope(least, most, rewards, delta)
        found = polytope.best(rewards, np.zeros(len(rewards)))
        assert (found and found[0]) == pytest.approx(expected, abs=1e-8)


@given(market=MARKETS, share=st.floats(0.01, 1))
def test_the_floor_on_occupancy_matches_the_published_program(market, share):
    kernel, delta = market.kernel.toarray(), share / market.seller_reward.size
    expected = best_in_shrunk_polytope(
        kernel, kernel, market.rewards.sum(axis=0) + market.seller_reward, delta
    )
    if expected is None:
        with pytest.raises(InputError, match="infeasible"):
            solve_vcg(market, delta=delta)
    else:
        assert solve_vcg(market, delta=delta).welfare == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"delta": 0.2}, "9 pairs .* at most 0.111"),
        ({"delta": 0.11}, "too rarely reached"),
        ({"delta": 0.01, "explore": 0.1}, "choose one"),
        ({"delta": 0.01, "method": "value-iteration"}, "cannot keep a floor"),
        ({"explore": 2}, "explore is 2"),
        ({"method": "magic"}, "method is 'magic'"),
        ({"bids": np.zeros((1, 3, 3))}, "1 tables"),
    ],
)
def test_bad_settings_name_their_cause(how, message):
    with pytest.raises(InputError, match=message):
        solve_vcg(commons_market(), **how)


def test_a_solver_that_gives_up_says_why(monkeypatch):
    make_solver_give_up(monkeypatch)
    with pytest.raises(PlanningError, match="HiGHS .*Iteration limit"):
        solve_vcg(random_market(1, states=20), delta=1e-4)
