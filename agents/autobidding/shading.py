"""How far to shade a bid where the winner pays it."""

import math

import numpy as np

from gavelsim.simulator import Item, Result

from .forecast import Outlook

_BANDS, _BANDS_A_LOG = 32, 2.0
"""Values are told apart by steps of a factor √e. Those that are e¹⁶ apart share a band."""

_WINDOW, _NARROWEST = 0.25, 0.01
"""The window reaches this share of the way down from a bid as the value is above it, in logs."""

_POOLED_LOSSES = 1.0
"""How much evidence a band borrows from all of them together."""

_BETWEEN_REVISIONS, _SHORTEST_MEMORY = 128.0, 10_000.0
_ABOVE_ZERO, _ROUNDING = 4_096.0, 1.0 - 1e-9


class Shading:
    """For each seller and band of values, the share of a value to bid.

    Where the allocation grows as the bid to the power ε, the best share is ε ÷ (1 + ε). A win's feedback says
    how much lower a bid would have lost the slot. So ε is estimated as a hazard: the exposure that would have
    been lost in a window below the bid, over the exposure at risk times the log distance that it survived.
    Only wins that paid their bid count as at risk, so nothing is shaded at second price.
    """

    def __init__(self, sellers: int, slots: tuple[float, ...]) -> None:
        self._slots = np.array([*slots, 0.0]) / slots[0]
        self._top = slots[0]
        # The last band of a seller pools all the others.
        self._lost, self._at_risk, self._wins = (np.zeros((sellers, _BANDS + 1)) for _ in range(3))
        self._shares = np.ones((sellers, _BANDS + 1))
        self._unit = self._revised_at = 0.0

    def pays_bid(self, result: Result) -> bool:
        """Return whether a winner paid its bid, though a lower one would have done."""
        return result.payment >= _ROUNDING * result.bid * result.allocation and (
            result.feedback < _ROUNDING * result.bid
        )

    def shade(self, item: Item, value: float, most: float) -> float:
        """Return the bid of one who would pay at most `most`. It does not shade below the reserve."""
        if value <= 0.0 or self._unit == 0.0:
            return most
        place, shares = self._place(value), self._shares
        band = int(place)
        low, high = shares[item.seller, band & (_BANDS - 1)], shares[item.seller, (band + 1) & (_BANDS - 1)]
        return max(float(low + (place - band) * (high - low)) * most, min(item.reserve, most))

    def learn(self, item: Item, result: Result) -> None:
        """Take in a win."""
        if result.value <= 0.0 or result.bid <= 0.0 or result.bid <= item.reserve:
            return
        if self._unit == 0.0:
            self._unit = result.value
        seller, band = item.seller, int(self._place(result.value) + 0.5) & (_BANDS - 1)
        exposure, below = result.allocation / (item.quality * self._top), 0.0
        for slot in self._slots:
            if slot < _ROUNDING * exposure:
                below = float(slot)
                break
        window = max(-_WINDOW * math.log(self._shares[seller, band]), _NARROWEST)
        room = math.log(result.bid / result.feedback) if result.feedback > 0.0 else math.inf
        # The reserve loses nothing, since no bid is shaded below it.
        lost = exposure - below if room < window and result.feedback > item.reserve else 0.0
        at_risk = exposure * min(room, window) if self.pays_bid(result) else 0.0
        self._add(seller, band, lost, at_risk)
        self._add(seller, _BANDS, lost, at_risk)

    def revise(self, outlook: Outlook) -> None:
        """Set the shares from the evidence, if that is due. It fades over a period, so a band can recover."""
        requests = outlook.seen - self._revised_at
        if requests < min(outlook.seen / 16.0, _BETWEEN_REVISIONS):
            return
        fading, self._revised_at = (
            math.exp(-requests / max(outlook.in_a_period, _SHORTEST_MEMORY)),
            outlook.seen,
        )
        for seller in range(len(self._shares)):
            pooled = self._at_risk[seller, _BANDS] / (self._lost[seller, _BANDS] + 1.0)
            for band in range(_BANDS + 1):
                lost = self._lost[seller, band] + _POOLED_LOSSES
                margin = (self._at_risk[seller, band] + _POOLED_LOSSES * pooled) / lost
                self._shares[seller, band] = 1.0 / (1.0 + min(margin, 1e3))
                self._lost[seller, band] *= fading
                self._at_risk[seller, band] *= fading

    def _place(self, value: float) -> float:
        return _BANDS_A_LOG * math.log(value / self._unit) + _ABOVE_ZERO

    def _add(self, seller: int, band: int, lost: float, at_risk: float) -> None:
        self._wins[seller, band] += 1.0
        kept = 1.0 - 1.0 / min(10.0 + self._wins[seller, band] / 4.0, 2_000.0)
        self._lost[seller, band] = kept * self._lost[seller, band] + lost
        self._at_risk[seller, band] = kept * self._at_risk[seller, band] + at_risk
