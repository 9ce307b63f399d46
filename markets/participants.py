"""Who takes part in each round, out of a population, and values drawn for them alone."""

from bisect import bisect_left
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gavelsim.simulator import Block, InputError, Item, check_count, check_distribution
from gavelsim.simulator.model.quantiles import quantile

MOST_PARTICIPANTS = 10_000


def _most_drawn(count: Any, limit: int) -> int:
    """Return the most that a distribution will ever draw, up to a limit."""
    if not hasattr(count, "cdf"):
        return int(min(count.support()[1], limit))
    # SciPy's own quantile so far out is the least atom if rounded chances add up to less, or never returns.
    reached = float(count.cdf(limit))
    return limit if reached < 1 - 1e-12 else bisect_left(range(limit), min(reached, 1 - 1e-15), key=count.cdf)


class Participants:
    """Seats a sample of the bidders in each round, in the order of their numbers.

    Attributes:
        most: The most in a round. A larger draw means that everyone takes part.
    """

    transient = ("_counts", "_bidders")

    def __init__(self, count: Any, population: int) -> None:
        self._count, self._population = count, population
        if hasattr(count, "support"):
            self.most = max(_most_drawn(count, population), 1)
        else:
            self.most = check_count("participants", count, 1, population)
        if self.most > MOST_PARTICIPANTS:
            raise InputError(
                f"participants can be {self.most:,}: the most in a round is {MOST_PARTICIPANTS:,}"
            )

    @staticmethod
    def check(count: Any) -> None:
        """Refuse what is not a number of participants, a distribution of it, or None."""
        if hasattr(count, "support"):
            least, _ = check_distribution("participants", count)
            if least < 0 or (quantile(count, np.linspace(0.01, 0.99, 9)) % 1).any():
                raise InputError("participants must draw whole numbers from 0 up, as stats.poisson(20) does")
        elif count is not None:
            check_count("participants", count, 1, MOST_PARTICIPANTS)

    def draw(self, block: Block) -> NDArray[np.int32]:
        """Draw a block's participants. Return the bidder by row and seat, or −1 for an empty seat."""
        counts, population = np.full(block.rounds, float(self.most)), self._population
        generator = block.generator("seats")
        if 3 * self.most > population:
            everyone = np.broadcast_to(np.arange(population, dtype=np.int32), (block.rounds, population))
            bidders = generator.permuted(everyone, axis=1)[:, : self.most].copy()
        else:
            bidders = generator.integers(population, size=(block.rounds, self.most), dtype=np.int32)
        if hasattr(self._count, "support"):
            block.fill(counts, self._count, "participants")
            bidders[np.arange(self.most) >= counts[:, None]] = -1
        self._counts, self._bidders = counts.clip(max=self.most).astype(np.int64), bidders
        rows, some = np.arange(block.rounds), bidders
        # Drawing again for those who came up twice leaves every set of bidders as likely as any other.
        while len(rows):
            some.view(np.uint32).sort(axis=1)  # Without a sign, empty seats come last.
            flat = some.ravel()
            twice = np.flatnonzero(flat[1:] == flat[:-1]) + 1
            twice = twice[(flat[twice] >= 0) & (twice % self.most > 0)]
            flat[twice] = generator.integers(population, size=len(twice), dtype=np.int32)
            if some is not bidders:
                bidders[rows] = some
            rows = rows[np.unique(twice // self.most)]
            some = bidders[rows]
        return bidders

    def following(self, item: Item) -> NDArray[np.int32]:
        """Return the next round's participants, as far as they are drawn."""
        return self._bidders[min(item.row + 1, len(self._bidders) - 1)]

    def seat(self, item: Item) -> None:
        """Put a round's participants in its item."""
        item.seats = int(self._counts[item.row])
        for seat in range(item.seats):
            item.bidders[seat] = self._bidders[item.row, seat]
