"""What Python reads and changes while the compiled loop is paused."""

import numpy as np
import pytest
from helpers import assert_engines_agree, uniform_auction
from scipy import stats

from gavelsim.agents import Pacing, SecondPrice, Truthful
from gavelsim.markets import ContextualValues
from gavelsim.simulator import Scenario


def test_any_few_of_a_dozen_bidders_can_be_read_and_changed_at_any_pause():
    def meddle(simulation):
        choices = np.random.default_rng(1)
        while True:
            yield simulation.env.timeout(7.5)
            for at in choices.choice(min(2 + simulation.round // 40, 12), 2):
                bidder = simulation.bidders[at]
                simulation.note("seen", spent=bidder.spent, multiplier=bidder.multiplier)
                bidder.budget = choices.uniform(1, 4)

    run = assert_engines_agree(uniform_auction(bidders=[Pacing(2, 50)] * 12, processes=[meddle]), 600)
    assert run.table("updates").detail.nunique() > 50


def test_a_built_in_market_draws_again_once_a_setting_is_changed_in_place():
    market = ContextualValues(np.array([0.2, 0.3]), stats.uniform(), noise=stats.uniform(-0.01, 0.02))
    scenario = Scenario(market, SecondPrice(), [Truthful()] * 2)
    simulation = scenario.start(20, seed=1, log="full")
    simulation.advance(10)
    simulation.market.preferences[...] = 0
    values = simulation.finish().table("bids").value
    assert values[:20].mean() > 0.1 and list(values[20:]) == pytest.approx([0] * 20, abs=0.01)
