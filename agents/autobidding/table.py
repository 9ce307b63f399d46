"""Autobidders from a table of advertisers."""

import math
from typing import Any

from gavelsim.markets import AdMarket, read_advertisers
from gavelsim.simulator import InputError

from .autobidder import Autobidder

_SETTINGS = {"budget": "budget", "target_roas": "target_roas", "cpa": "target_cpa"}


def autobidders(
    advertisers: Any, kind: type[Autobidder] = Autobidder, **settings: Any
) -> dict[str, Autobidder]:
    """Return a bidder for each advertiser, by name.

    Args:
        advertisers: An `AdMarket`, or a table as it takes one. The columns `budget`, `target_roas`, and `cpa`
            or `target_cpa` give the limits. A blank is no limit.
        kind: `Autobidder`, `PIDBidder`, or a subclass of your own.
        settings: Arguments for every bidder. They overrule the table.
    """
    if not (isinstance(kind, type) and issubclass(kind, Autobidder)):
        raise InputError(f"kind is {kind!r}: it must be Autobidder, PIDBidder or a subclass of one")
    table = advertisers.advertisers if isinstance(advertisers, AdMarket) else read_advertisers(advertisers)
    bidders = {}
    for row in table.to_dict("records"):
        limits = {name: row[column] for column, name in _SETTINGS.items() if column in row}
        limits = {name: limit for name, limit in limits.items() if not math.isnan(limit)}
        try:
            bidders[row["advertiser"]] = kind(**(limits | settings))
        except InputError as error:
            raise InputError(f"advertiser {row['advertiser']}: {error}") from None
    return bidders
