"""Seven stations share a radio channel that crowding degrades, licensed by a seller who learns."""

import networkx

from gavelsim.agents import Truthful, vcg_mechanism
from gavelsim.markets import spectrum_market
from gavelsim.simulator import Scenario

DOLLARS_AN_HOUR = {
    "centre": 90,
    "harbour": 50,
    "airport": 70,
    "campus": 20,
    "stadium": 35,
    "hills": 10,
    "coast": 15,
}
INTERFERENCE = {
    "centre": ["harbour", "airport", "campus", "stadium"],
    "harbour": ["coast", "stadium"],
    "airport": ["campus"],
    "campus": ["hills"],
}


def scenario(
    mechanism: str = "learning-vcg",
    congestion: float = 0.1,
    explore: float = 0.2,
    decay: float = 1 / 3,
    delta: float = 1e-4,
    optimism: float = 0.01,
    delay: float = 0.0,
) -> Scenario:
    """A round is an hour. The rivals are "dynamic-vcg", "myopic-vcg" and "ihmdp-vcg"."""
    graph = networkx.Graph(INTERFERENCE)
    market = spectrum_market(graph, DOLLARS_AN_HOUR, congestion=congestion, reward_range=(0, 100), noise=10.0)
    seller = vcg_mechanism(
        mechanism, explore=explore, decay=decay, delta=delta, optimism=optimism, delay=delay
    )
    return Scenario(market, seller, [Truthful()] * len(graph))
