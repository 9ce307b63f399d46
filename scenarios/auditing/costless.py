"""Look for a lie that costs the bidder nothing and the seller much.

Such a lie breaks no guarantee, but the seller's revenue then rests on the bidder's goodwill.
"""

import numpy as np

from .evidence import limits
from .replays import Attempt, Replay
from .results import COSTLESS, Check
from .search import MOST_SEEDS, Search
from .wording import amount

_LEAST_SHARE = 0.05
"""The least share of the seller's revenue that is worth reporting."""

_LEVERAGE = 5
"""The seller must lose this many times the most that the lie can be costing the bidder."""

_CANDIDATES = 4


def costless_lie(search: Search, tried: list[Attempt], fresh: list[Replay], risk: float, host: str) -> Check:
    """Choose among the lies that the searches tried, and test the choice on fresh seeds."""
    revenue = abs(float(np.mean([each.takings().mean() for each in fresh])))
    least = max(_LEAST_SHARE * revenue, search.negligible)

    def margin(attempt: Attempt) -> float:
        gain, loss = search.sums(attempt, 0).mean(axis=1)
        return loss + _LEVERAGE * min(gain, 0.0) if loss > least else 0.0

    def may_be_free(attempt: Attempt) -> bool:
        return bool(limits(search.sums(attempt, MOST_SEEDS)[0], risk)[1] >= -search.negligible)

    likeliest = sorted((each for each in tried if margin(each) > 0), key=margin)[-_CANDIDATES:]
    best = max(filter(may_be_free, likeliest), key=margin, default=None)
    if measured := best and search.confirm(best, tried, fresh, risk):
        lie, least_loss = measured
        if lie.ci_high >= -search.negligible and least_loss > max(least, -_LEVERAGE * lie.ci_low):
            share = f", or {lie.sellers_loss / revenue:.0%} of what truthful bids give" if revenue else ""
            told = f"{lie.outcome()}. It costs the {host} {amount(lie.sellers_loss)} a round{share}"
            return Check(COSTLESS, False, True, told, lie)
    told = f"no lie was shown to cost the bidder nothing and the {host} over {_LEAST_SHARE:.0%} of revenue"
    return Check(COSTLESS, False, False, told)
