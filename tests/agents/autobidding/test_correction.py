import math

import numpy as np
import pytest

from gavelsim.agents import FirstPrice, autobidders
from gavelsim.agents.autobidding.correction import Correction
from gavelsim.markets import AdMarket, DrawnTraffic
from gavelsim.simulator import Scenario


def factors(truth, delay=0, lump=1.0, seed=1, days=30):
    """Predict 25 conversions a day, in 24 results, and return the factor after each."""
    arrived = np.r_[np.zeros(24 * delay), np.random.default_rng(seed).poisson(truth * 25 / 24, 24 * days)]
    correction, found = Correction(lump, delay or None, 1 / 96), []
    for hour in range(24 * days):
        # An impression and a conversion seldom share a round.
        for _ in range(20):
            correction.add(25 / 24 / 20, 0.0)
        for _ in range(int(arrived[hour])):
            correction.add(0.0, 1.0)
        correction.revise((hour + 1) / 24, 1.0)
        found.append(correction.factor)
    return np.array(found)


@pytest.mark.parametrize("settings", [{}, {"delay": 3}, {"lump": math.nan}], ids=str)
def test_noise_seldom_moves_right_predictions(settings):
    moved = np.abs([factors(1, seed=seed, days=10, **settings) - 1 for seed in range(20)])
    assert (moved > 0).mean() < 0.05
    assert moved.mean() < 0.01


@pytest.mark.parametrize("truth", [0.6, 1.5])
@pytest.mark.parametrize("delay", [0, 3])
def test_wrong_predictions_are_corrected(truth, delay):
    assert factors(truth, delay)[-1] == pytest.approx(truth, abs=4 * math.sqrt(truth / (25 * 27)))


def test_a_bidder_who_predicts_double_halves_its_bids():
    table = {"advertiser": ["wrong", "right"], "conversion": 0.01, "bias": [2, 1], "target_roas": 1}
    market = AdMarket(table, DrawnTraffic(1_000, kinds=8), expected=True)
    run = Scenario(market, FirstPrice(), autobidders(market, shading=False)).run(2_500, seed=1)
    accounts = run.table("accounts")
    assert accounts.correction[-2:].tolist() == pytest.approx([0.5, 1], rel=1e-3)
    assert accounts.multiplier[-2:].tolist() == pytest.approx([0.5, 1], rel=0.03)
