"""Bidding in proportion to an impression's click rate."""

import math
from dataclasses import dataclass

from gavelsim.agents.flags import check_flag
from gavelsim.simulator import Bidder, Facts, InputError, Item, check_number


@dataclass
class ClickRateBidder(Bidder):
    """Bid `per_click` times the click rate, which the market gives as `item.features[0]`.

    Args:
        per_click: What the bidder will pay for a click.
        cap: The highest bid.
        whole: Whether to round bids down to whole numbers, as some exchanges require.
    """

    per_click: float
    cap: float = math.inf
    whole: bool = False

    memoryless = True
    adjustable = ("per_click", "cap")

    def __post_init__(self) -> None:
        self.per_click = check_number("per_click", self.per_click, low=0)
        if self.cap != math.inf:
            self.cap = check_number("cap", self.cap, low=0)
        self.whole = check_flag("whole", self.whole)

    def start(self, facts: Facts, index: int) -> None:
        if facts.features != 1:
            raise InputError(
                "ClickRateBidder needs a market whose one feature is a click rate, as in ClickValues"
            )

    def bid(self, item: Item, value: float) -> float:
        bid = min(self.per_click * item.features[0], self.cap)
        return bid // 1.0 if self.whole else bid
