"""How far to shade a bid where the winner pays it."""

import math

import numpy as np

from gavelsim.simulator import Item, Result

_BANDS, _BANDS_A_LOG = 32, 2.0
"""Values are told apart by steps of a factor √e. Those that are e¹⁶ apart share a band."""

_WINDOW, _NARROWEST = 0.25, 0.01
"""The window reaches this share as far below a bid as the value is above it, in logs."""

_PATIENCE = 20.0
"""A band shades half as much once it has gone without a win for this many times the usual wait."""

_ABOVE_ZERO, _ROUNDING = 4_096.0, 1.0 - 1e-9


def pays_bid(result: Result) -> bool:
    """Return whether a winner paid its bid, though a lower one would have done."""
    bid = _ROUNDING * result.bid
    return result.payment >= bid * result.allocation and result.feedback < bid


class Shading:
    """For each seller and band of values, the share of a value to bid.

    Where the allocation grows as the bid to the power ε, the best share is ε ÷ (1 + ε). A win's feedback says
    how much lower a bid would have lost the slot. So ε is estimated as a hazard: the allocation that would
    have been lost in a window below the bid, over the allocation at risk times the log distance that it
    survived. Only wins that paid their bid count as at risk, so nothing is shaded at second price.
    """

    def __init__(self, sellers: int, slots: tuple[float, ...]) -> None:
        self._slots, self._unit = np.array(slots) / slots[0], 0.0
        # A seller's last band pools all the others, and lends each of them one loss's worth of evidence.
        self._lost, self._at_risk, self._wins = (np.zeros((sellers, _BANDS + 1)) for _ in range(3))
        self._shares, self._misses = np.ones((sellers, _BANDS)), np.zeros((sellers, _BANDS), np.int64)
        self._bids = np.zeros(sellers)

    def shade(self, item: Item, value: float, most: float) -> float:
        """Return the bid of one who would pay at most `most`. It does not shade below the reserve."""
        if self._unit == 0.0:
            return most
        seller, place = item.seller, self._place(value)
        below, above = int(place) & (_BANDS - 1), int(place + 1.0) & (_BANDS - 1)
        between = place - int(place)
        nearest = below if between < 0.5 else above
        if self._misses[seller, nearest] & 63 == 0:
            self._revise(seller, below)
            self._revise(seller, above)
        self._misses[seller, nearest] += 1
        self._bids[seller] += 1.0
        share = (1.0 - between) * self._shares[seller, below] + between * self._shares[seller, above]
        return max(float(share) * most, min(item.reserve, most))

    def learn(self, item: Item, result: Result, won: float) -> None:
        """Take in a win of this share of the best slot."""
        if result.value <= 0.0 or result.bid <= max(item.reserve, 0.0):
            return
        if self._unit == 0.0:
            self._unit = result.value
        seller, band, next_slot = item.seller, int(self._place(result.value) + 0.5) & (_BANDS - 1), 0.0
        for slot in self._slots:
            if slot < _ROUNDING * won:
                next_slot = float(slot)
                break
        window = max(-_WINDOW * math.log(self._shares[seller, band]), _NARROWEST)
        room = max(math.log(result.bid / result.feedback), 0.0) if result.feedback > 0.0 else math.inf
        # The reserve loses nothing, since no bid is shaded below it.
        lost = won - next_slot if room < window and result.feedback > item.reserve else 0.0
        at_risk = won * min(room, window) if pays_bid(result) else 0.0
        self._add(seller, band, lost, at_risk)
        self._add(seller, _BANDS, lost, at_risk)
        self._misses[seller, band] = 0

    def _place(self, value: float) -> float:
        return _BANDS_A_LOG * math.log(value / self._unit) + _ABOVE_ZERO

    def _add(self, seller: int, band: int, lost: float, at_risk: float) -> None:
        self._wins[seller, band] += 1.0
        kept = 1.0 - 1.0 / min(10.0 + self._wins[seller, band] / 4.0, 2_000.0)
        self._lost[seller, band] = kept * self._lost[seller, band] + lost
        self._at_risk[seller, band] = kept * self._at_risk[seller, band] + at_risk

    def _revise(self, seller: int, band: int) -> None:
        pooled = self._at_risk[seller, _BANDS] / (self._lost[seller, _BANDS] + 1.0)
        margin = min((self._at_risk[seller, band] + pooled) / (self._lost[seller, band] + 1.0), 1e3)
        # Only wins teach, so a band that has stopped winning bids more until it wins again.
        usual_wait = (self._bids[seller] + 1.0) / (self._wins[seller, _BANDS] + 1.0)
        missed = self._misses[seller, band] / (_PATIENCE * usual_wait)
        self._shares[seller, band] = 1.0 / (1.0 + margin / (1.0 + missed * missed))
