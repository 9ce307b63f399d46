"""Whether a bidder's predicted values hold up against what its wins turn out to be worth."""

import math
from typing import Any

import numpy as np

from gavelsim.markets.ads.quantiles import quantiles

_EVIDENCE = 2.5
"""Predictions stand until the realised worth is this many standard errors from them."""

_PRECISE = 0.005
"""Old evidence fades once the standard error is below this share of the total."""

_MOST_CELLS, _LOWEST = 256, 0.01


class Correction:
    """Realised worth ÷ predicted value, shrunk towards 1 by how far noise could explain it.

    Args:
        lump: The value of a conversion, or NaN if it is not known.
        delay: A conversion's delay: a number, a distribution or None.
        finest: The shortest time worth telling apart.

    Attributes:
        factor: What to multiply predictions by.
    """

    def __init__(self, lump: float, delay: Any, finest: float) -> None:
        self.factor, self._lump = 1.0, 0.0 if math.isnan(lump) else lump
        self._predicted = self._worth = self._squares = self._cell = 0.0
        self._cell_length, self._still_due = 0.0, np.zeros(1)
        delays = quantiles("conversion_delay", 0 if delay is None else delay)
        if (longest := float(np.quantile(delays, 0.999))) > 0.0:
            self._cell_length = max(longest / _MOST_CELLS, finest)
            ages = np.arange(math.ceil(longest / self._cell_length) + 1) * self._cell_length
            waited = np.array([np.minimum(delays, age).mean() for age in ages])
            self._still_due = np.diff(waited) / self._cell_length
        self._recent = np.zeros(len(self._still_due))

    def add(self, predicted: float, worth: float) -> None:
        """Note a result."""
        self._predicted += predicted
        self._worth += worth
        self._squares += (worth - predicted) * (worth - predicted)
        self._recent[0] += predicted

    def revise(self, time: float, fading: float) -> None:
        """Weigh the evidence at a time on the clock. What is precise enough is multiplied by `fading`."""
        if self._cell_length == 0.0:
            self._weigh(self._predicted, fading)
        elif time // self._cell_length > self._cell:
            passed, self._cell = int(time // self._cell_length - self._cell), time // self._cell_length
            self._age(passed - 1)
            due = 0.0
            for cell in range(len(self._recent)):
                due += float(self._recent[cell] * self._still_due[cell])
            self._weigh(self._predicted - due, fading)
            self._age(1)

    def _age(self, cells: int) -> None:
        for cell in range(len(self._recent) - 1, -1, -1):
            self._recent[cell] = self._recent[cell - cells] if cell >= cells else 0.0

    def _weigh(self, expected: float, fading: float) -> None:
        # The variance is that under right predictions: a run without conversions must not look precise.
        if self._worth > 0.0:
            variance = self._squares * max(expected / self._worth, 1.0)
        elif self._lump > 0.0:
            variance = self._lump * expected
        else:
            return
        if expected <= 0.0:
            return
        gap = self._worth - expected
        noise = _EVIDENCE * _EVIDENCE * variance
        self.factor = 1.0
        if gap * gap > noise:
            doubt = noise / (gap * gap)
            self.factor = max(1.0 + gap / expected * (1.0 - doubt * doubt), _LOWEST)
        if variance < _PRECISE * _PRECISE * expected * expected:
            self._predicted -= (1.0 - fading) * expected
            self._worth *= fading
            self._squares *= fading
