"""Six firms buy emission permits through booms and slumps, under a plain cap or a price collar."""

from scipy import stats

from gavelsim.agents import PermitAuction, Truthful
from gavelsim.markets import PermitMarket
from gavelsim.scenarios.choices import choose
from gavelsim.simulator import Scenario, check_number


def scenario(
    mechanism: str = "collar",
    cap: float = 360.0,
    floor: float = 30.0,
    trigger: float = 55.0,
    containment: float = 60.0,
    bank_limit: float = 50.0,
) -> Scenario:
    """Unregulated, the firms would emit 600 tonnes a round. The collar also rolls unsold permits over."""
    cap = check_number("cap", cap, low=0)
    designs = {
        "collar": PermitAuction(
            cap, floor, containment=containment, trigger=trigger, rollover=True, rollover_limit=cap / 10
        ),
        "plain-cap": PermitAuction(cap),
    }
    market = PermitMarket(
        stats.norm(100, 20),
        abatement=[70, 85, 100, 115, 130, 145],
        penalty=100,
        bank_limit=bank_limit,
        damage=45,
        correlation=0.7,
        persistence=0.9,
    )
    return Scenario(market, choose("mechanism", mechanism, designs), [Truthful()] * 6)
