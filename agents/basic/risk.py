"""A bidder who dislikes risk."""

from dataclasses import dataclass

import numpy as np

from gavelsim.simulator import Bidder, Floats, InputError, Item, check_number

# Past this, one loss outweighs any gain, and `exp` would soon overflow.
_LARGEST_EXPONENT = 200.0


@dataclass
class RiskAverse(Bidder):
    """Bid the value, and judge a round's gain x by a concave utility, which `equilibrium` then maximises.

    The log and a run's totals stay in money.

    Args:
        power: r in the utility xʳ, above 0 and at most 1: a relative risk aversion of 1 − r. A loss counts
            as −|x|ʳ, which is not concave. Where bidders may lose, as in an all-pay auction, use `absolute`.
        absolute: a in the utility (1 − e⁻ᵃˣ)/a: a constant absolute risk aversion.
    """

    power: float = 1.0
    absolute: float = 0.0

    memoryless = True

    def __post_init__(self) -> None:
        self.power = check_number("power", self.power, 0, 1)
        self.absolute = check_number("absolute", self.absolute, low=0)
        if self.power == 0:
            raise InputError("power is 0, so every gain would be worth the same: it must be above 0")
        if self.power < 1 and self.absolute:
            raise InputError("power and absolute are two kinds of utility: give one")

    def bid(self, item: Item, value: float) -> float:
        return value

    def utility(self, gains: Floats) -> Floats:
        """Return the utility of each gain, which is a round's worth less its payment."""
        if self.absolute:
            return -np.expm1(np.minimum(-self.absolute * gains, _LARGEST_EXPONENT)) / self.absolute
        return np.copysign(np.abs(gains) ** self.power, gains)
