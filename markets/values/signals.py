"""Common and affiliated values: a bidder sees only a signal of what the item is worth."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import (
    Block,
    Facts,
    Floats,
    InputError,
    Item,
    Market,
    Outcome,
    Values,
    check_distribution,
    check_number,
)

from .correlated import as_distribution


class SignalledValues(Market):
    """One item a round. A bidder's `value` is its signal, and the column `true_worth` has the truth."""

    logged_by_bidder = ("true_worth",)
    transient = ("_signals", "_worths")

    def start(self, bidders: int) -> Facts:
        self.true_worth = np.zeros(bidders)
        return Facts(bidders=bidders)

    def draw(self, block: Block) -> None:
        self._signals, self._worths = self.signals_and_worths(block)

    def signals_and_worths(self, block: Block) -> tuple[Floats, Floats]:
        """Return a block's signals and true worths, by bidder and row."""
        raise NotImplementedError

    def reveal(self, item: Item, values: Values) -> None:
        for seat in range(item.seats):
            values.value[seat] = self._signals[seat, item.row]
            values.worth[seat] = self._worths[seat, item.row]

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        for seat in range(item.seats):
            self.true_worth[seat] = values.worth[seat]
            values.worth[seat] *= outcome.allocation[seat]

    def _shared(self, block: Block, distribution: Any) -> Floats:
        block.fill(drawn := np.empty(block.rounds), distribution, "shared value")
        return drawn

    def _by_bidder(self, block: Block, name: str, given: Any) -> Floats:
        drawn = np.empty((len(self.true_worth), block.rounds))
        listed = given if isinstance(given, tuple) else [given] * len(drawn)
        if len(listed) != len(drawn):
            raise InputError(
                f"{name} has {len(listed)} distributions for {len(drawn)} bidders: "
                "give one for each bidder, or one for all"
            )
        for bidder, distribution in enumerate(listed):
            block.fill(drawn[bidder], distribution, "values", bidder)
        return drawn


def _checked(name: str, given: Any, may_list: bool) -> Any:
    given = as_distribution(given)
    if may_list and isinstance(given, tuple):
        for at, each in enumerate(given):
            check_distribution(f"{name}[{at}]", each)
    else:
        check_distribution(name, given)
    return given


@dataclass
class CommonValues(SignalledValues):
    """The item is worth the same to all, and each bidder sees that worth with an error of its own.

    Args:
        worth: The distribution of the true worth.
        noise: That of a bidder's error, or a list with one for each bidder.
        relative: Whether a signal is the worth times the noise. By default it is their sum.
    """

    worth: Any
    noise: Any
    relative: bool = False

    def __post_init__(self) -> None:
        self.worth, self.noise = _checked("worth", self.worth, False), _checked("noise", self.noise, True)

    def signals_and_worths(self, block: Block) -> tuple[Floats, Floats]:
        worth, noise = self._shared(block, self.worth), self._by_bidder(block, "noise", self.noise)
        return worth * noise if self.relative else worth + noise, np.tile(worth, (len(noise), 1))


@dataclass
class AffiliatedValues(SignalledValues):
    """Each bidder sees the sum of a draw of its own and a draw that all share (Milgrom and Weber 1982).

    Args:
        own: The distribution of a bidder's own part, or a list with one for each bidder.
        shared: That of the shared part. With 0, the signals are independent.
        common: The weight of the mean of all signals in a bidder's worth; the rest is on its own signal.
            At 1 the item is worth the same to all, and at 0 values are private.
    """

    own: Any
    shared: Any
    common: float = 1.0

    def __post_init__(self) -> None:
        self.own, self.shared = _checked("own", self.own, True), _checked("shared", self.shared, False)
        self.common = check_number("common", self.common, 0, 1)

    def signals_and_worths(self, block: Block) -> tuple[Floats, Floats]:
        signals = self._by_bidder(block, "own", self.own) + self._shared(block, self.shared)
        return signals, (1 - self.common) * signals + self.common * signals.mean(axis=0)
