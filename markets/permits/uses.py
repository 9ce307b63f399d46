"""The uses that firms have for permits in a round."""

import numpy as np

from gavelsim.simulator import Schedule


class Uses:
    """Each firm's uses, best first. Use `begin`, `bank` for each step of its bank, dearest first, and `end`.

    Attributes:
        values: By firm and use, what a permit is worth in the bank, or the cost of abating a tonne.
        banked: Whether the use is the bank.
    """

    def __init__(self, firms: int, tranches: int, bank_steps: int) -> None:
        shape = firms, tranches + bank_steps
        self.values, self.quantities, self.banked = np.zeros(shape), np.zeros(shape), np.zeros(shape, bool)
        self.counts = np.zeros(firms, np.int64)
        self._tranches, self._firm, self._listed, self._tonnes, self._abatement = tranches, 0, 0, 0.0, 0.0

    def begin(self, firm: int, tonnes: float, abatement: float) -> None:
        """Start on a firm that would emit so much if permits were free."""
        self._firm, self._tonnes, self._abatement = firm, tonnes / self._tranches, abatement
        self._listed = self.counts[firm] = 0

    def bank(self, value: float, quantity: float) -> None:
        """Add a step of the bank, after the tranches that are at least as good a use."""
        if quantity > 0.0:
            self._add_tranches(value)
            self._add(value, quantity, True)

    def end(self) -> None:
        """Add the remaining tranches."""
        self._add_tranches(0.0)

    def offer(self, firm: int, held: float, penalty: float, resale: bool, schedule: Schedule) -> float:
        """List the uses that `held` leaves unmet, and return the best one's value.

        With `resale`, also list what the firm would give up by selling, as negative quantities.
        """
        best = 0.0
        for use in range(self.counts[firm]):
            value, quantity = min(self.values[firm, use], penalty), self.quantities[firm, use]
            met = min(held, quantity)
            held -= met
            if resale and met > 0.0:
                schedule.add(value, -met)
            if quantity > met and value > 0.0:
                schedule.add(value, quantity - met)
                best = max(best, value)
        if resale and held > 0.0:
            schedule.add(0.0, -held)
        return best

    def _add_tranches(self, lowest: float) -> None:
        while self._listed < self._tranches:
            cost = self._abatement * (self._tranches - self._listed - 0.5) / self._tranches
            if cost < lowest:
                return
            self._add(cost, self._tonnes, False)
            self._listed += 1

    def _add(self, value: float, quantity: float, banked: bool) -> None:
        firm, use = self._firm, self.counts[self._firm]
        self.values[firm, use], self.quantities[firm, use], self.banked[firm, use] = value, quantity, banked
        self.counts[firm] = use + 1
