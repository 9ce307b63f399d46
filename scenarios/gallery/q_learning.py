"""Q-learners who value an item at 1 learn to bid low at first price, but not at second."""

import numpy as np

from gavelsim.agents import FirstPrice, QLearner, SecondPrice
from gavelsim.markets import Fixed, PrivateValues
from gavelsim.scenarios.choices import alike, choose
from gavelsim.simulator import Scenario


def scenario(mechanism: str = "first-price", bidders: int = 2) -> Scenario:
    """The setting of Banchio and Skrzypacz (2022), who run it for a million rounds."""
    return Scenario(
        market=PrivateValues(Fixed(1.0)),
        mechanism=choose(
            "mechanism", mechanism, {"first-price": FirstPrice(), "second-price": SecondPrice()}
        ),
        bidders=alike("bidders", bidders, QLearner(np.arange(1, 20) / 20)),
    )
