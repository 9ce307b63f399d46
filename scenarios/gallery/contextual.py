"""A seller learns how a buyer values an item's features, while selling through a bank account."""

import math

from scipy import stats

from gavelsim.agents import ContextualPrior, Poisoner, PreferenceLearner, Truthful
from gavelsim.agents.flags import check_flag
from gavelsim.markets import ContextualValues
from gavelsim.scenarios.choices import choose
from gavelsim.scenarios.sellers import seller
from gavelsim.simulator import Scenario, check_number

PREFERENCES = (0.7, 0.2, -0.2, 0.1, -0.1)
BOUNDS = {"constant": 1.0, "heavy-tailed": stats.pareto(1.5)}


def scenario(
    mechanism: str = "hybrid-bank-account",
    bounds: str = "constant",
    exploration: float | str | None = None,
    rent: float | None = None,
    delay: float = 0.0,
    poison: float | None = None,
    learns: bool = True,
) -> Scenario:
    """Over 2²⁰ − 1 rounds, with everything learned, revenue a round is about:

    | hybrid-bank-account | bank-account | monopoly-price | rent-account |
    |---|---|---|---|
    | 0.233 | 0.246 | 0.290 | 0.332 |

    Heavy-tailed bounds make some items large, so that both branches of the hybrid run. With `poison`, the
    buyer bids that share of her value. Without `learns`, the seller is told the preferences.
    """
    spread = stats.uniform(-0.5 / math.sqrt(2), 1 / math.sqrt(2))
    market = ContextualValues(
        preferences=PREFERENCES,
        features=[1 / math.sqrt(2), spread, spread, spread, spread],
        noise=stats.logistic(scale=0.1),
        bound=choose("bounds", bounds, BOUNDS),
    )
    if check_flag("learns", learns) and exploration is None:
        exploration = "decaying"
    prior = PreferenceLearner() if learns else ContextualPrior(PREFERENCES)
    return Scenario(
        market=market,
        mechanism=seller(mechanism, prior, exploration=exploration, rent=rent, delay=delay),
        bidders=[Truthful() if poison is None else Poisoner(check_number("poison", poison, 0, 1))],
    )
