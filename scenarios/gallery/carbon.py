"""Carbon permits at 2021 EU prices, and a stock of pollution whose damage the seller must learn."""

from gavelsim.agents import Truthful, vcg_mechanism
from gavelsim.markets import carbon_market
from gavelsim.simulator import Scenario

SHARES_OF_DEMAND = {"power": 0.5, "steel": 0.3, "cement": 0.2}


def scenario(
    mechanism: str = "learning-vcg",
    damage: float = 100.0,
    lots: int = 5,
    explore: float = 0.2,
    decay: float = 1 / 3,
    delta: float = 1e-6,
    optimism: float = 0.01,
    delay: float = 0.0,
) -> Scenario:
    """A round is one auction, in euros. The rivals are "dynamic-vcg", "myopic-vcg" and "ihmdp-vcg"."""
    market = carbon_market(SHARES_OF_DEMAND, lots=lots, damage=damage, reward_range=(0, 150e6), noise=10e6)
    seller = vcg_mechanism(
        mechanism, explore=explore, decay=decay, delta=delta, optimism=optimism, delay=delay
    )
    return Scenario(market, seller, [Truthful()] * len(SHARES_OF_DEMAND))
