"""Two ad slots before an audience that tires of each advertiser, sold by a seller who learns."""

from gavelsim.agents import Truthful, vcg_mechanism
from gavelsim.markets import ad_market
from gavelsim.simulator import Scenario

DOLLARS_PER_THOUSAND = {"insurance": 12.0, "travel": 9.0, "shoes": 6.0}


def scenario(
    mechanism: str = "learning-vcg",
    tiring: float = 0.5,
    recovery: float = 0.4,
    explore: float = 0.2,
    decay: float = 1 / 3,
    delta: float = 1e-5,
    optimism: float = 0.01,
    delay: float = 0.0,
) -> Scenario:
    """A round is a thousand impressions. The rivals are "dynamic-vcg", "myopic-vcg" and "ihmdp-vcg"."""
    market = ad_market(
        DOLLARS_PER_THOUSAND, tiring=tiring, recovery=recovery, reward_range=(0, 15), noise=1.5
    )
    seller = vcg_mechanism(
        mechanism, explore=explore, decay=decay, delta=delta, optimism=optimism, delay=delay
    )
    return Scenario(market, seller, [Truthful()] * len(DOLLARS_PER_THOUSAND))
