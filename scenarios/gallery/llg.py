"""Two local bidders want a good each, and a global bidder wants both."""

from gavelsim.agents import CoreSelecting, PackagePayAsBid, PackageVCG, Tabulated, Truthful
from gavelsim.markets import LLG
from gavelsim.scenarios.choices import choose
from gavelsim.simulator import Scenario, check_number


def scenario(mechanism: str = "core-selecting", shade: float = 0.0, correlation: float = 0.0) -> Scenario:
    """Each local bidder bids `shade` under its value. The core rule's equilibrium has 3 − √8 = 0.1716."""
    mechanisms = {"core-selecting": CoreSelecting, "package-vcg": PackageVCG, "pay-as-bid": PackagePayAsBid}
    shade = check_number("shade", shade, 0, 1)
    local = Tabulated([shade, 1], [0, 1 - shade]) if shade else Truthful()
    return Scenario(
        market=LLG(local_correlation=check_number("correlation", correlation, -1, 1)),
        mechanism=choose("mechanism", mechanism, mechanisms)(),
        bidders=[local, local, Truthful()],
    )
