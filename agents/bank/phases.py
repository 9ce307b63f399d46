"""Phases that double in length, and the weight of the random price in each."""

from gavelsim.simulator import InputError, check_number

DECAYING = "decaying"
"""The `exploration` that falls from phase to phase, as ℓ^(−1/6)."""


def check_exploration(exploration: float | str) -> float | str:
    """Return a weight from 0 to 1, or "decaying"."""
    if not isinstance(exploration, str):
        return check_number("exploration", exploration, 0, 1)
    if exploration != DECAYING:
        raise InputError(f"exploration is {exploration!r}: it must be a number from 0 to 1, or {DECAYING!r}")
    return exploration


class Phases:
    """Counting rounds from 1, phase k covers rounds ℓ = 2^(k−1) to 2ℓ − 1.

    Attributes:
        phase: k.
        length: ℓ.
        exploration: λ, the weight of the random price.
    """

    def __init__(self, exploration: float | str) -> None:
        self._decaying = exploration == DECAYING
        self.exploration = 1.0 if self._decaying else float(exploration)
        self.phase = self.length = self._next_start = 0

    def begins(self, round: int) -> bool:
        """Move on to a round, counted from 0, and say whether a new phase has begun."""
        if round < self._next_start:
            return False
        while round >= self._next_start:
            self.length = 1 << self.phase
            self.phase += 1
            self._next_start += self.length
        if self._decaying:
            self.exploration = self.length ** (-1 / 6)
        return True
