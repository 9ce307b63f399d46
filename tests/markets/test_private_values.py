import pytest
from helpers import assert_same_log
from scipy import stats

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import InputError, Scenario


def values(distribution, bidders=1, rounds=3_000):
    run = Scenario(PrivateValues(distribution), SecondPrice(), [Truthful()] * bidders).run(rounds, seed=1)
    return run.table("bids").pivot(index="round", columns="bidder", values="value")


@pytest.mark.parametrize(
    "distribution",
    [
        stats.uniform(2, 3),
        stats.norm(loc=5, scale=2),
        stats.expon(1, scale=4),
        stats.lognorm(0.5),
        stats.uniform,
    ],
)
def test_values_follow_their_distribution(distribution):
    assert stats.kstest(values(distribution)[0], distribution.cdf).pvalue > 1e-3


def test_scipys_newer_distribution_classes_work_too():
    assert stats.kstest(values(stats.Normal(mu=3, sigma=2))[0], stats.norm(3, 2).cdf).pvalue > 1e-3


def test_a_discrete_distribution_keeps_its_fractions():
    assert set(values(stats.rv_discrete(values=([0.1, 1.5], [0.8, 0.2])))[0]) == {0.1, 1.5}


def test_a_bidders_values_do_not_depend_on_its_rivals():
    alone, with_rival = values(stats.uniform()), values([stats.uniform(), stats.expon()], bidders=2)
    assert (alone[0] == with_rival[0]).all()
    assert stats.pearsonr(with_rival[0], with_rival[1]).pvalue > 1e-3


def test_draws_that_depend_on_batch_size_do_not_depend_on_pauses_or_the_horizon():
    scenario = Scenario(PrivateValues(stats.skewnorm(3)), SecondPrice(), [Truthful()])
    paused = scenario.start(900, seed=1, log="full")
    for rounds in (1, 100, 256, 257, 700):
        paused.advance(rounds)
    assert_same_log(paused.finish(), scenario.run(900, seed=1))
    assert (values(stats.skewnorm(3), rounds=300)[0] == values(stats.skewnorm(3))[0][:300]).all()


@pytest.mark.parametrize(
    ("distribution", "cause"),
    [(0.5, "SciPy distribution"), (stats.norm(0, -1), "SciPy rejects"), (stats.beta, "shape parameters")],
)
def test_what_is_not_a_distribution_is_refused(distribution, cause):
    with pytest.raises(InputError, match=cause):
        PrivateValues(distribution)


def test_distributions_must_match_the_number_of_bidders():
    with pytest.raises(InputError, match="2 distributions for 3 bidders"):
        values([stats.uniform()] * 2, bidders=3)
