import numpy as np
import pytest
from scipy import special, stats

from gavelsim.simulator.model.quantiles import (
    MOST_CELLS,
    ScoreTable,
    Table,
    look_up,
    place_of_bits,
    place_of_score,
)

GAPPED = stats.rv_histogram(([3, 0, 0, 1, 5, 0, 2], [0, 1, 2, 3, 4, 5, 6, 7.0])).freeze()
CONTINUOUS = {
    "lognormal": stats.lognorm(0.5),
    "beta": stats.beta(2, 5),
    "u-shaped": stats.beta(0.5, 0.5),
    "truncated": stats.truncnorm(-1, 2, 1, 0.5),
    "normal": stats.norm(),
    "triangular": stats.triang(0.3),
    "no mean": stats.pareto(0.5),
    "two heavy tails": stats.cauchy(),
    "tiny": stats.expon(scale=1e-30),
    "gapped": GAPPED,
}
DISCRETE = {
    "poisson": stats.poisson(20),
    "shifted": stats.bernoulli(0.5, loc=0.5),
    "geometric": stats.geom(0.1),
    "hundreds": stats.randint(0, 700),
    "rare atom": stats.rv_discrete(values=([0.1, 0.25, 7.5], [0.3, 1e-9, 0.7 - 1e-9])),
}


def odd_numbers(count, bits=52):
    """Return odd numerators of chances over 2⁵³: half spread evenly, half over every scale of the tails."""
    random = np.random.default_rng(1)
    sizes = np.r_[random.integers(2**bits, size=count), 2 ** random.uniform(0, bits, count)]
    return np.r_[sizes.astype(np.int64) | 1, 1, 2**bits - 1]


def places(numerators):
    """Return the places of the lower tail's chances, and then the upper tail's."""
    return place_of_bits((np.r_[numerators, -numerators] << 11).view(np.uint64))


def exact(distribution, chances):
    return np.r_[distribution.ppf(chances), distribution.isf(chances)]


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_table_is_within_a_billionth_of_scipys_quantiles_out_to_both_ends(name):
    distribution, numerators = CONTINUOUS[name], odd_numbers(5_000)
    values, chances = Table(distribution).values(places(numerators)), numerators * 2.0**-53
    # Where SciPy subtracts a chance from 1, its own quantile is only known to a few units of rounding.
    beside = [exact(distribution, np.maximum(chances + step, 2.0**-54)) for step in (-(2.0**-50), 2.0**-50)]
    least, greatest = np.sort(beside, axis=0)
    assert (values >= least - 1e-9 * abs(least)).all() and (values <= greatest + 1e-9 * abs(greatest)).all()
    low, high = distribution.support()
    assert low <= values.min() and values.max() <= high and np.isfinite(values).all()


def test_a_heavy_tail_is_followed_to_the_rarest_draw():
    numerators = odd_numbers(2_000)
    upper = Table(stats.pareto(0.5)).values(places(numerators))[len(numerators) :]
    assert upper == pytest.approx((numerators * 2.0**-53) ** -2, rel=1e-9)
    assert upper.max() == pytest.approx(2.0**106)


def test_no_value_falls_in_a_gap_however_near_its_edge():
    edge = int(3 / 11 * 2**53)
    numerators = np.r_[odd_numbers(5_000), edge + np.outer([-1, 1], 2 ** np.arange(45)).ravel() | 1]
    values = Table(GAPPED).values(places(numerators))
    assert not (((values > 1) & (values < 3)) | ((values > 5) & (values < 6))).any()


@pytest.mark.parametrize("name", DISCRETE)
def test_atoms_are_exact_on_both_sides_of_every_jump(name):
    distribution = DISCRETE[name]
    atoms = np.unique(distribution.ppf(np.r_[np.linspace(0.001, 0.999, 2_000), 0.3 + 5e-10]))
    jumps = np.r_[distribution.cdf(atoms + 0.01), distribution.sf(atoms + 0.01)]
    near = (np.outer(jumps[jumps > 0], [1 - 1e-10, 1 + 1e-10]).ravel() * 2**53).astype(np.int64)
    numerators = np.r_[odd_numbers(2_000), near] | 1
    numerators = numerators[(numerators < 2**52 - 100) & (numerators > 2**23)]
    values = Table(distribution).values(places(numerators))
    assert (values == exact(distribution, numerators * 2.0**-53)).all()
    assert set(atoms) <= set(values)


@pytest.mark.parametrize("distribution", [CONTINUOUS["beta"], GAPPED, *DISCRETE.values()])
def test_a_complete_table_gives_the_same_values_as_one_built_on_demand(distribution):
    some, complete, piecemeal = places(odd_numbers(500)), Table(distribution), Table(distribution)
    assert complete.complete(MOST_CELLS)
    values = np.concatenate([piecemeal.values(part) for part in np.array_split(some, 7)])
    assert values.tolist() == [look_up(complete.cells, 0, place) for place in some.tolist()]


def test_a_distribution_too_rough_for_a_table_gets_its_exact_quantiles():
    rough = stats.rv_histogram((np.random.default_rng(1).random(20_000), np.arange(20_001.0)), density=False)
    table, numerators = Table(rough), odd_numbers(200)[:200]
    assert not table.complete(MOST_CELLS)
    assert table.values(places(numerators)) == pytest.approx(exact(rough, numerators * 2.0**-53), rel=1e-9)


def test_normal_scores_give_the_quantiles_that_they_stand_for():
    scores = np.random.default_rng(1).uniform(-8, 8, 5_000)
    lognormal = ScoreTable(stats.lognorm(2)).values(place_of_score(scores))
    assert lognormal == pytest.approx(np.exp(2 * scores), rel=1e-9)
    dice = ScoreTable(stats.randint(1, 7)).values(place_of_score(scores))
    assert (dice == np.ceil(6 * special.ndtr(scores))).all()
