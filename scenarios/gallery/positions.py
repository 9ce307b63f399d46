"""Advertisers bid for three ranked slots, under GSP or VCG."""

from scipy import stats

from gavelsim.agents import GSP, PositionVCG, Shading
from gavelsim.markets import PositionValues
from gavelsim.scenarios.choices import alike, choose
from gavelsim.simulator import Scenario


def scenario(mechanism: str = "gsp", bidders: int = 5, reserve: float = 0.0, factor: float = 1.0) -> Scenario:
    """Bids are `factor` times the value. Bidding the value is an equilibrium of VCG, but not of GSP."""
    return Scenario(
        market=PositionValues(stats.uniform(), clicks=[200, 100, 50]),
        mechanism=choose("mechanism", mechanism, {"gsp": GSP, "position-vcg": PositionVCG})(reserve),
        bidders=alike("bidders", bidders, Shading(factor)),
    )
