"""Step bids for ten units, under a uniform price, pay-as-bid or an ascending clock."""

from scipy import stats

from gavelsim.agents import AscendingClock, PayAsBid, Shading, UniformPrice
from gavelsim.markets import UnitValues
from gavelsim.scenarios.choices import alike, choose
from gavelsim.simulator import Scenario


def scenario(
    mechanism: str = "uniform-price",
    bidders: int = 5,
    supply: float = 10.0,
    reserve: float = 0.0,
    factor: float = 1.0,
) -> Scenario:
    """Each bidder wants six units, in three steps, and bids `factor` times their values."""
    mechanisms = {
        "uniform-price": UniformPrice(reserve),
        "pay-as-bid": PayAsBid(reserve),
        "ascending-clock": AscendingClock(0.02, reserve),
    }
    return Scenario(
        market=UnitValues(stats.uniform(), supply, quantities=[2, 2, 2]),
        mechanism=choose("mechanism", mechanism, mechanisms),
        bidders=alike("bidders", bidders, Shading(factor)),
    )
