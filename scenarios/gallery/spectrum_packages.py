"""Seven bidders bid on 4,431 packages of 18 spectrum licences, which are worth more together."""

from gavelsim.agents import CoreSelecting, PackagePayAsBid, PackageVCG, Shading
from gavelsim.markets import GSVM
from gavelsim.scenarios.choices import choose
from gavelsim.simulator import Scenario

ROUNDS = 100


def scenario(mechanism: str = "core-selecting", synergy: float = 0.2, factor: float = 1.0) -> Scenario:
    """Each further licence adds `synergy` times a package's sum. Bids are `factor` times the values."""
    mechanisms = {"core-selecting": CoreSelecting, "package-vcg": PackageVCG, "pay-as-bid": PackagePayAsBid}
    return Scenario(
        market=GSVM(synergy),
        mechanism=choose("mechanism", mechanism, mechanisms)(),
        bidders=[Shading(factor)] * 7,
    )
