"""A buyer takes the lowest offer from suppliers with uniform costs."""

from scipy import stats

from gavelsim.agents import ReverseFirstPrice, ReverseSecondPrice, Shading
from gavelsim.markets import PrivateCosts
from gavelsim.scenarios.choices import alike, choose
from gavelsim.simulator import Scenario, check_number


def scenario(
    mechanism: str = "reverse-second-price", bidders: int = 4, reserve: float = 1.0, markup: float = 1.0
) -> Scenario:
    """Offers are `markup` times the cost. By default the buyer spends 2/(n + 1) a round, for n suppliers."""
    mechanisms = {"reverse-second-price": ReverseSecondPrice, "reverse-first-price": ReverseFirstPrice}
    return Scenario(
        market=PrivateCosts(stats.uniform(), buyer_value=1.0),
        mechanism=choose("mechanism", mechanism, mechanisms)(reserve),
        bidders=alike("bidders", bidders, Shading(check_number("markup", markup, low=0))),
    )
