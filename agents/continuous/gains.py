"""What traders can gain, given their marginal values."""

from typing import NamedTuple

from gavelsim.simulator import Schedule


class Step(NamedTuple):
    """A `quantity` above 0 that is worth buying up to a `limit`, or selling down to it."""

    limit: float
    quantity: float


def sides_of(values: Schedule) -> dict[int, list[Step]]:
    """Return the steps to buy under 1, and those to sell under −1. The most gainful come first."""
    sides: dict[int, list[Step]] = {1: [], -1: []}
    for step in range(values.steps):
        if quantity := float(values.quantities[step]):
            sides[1 if quantity > 0 else -1].append(Step(float(values.prices[step]), abs(quantity)))
    sides[1].sort(reverse=True)
    sides[-1].sort()
    return sides


def worth(steps: list[Step], quantity: float) -> float:
    """Return the value, or the cost, of so much of the first steps."""
    total = 0.0
    for limit, size in steps:
        total += limit * min(size, quantity)
        if (quantity := quantity - size) <= 0:
            break
    return total


def best_gains(demand: list[Step], supply: list[Step]) -> float:
    """Return the area between two curves, left of their crossing. Their steps may come in any order."""
    offers, gains = sorted(supply, reverse=True), 0.0
    for value, wanted in sorted(demand, reverse=True):
        while wanted > 0 and offers and offers[-1].limit < value:
            cost, offered = offers.pop()
            traded = min(wanted, offered)
            gains += (value - cost) * traded
            wanted -= traded
            if offered > traded:
                offers.append(Step(cost, offered - traded))
    return gains
