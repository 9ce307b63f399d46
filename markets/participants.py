"""Who takes part in each round, out of a population, and values drawn for them alone."""

from typing import Any

import numpy as np

from gavelsim.simulator import Block, Floats, InputError, Ints, Item, check_count, check_distribution

MOST_PARTICIPANTS = 10_000

# Keeps a probability from being 0 or 1, whose quantile may be infinite.
_TAIL = 2.0**-53


def quantile(distribution: Any, probabilities: Floats) -> Floats:
    """Return the values at which a SciPy distribution, of either generation, reaches some probabilities."""
    function = distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf
    return function(np.clip(probabilities, _TAIL, 1 - _TAIL))


def quantiles(distributions: list[Any], kinds: Ints, probabilities: Floats) -> Floats:
    """Return a quantile for each probability, of the distribution whose number is beside it."""
    if len(distributions) == 1:
        return quantile(distributions[0], probabilities)
    values, order = np.empty(len(kinds)), np.argsort(kinds, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(kinds) else ():
        values[places] = quantile(distributions[kinds[places[0]]], probabilities[places])
    return values


class Participants:
    """Seats a sample of the bidders in each round, in the order of their numbers.

    Attributes:
        most: The most in a round. A larger draw means that everyone takes part.
    """

    transient = ("_counts", "_bidders")

    def __init__(self, count: Any, population: int) -> None:
        self._count, self._population = count, population
        if hasattr(count, "support"):
            self.most = int(np.clip(quantile(count, np.array(1 - 1e-15)), 1, population))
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
            some = quantile(count, np.linspace(0.01, 0.99, 9))
            if check_distribution("participants", count)[0] < 0 or (some % 1).any():
                raise InputError("participants must draw whole numbers from 0 up, as stats.poisson(20) does")
        elif count is not None:
            check_count("participants", count, 1, MOST_PARTICIPANTS)

    def draw(self, block: Block) -> tuple[Ints, Ints, Ints]:
        """Draw a block's participants. Return the seat, the row and the bidder of each."""
        counts = np.full(block.rounds, float(self.most))
        if hasattr(self._count, "support"):
            block.fill(counts, self._count, "participants")
        self._counts = counts.clip(max=self.most).astype(np.int64)
        empty, population = np.arange(self.most) >= self._counts[:, None], self._population
        generator = block.generator("seats")
        if 3 * self.most > population:
            everyone = np.broadcast_to(np.arange(population, dtype=np.int32), (block.rounds, population))
            bidders = generator.permuted(everyone, axis=1)[:, : self.most].copy()
        else:
            bidders = generator.integers(population, size=empty.shape, dtype=np.int32)
        bidders[empty] = population
        rows = np.arange(block.rounds)
        # Drawing again for those who came up twice leaves every set of bidders as likely as any other.
        while len(rows):
            some = np.sort(bidders[rows], axis=1)
            twice = (some[:, 1:] == some[:, :-1]) & (some[:, 1:] < population)
            some[:, 1:][twice] = generator.integers(population, size=twice.sum(), dtype=np.int32)
            bidders[rows], rows = some, rows[twice.any(axis=1)]
        self._bidders = bidders
        rows, seats = np.nonzero(~empty)
        return seats, rows, bidders[~empty].astype(np.int64)

    def seat(self, item: Item) -> None:
        """Put a round's participants in its item."""
        item.seats = int(self._counts[item.row])
        for seat in range(item.seats):
            item.bidders[seat] = self._bidders[item.row, seat]
