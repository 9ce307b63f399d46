"""The all-pay auction: a model of contests, lobbying and races."""

from dataclasses import dataclass

from gavelsim.simulator import Bids, Item, Outcome, meets

from .single_item import SealedBid


@dataclass
class AllPay(SealedBid):
    """The highest bidder wins, and every bid that reaches `reserve` is paid, whether it wins or not."""

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        self.sell(item, bids, outcome)
        for seat in range(len(bids)):
            if meets(bids[seat], item.reserve):
                outcome.payment[seat] = bids[seat]

    def charge(self, bid: float, to_beat: float) -> float:
        return bid
