"""How much rent a rent account leaves by default, and how much exploration it can afford."""

import math

from gavelsim.agents.priors import Prior

LEAST_SHARE = 0.1
"""The share of the monopoly rent that each of several buyers keeps at least."""

_CUSHION = 2.0
_STEP = 1e-6


def falling_share(round: int, buyers: int) -> float:
    """Return the share of the monopoly rent that one of several buyers keeps at least, in a round.

    After w wins her balance has strayed from its mean by about √w wins' surplus. A share of 2/√w adds up to
    4√w, so the balance seldom runs out. If it does, her reserve rises and the seller loses whole sales.
    """
    return min(max(_CUSHION * math.sqrt(buyers / (round + 1.0)), LEAST_SHARE), 1.0)


def affordable_exploration(belief: Prior, rent: float, floor: float) -> float:
    """Return the λ at which a random price costs at most about half of the lead over the monopoly price.

    A random price forgoes whole sales, while the lead is only as large as values are spread out.
    """
    if rent <= 0.0:
        return 0.0
    monopoly_price, monopoly_surplus = belief.monopoly_price(), belief.monopoly_surplus()
    collected = (monopoly_price - floor) * _chance_of_paying(belief, monopoly_price)
    lead = monopoly_surplus - rent + max(belief.mean - monopoly_surplus - collected, 0.0)
    # The price that halves her surplus collects about half of what her sales are worth.
    middling = belief.price_leaving(0.5 * belief.mean)
    worth = 2.0 * middling * _chance_of_paying(belief, middling)
    return max(0.5 * lead * belief.kept_share() / worth, 0.0) if worth > 0.0 else 0.0


def _chance_of_paying(belief: Prior, price: float) -> float:
    """Return the chance that the buyer reaches a price and no rival does, which is the slope of G."""
    step = _STEP * price
    return (belief.surplus(price - step) - belief.surplus(price)) / step if step > 0.0 else 0.0
