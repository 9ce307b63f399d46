"""A shared resource that its heavy user depletes, sold by dynamic or myopic VCG."""

from gavelsim.agents import Truthful, vcg_mechanism
from gavelsim.markets import commons_market
from gavelsim.simulator import Scenario


def scenario(mechanism: str = "dynamic-vcg") -> Scenario:
    """Welfare a round is 0.5014 under "dynamic-vcg", and 0.2784 under "myopic-vcg"."""
    return Scenario(commons_market(), vcg_mechanism(mechanism), [Truthful(), Truthful()])
