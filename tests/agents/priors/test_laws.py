import math
import pickle

import numpy as np
import pandas as pd
import pytest
from bank_cases import item_for, priors, samples, small_market, started
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import BankAccount, ContextualPrior, MonopolyPrice, ShareOfBound
from gavelsim.agents.priors.law import read_law
from gavelsim.markets import Fixed
from gavelsim.simulator import InputError

TWO_HUMPS = stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=3, b=4)], weights=[0.8, 0.2])


@pytest.mark.parametrize(
    ("given", "mean", "monopoly_price", "top"),
    [
        (stats.uniform(), 0.5, 0.5, 1),
        (stats.uniform(2, 1), 2.5, 2, 3),
        (stats.uniform(-1, 2), 0.25, 0.5, 1),
        (stats.expon(scale=1e6), 1e6, 1e6, math.inf),
        (stats.pareto(1.1), 11, 1, math.inf),
        (TWO_HUMPS, 1.1, 3, 4),
        (stats.geom(0.25), 4, 3, math.inf),
        (stats.Binomial(n=2, p=0.5), 1, 1, 2),
        (stats.rv_discrete(values=([0.5, 2.5], [0.5, 0.5]))(loc=1), 2.5, 3.5, 3.5),
        (stats.bernoulli(0.5, loc=0.5), 1, 1.5, 1.5),
        (stats.geom(0.25, 0.1), 4.1, 3.1, math.inf),
        (stats.truncate(stats.Uniform(a=-1, b=1), lb=0), 0.5, 0.5, 1),
        (stats.abs(stats.Uniform(a=-1, b=1)), 0.5, 0.5, 1),
        (stats.exp(stats.Uniform(a=0, b=2)), (math.e**2 - 1) / 2, math.e, math.e**2),
        (stats.order_statistic(stats.Uniform(a=0, b=1), r=2, n=2), 2 / 3, 3**-0.5, 1),
        (Fixed(3), 3, 3, 3),
        ([1, 2], 1.5, 1, 2),
        (pd.Series([0.0, 0.0]), 0, 0, 0),
    ],
)
def test_mean_monopoly_price_and_top_match_closed_forms(given, mean, monopoly_price, top):
    law = read_law("prior", given)
    assert law.mean == pytest.approx(mean, rel=1e-9)
    assert law.monopoly_price == pytest.approx(monopoly_price, rel=1e-6)
    assert law.top == pytest.approx(top, rel=1e-15)


@pytest.mark.parametrize(
    ("given", "older_form"),
    [
        (stats.truncate(stats.Normal(mu=1, sigma=2), lb=0), stats.truncnorm(-0.5, math.inf, 1, 2)),
        (stats.exp(stats.Normal()), stats.lognorm(1)),
        (stats.abs(stats.Normal(mu=1, sigma=2)), stats.foldnorm(0.5, scale=2)),
        (stats.order_statistic(stats.Uniform(a=0, b=1), r=2, n=3), stats.beta(2, 2)),
    ],
)
def test_a_transformed_distribution_is_the_prior_that_its_older_form_is(given, older_form):
    law, older = read_law("prior", given), read_law("prior", older_form)
    assert law.mean == pytest.approx(older_form.mean(), rel=1e-7)
    assert law.monopoly_price == pytest.approx(older.monopoly_price, rel=1e-5)


def test_surplus_is_right_far_into_light_and_heavy_tails():
    light, heavy = read_law("prior", stats.expon()).curve, read_law("prior", stats.pareto(1.5)).curve
    for price in np.geomspace(1, 1e6, 50):
        assert light.area_beyond(price) == pytest.approx(math.exp(-price), abs=1e-9)
        assert heavy.area_beyond(price) == pytest.approx(2 / math.sqrt(price), abs=1e-8)


@given(samples, st.floats(0, 1))
def test_a_samples_surplus_is_exact(sample, price):
    surplus = np.maximum(np.subtract(sample, price), 0).mean()
    assert read_law("prior", sample).curve.area_beyond(price) == pytest.approx(surplus, abs=1e-14)


@given(priors, st.floats(0, 1))
def test_the_price_leaving_a_surplus_leaves_it(prior, share):
    belief = started(BankAccount(prior)).belief
    assert belief.surplus(belief.price_leaving(share * belief.mean)) == pytest.approx(
        share * belief.mean, abs=1e-11
    )


def test_rounding_does_not_lift_a_price_above_a_value():
    belief = started(BankAccount([0.1, 0.3, 0.7])).belief
    assert belief.price_leaving(belief.surplus(0.3) * (1 - 1e-15)) == 0.3


def test_a_pickled_prior_is_the_same_before_and_after_use():
    mechanism = BankAccount([1.0, 2.0])
    before = pickle.dumps(mechanism)
    started(mechanism, bidders=3)
    assert pickle.dumps(mechanism) == before


def test_a_prior_that_is_replaced_is_read_again():
    mechanism = MonopolyPrice([1.0])
    mechanism.prior = [5.0]
    assert started(mechanism).belief.monopoly_price() == 5


NOISES = [
    stats.logistic(scale=0.1),
    stats.cauchy(scale=0.05),
    stats.uniform(-0.1, 0.3),
    stats.Mixture([stats.Normal(mu=-0.2, sigma=0.02), stats.Normal(mu=0.3, sigma=0.02)], weights=[0.6, 0.4]),
    stats.rv_discrete(values=([-0.2, 0.1, 0.4], [0.5, 0.3, 0.2])),
]


@pytest.mark.parametrize("state", range(len(NOISES)))
def test_a_contextual_prior_matches_brute_force(state):
    noise, facts = NOISES[state], small_market(noise=NOISES).start(1)
    belief = started(MonopolyPrice(ContextualPrior([1.0, 0.0])), facts=facts).belief
    noises = (getattr(noise, "ppf", None) or noise.icdf)((np.arange(20_000) + 0.5) / 20_000)
    for share in [-0.3, 0.0, 0.213, 0.5, 0.777, 1.0, 1.4]:
        values = 3 * np.clip(share + noises, 0, 1)
        belief.focus(item_for(bound=3.0, features=[share, 0], state=state), 0, 0.0)
        assert belief.mean == pytest.approx(values.mean(), abs=1e-5)
        price = belief.price_leaving(0.3 * belief.mean)
        assert np.maximum(values - price, 0).mean() == pytest.approx(0.3 * values.mean(), abs=1e-5)
        best = (values * np.linspace(1, 0, len(values), endpoint=False)).max()
        price = belief.monopoly_price()
        assert price * (values >= price).mean() == pytest.approx(best, abs=5e-4)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: BankAccount(stats.pareto(1)), "no finite mean"),
        (lambda: BankAccount(stats.pareto(0.5)), "no finite mean"),
        (lambda: BankAccount(stats.cauchy()), "no finite mean"),
        (lambda: BankAccount(stats.zipf(1.5)), "no finite mean"),
        (lambda: BankAccount(stats.randint(0, 10**9)), "more than 1,048,576 values"),
        (lambda: BankAccount([1.0, math.nan]), r"prior\[1\] is nan"),
        (lambda: BankAccount([]), "SciPy distribution"),
        (lambda: BankAccount("uniform"), "SciPy distribution"),
        (lambda: BankAccount(stats.beta), "shape parameters"),
        (lambda: ShareOfBound(stats.uniform(0, 2)), "share reaches 2"),
        (
            lambda: started(BankAccount(ContextualPrior([1])), facts=small_market().start(1)),
            "1 preferences for 2",
        ),
    ],
)
def test_a_bad_prior_is_refused_by_name(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
