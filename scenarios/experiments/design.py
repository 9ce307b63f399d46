"""Which arm each round belongs to, and whether it counts."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import InputError, Item, Random, check_count, check_number

DESIGNS = ("traffic", "budget", "time")
MOST_ARMS = 20

_SLOTS_A_DAY = 24
_LONGEST_TURN = 20
_ROUNDING = 1e-9


@dataclass
class Design:
    """The settings of `split`, checked. `shares` ends as a number for each of `arms`."""

    arms: tuple[str, ...]
    by: str = "traffic"
    shares: Any = None
    slot: float | None = None
    slot_rounds: int | None = None
    burn_in: float = 0.0
    warmup: int = 0

    def __post_init__(self) -> None:
        if self.by not in DESIGNS:
            raise InputError(f'by is {self.by!r}: it must be "traffic", "budget" or "time"')
        self.shares = _checked_shares(self.shares, self.arms)
        self.warmup = check_count("warmup", self.warmup)
        self.burn_in = check_number("burn_in", self.burn_in, low=0)
        if self.by != "time" and (self.slot is not None or self.slot_rounds is not None or self.burn_in):
            raise InputError(f'slot, slot_rounds and burn_in go with by="time", and not by="{self.by}"')
        if self.slot is not None and self.slot_rounds is not None:
            raise InputError("give slot, a time on the clock, or slot_rounds, but not both")
        if self.slot is not None and check_number("slot", self.slot, low=0) == 0:
            raise InputError("slot is 0: it must last some time")
        if self.slot_rounds is not None:
            self.slot_rounds = check_count("slot_rounds", self.slot_rounds, low=1)

    def slot_length(self, day: float) -> float:
        """Return how long a slot of a time split lasts, in rounds or on the clock."""
        length = float(self.slot_rounds or self.slot or day / _SLOTS_A_DAY)
        if not length:
            raise InputError(
                "the market has no days, so a time split needs slot, a time on the clock, or slot_rounds"
            )
        if self.burn_in >= length:
            raise InputError(f"burn_in is {self.burn_in:g}, which leaves nothing of a slot of {length:g}")
        return length


def _checked_shares(shares: Any, arms: tuple[str, ...]) -> tuple[float, ...]:
    if shares is None:
        return (1 / len(arms),) * len(arms)
    listed = ", ".join(arms)
    if isinstance(shares, Mapping):
        if shares.keys() != set(arms):
            raise InputError(f"shares names {', '.join(map(str, shares))}, but the arms are {listed}")
        shares = [shares[arm] for arm in arms]
    given = list(shares) if isinstance(shares, Iterable) and not isinstance(shares, str) else []
    if len(given) != len(arms):
        raise InputError(f"shares is {shares!r}: it needs a number for each of the arms {listed}")
    numbers = [check_number(f"shares[{arm!r}]", each, 0, 1) for arm, each in zip(arms, given, strict=True)]
    if abs(math.fsum(numbers) - 1) > _ROUNDING:
        raise InputError(f"shares sum to {math.fsum(numbers):.10g}: the arms' shares must sum to 1")
    if 0 in numbers:
        raise InputError(f"shares[{arms[numbers.index(0)]!r}] is 0: give that arm a share, or leave it out")
    return tuple(numbers)


def _turn(shares: tuple[float, ...]) -> int:
    """Return the fewest slots that the arms can divide in their shares, or nearly."""
    for slots in range(1, _LONGEST_TURN):
        if all(abs(slots * share - round(slots * share)) < _ROUNDING for share in shares):
            return slots
    return _LONGEST_TURN


class Assignment:
    """The arm of a round follows from the seed, its number and its time, so any agent can work it out.

    Slots are laid out in Latin squares, each turned at random: the arms get their shares of every few slots
    in a row, and of each time of day over as many days. Every slot still has each arm's share as its chance.
    """

    def __init__(self, design: Design, key: int, day: float) -> None:
        self._random, self._limits = Random.named(key, "arms"), np.cumsum(design.shares)[:-1]
        self._warmup, self._burn_in, self._turn = design.warmup, design.burn_in, _turn(design.shares)
        self._slotted, self._by_clock = design.by == "time", design.slot_rounds is None
        self._length = design.slot_length(day) if self._slotted else 1.0
        daily = day / self._length if self._slotted and self._by_clock else 1.0
        self._a_day = round(daily) if daily > 1 and abs(daily - round(daily)) < _ROUNDING else 1

    def arm(self, item: Item) -> int:
        """Return the number of a round's arm."""
        if self._slotted:
            slot, turn = int(math.floor(self._position(item) / self._length)), self._turn
            day, place = slot // self._a_day, slot % self._a_day
            draw = self._random.at(place // turn, day // turn) + ((place + day) % turn) / turn
            draw = draw - 1.0 if draw >= 1.0 else draw
        else:
            draw = self._random.at(0, item.round)
        arm = 0
        for limit in self._limits:
            arm += 1 if draw >= limit else 0
        return arm

    def counts(self, item: Item) -> bool:
        """Return whether a round is past the warm-up, and past its slot's burn-in."""
        if self._burn_in > 0.0 and self._position(item) % self._length < self._burn_in:
            return False
        return item.round >= self._warmup

    def _position(self, item: Item) -> float:
        return item.time if self._by_clock else float(item.round)
