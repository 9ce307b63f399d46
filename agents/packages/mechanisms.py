"""Sealed auctions of packages. They choose the same winners, and differ in what they charge."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, cast

import numpy as np

from gavelsim.simulator import (
    Facts,
    Floats,
    Guarantees,
    InputError,
    Item,
    Outcome,
    PackageBook,
    PackageFacts,
    PackageMechanism,
    check_number,
)

from .core import Core
from .reserves import Reserves, check_reserve
from .winners import Winners


@dataclass
class PackageAuction(PackageMechanism):
    """Accept at most one bid from each bidder, and sell no good twice. A subclass says what winners pay."""

    reserve: Any = 0.0
    time_limit: float = 600.0
    solver: Literal["auto", "highs"] = "auto"

    adjustable: ClassVar[tuple[str, ...]] = ("reserve", "time_limit")

    def __post_init__(self) -> None:
        self.reserve = check_reserve(self.reserve)
        self.time_limit = check_number("time_limit", self.time_limit)
        if self.time_limit <= 0:
            raise InputError(f"time_limit is {self.time_limit:g}: it must be a number of seconds above 0")
        if self.solver not in ("auto", "highs"):
            raise InputError(f'solver is {self.solver!r}: it must be "auto" or "highs"')

    def start(self, facts: Facts) -> None:
        facts = cast(PackageFacts, facts)
        self._winners = Winners(facts, self.most_bids(facts), self.solver == "highs")
        self._reserves, self._premiums = Reserves(facts.goods), np.zeros(facts.seats)
        self._reserves.set(self.reserve)

    def adjust(self) -> None:
        super().adjust()
        self._reserves.set(self.reserve)

    def open(self, item: Item) -> None:
        item.reserve = max(item.reserve, self._reserves.common)

    def clear_packages(self, item: Item, bids: PackageBook, outcome: Outcome) -> None:
        winners = self._winners
        self._reserves.deduct(bids, item.reserve, winners.nets)
        winners.choose(bids, item.seats, self.random, self.time_limit)
        self._set_premiums(bids)
        for seat in range(item.seats):
            row = outcome.won[seat] = winners.won[seat]
            if row >= 0:
                pays_less = self._premiums[seat] < winners.nets[row]
                charge = self._reserves.of(bids, row, item.reserve) + self._premiums[seat]
                outcome.payment[seat] = min(charge, bids.prices[row]) if pays_less else bids.prices[row]

    def _set_premiums(self, bids: PackageBook) -> None:
        """Write what each seat pays above its goods' reserves."""
        raise NotImplementedError


@dataclass
class PackagePayAsBid(PackageAuction):
    """The bids that offer most together win, and each winner pays its bid.

    It takes the settings of `PackageVCG`.
    """

    guarantees = Guarantees(rational="round")

    def _set_premiums(self, bids: PackageBook) -> None:
        winners = self._winners
        for seat in range(winners.seats):
            self._premiums[seat] = winners.nets[winners.won[seat]]


@dataclass
class PackageVCG(PackageAuction):
    """The bids that offer most together win, and each winner pays what its presence costs the others.

    The winning bids offer the most above their goods' reserves. Ties break at random. A bid of just the
    reserve wins if its goods would otherwise go unsold, and a lower one never does.

    Args:
        reserve: The least that each good sells for: a number, a list by good, or a dict by name. It acts as
            the seller's own bid for that good.
        time_limit: The seconds that HiGHS may spend on one auction. Past them the run stops with an error.
        solver: "auto" takes the cheapest exact method for each round's bids, and "highs" always takes HiGHS.
    """

    guarantees = Guarantees(truthful=True, rational="round")

    def _set_premiums(self, bids: PackageBook) -> None:
        _set_vcg(self._winners, bids, self._premiums)


@dataclass
class CoreSelecting(PackageAuction):
    """The bids that offer most together win, and pay so much that no group of bidders offered more.

    Of such payments, it takes those of least revenue, and of those the nearest to VCG's (Day and Cramton,
    2012). A bidder may gain by a lie. It takes the settings of `PackageVCG`.
    """

    guarantees = Guarantees(rational="round")

    def start(self, facts: Facts) -> None:
        super().start(facts)
        self._core = Core(cast(PackageFacts, facts))

    def _set_premiums(self, bids: PackageBook) -> None:
        _set_vcg(self._winners, bids, self._premiums)
        self._core.raise_payments(self._winners, bids, self._premiums)


def _set_vcg(winners: Winners, bids: PackageBook, premiums: Floats) -> None:
    for seat in range(winners.seats):
        net = winners.nets[winners.won[seat]]
        premiums[seat] = min(max(winners.cost_to_others(bids, seat, seat), 0.0), net) if net > 0.0 else 0.0
