"""Six firms trade and bank emission permits, auctioned or given away, under a falling cap."""

from scipy import stats

from gavelsim.agents import PermitAuction, PermitTrading, Truthful
from gavelsim.markets import PermitMarket
from gavelsim.scenarios.choices import choose
from gavelsim.simulator import Scenario

ROUNDS = 180


def scenario(
    mechanism: str = "auction",
    cap: float = 540.0,
    decline: float = 3.0,
    every: int = 4,
    bank_limit: float = 1_000.0,
) -> Scenario:
    """A round is a quarter, and the cap is gone in 45 years. Unregulated, the firms would emit 600 tonnes.

    Permits are issued once a year by "auction" or for "free". With "no-resale" they are given each quarter.
    """
    designs = {
        "auction": PermitTrading(cap, decline=decline, every=every),
        "free": PermitTrading(cap, decline=decline, every=every, free=1.0),
        "no-resale": PermitAuction(cap, decline=decline, free=1.0),
    }
    market = PermitMarket(
        stats.norm(100, 20),
        abatement=[30, 50, 80, 120, 170, 230],
        penalty=250,
        bank_limit=bank_limit,
        patience=0.98,
        damage=45,
        correlation=0.3,
        persistence=0.5,
    )
    return Scenario(market, choose("mechanism", mechanism, designs), [Truthful()] * 6)
