"""The rules that move a multiplier."""

import math

_STEP = 0.7
"""The most that one interval can move the log of a multiplier."""

_CALM = 4.0
"""Small errors move it by at most `_STEP` ÷ this times their share of the spending, or it would ring."""


class Control:
    """Moves the log of a multiplier, so that spending matches what one limit allows.

    Attributes:
        level: The log of the multiplier that this limit asks for.
    """

    level = 0.0

    def move(self, allowed: float, paid: float, noise: float, fading: float) -> None:
        """Take in one interval.

        Args:
            allowed: What the limit allowed it to spend.
            paid: What it spent.
            noise: About how large a variance chance alone gives their difference.
            fading: What to multiply the weight of earlier intervals by.
        """
        raise NotImplementedError


class DualDescent(Control):
    """Mirror descent on the log of a limit's shadow price, with AdaGrad's step, which needs no scale."""

    def __init__(self) -> None:
        self.level = self._squares = 0.0

    def move(self, allowed: float, paid: float, noise: float, fading: float) -> None:
        gradient = allowed - paid
        self._squares = fading * self._squares + gradient * gradient + noise
        scale = max(math.sqrt(self._squares), _CALM * min(allowed, paid))
        if scale > 0.0:
            self.level += _STEP * gradient / scale
