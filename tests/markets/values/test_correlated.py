import math

import numpy as np
import pytest
from helpers import assert_engines_agree
from scipy import stats

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import CorrelatedValues, PrivateValues, UnitValues
from gavelsim.markets.values.copula import Copula
from gavelsim.simulator import Block, InputError, Scenario


def values(market, bidders=3, rounds=4_000):
    run = Scenario(market, SecondPrice(), [Truthful()] * bidders).run(rounds, seed=1, engine="messages")
    return run.table("bids").pivot(index="round", columns="bidder", values="value").to_numpy()


def test_without_dependence_the_values_are_those_of_private_values():
    assert np.array_equal(
        values(CorrelatedValues(stats.expon()), rounds=50), values(PrivateValues(stats.expon()), rounds=50)
    )


@pytest.mark.parametrize("correlation", [0.6, -0.4, [[1, 0.8, 0], [0.8, 1, -0.3], [0, -0.3, 1]]])
def test_normal_values_have_the_correlation_asked_for(correlation):
    expected = np.where(np.eye(3), 1, correlation)
    drawn = values(CorrelatedValues(stats.norm(5, 2), correlation=correlation))
    assert np.corrcoef(drawn.T) == pytest.approx(expected, abs=4 / math.sqrt(len(drawn)))


def test_dependence_keeps_each_bidders_distribution():
    distributions = [stats.expon(), stats.beta(2, 5), stats.Uniform(a=1, b=3)]
    for drawn, distribution in zip(
        values(CorrelatedValues(distributions, correlation=0.9)).T, distributions, strict=True
    ):
        assert stats.kstest(drawn, distribution.cdf).pvalue > 1e-3


def test_persistent_values_follow_one_autoregression_across_blocks():
    def drawn(persistence):
        return values(CorrelatedValues(stats.norm(), correlation=0.5, persistence=persistence), rounds=1_100)

    slow, shocks = drawn(0.8), drawn(0)
    assert slow[0] == pytest.approx(shocks[0])
    assert slow[1:] == pytest.approx(0.8 * slow[:-1] + 0.6 * shocks[1:], abs=1e-9)


def test_blocks_are_the_same_in_any_order():
    blocks = [Block.holding(round, seed=1) for round in (0, 256, 512, 1_024)]
    in_order, shuffled = Copula(2), Copula(2)
    expected = [in_order.scores(block, 0.3, 0.99) for block in blocks]
    for index in 2, 2, 1, 3, 0, 0, 3:
        assert np.array_equal(shuffled.scores(blocks[index], 0.3, 0.99), expected[index])


def test_perfectly_correlated_bidders_compete_away_their_gains():
    market = CorrelatedValues(stats.uniform(), correlation=1, persistence=0.5)
    summary = assert_engines_agree(Scenario(market, SecondPrice(), [Truthful()] * 2)).summary
    assert summary.revenue == summary.welfare > 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CorrelatedValues(1, correlation=-0.6), "the least is -0.5"),
        (lambda: CorrelatedValues(1, correlation=np.eye(2)), "2 rows for 3 bidders"),
        (lambda: CorrelatedValues(1, correlation=[[1, 2], [2, 1]]), "semidefinite"),
        (lambda: CorrelatedValues(1, correlation=[[1, 0], [0.5, 1]]), "symmetric"),
        (lambda: CorrelatedValues(1, correlation="high"), "number or a square matrix"),
        (lambda: CorrelatedValues(1, persistence=1.5), "persistence is 1.5"),
        (lambda: UnitValues(1, 5, [1, 1], factors=[0.5, 1]), "not rise"),
        (lambda: UnitValues(1, 5, [1, 1], factors=[1]), "1 factors for 2 quantities"),
    ],
)
def test_impossible_values_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make().start(3)
