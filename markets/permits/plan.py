"""What a regulator announces, in a round's tags, for firms to plan by."""

import math
from dataclasses import dataclass

from gavelsim.simulator import AgentError, Facts, Item

ANNOUNCED = (
    "given", "resale", "issue_every", "cap_now", "cap_decline", "free_share", "release_price", "release_size",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class PermitFacts(Facts):
    """The facts of a permit market. A firm that neither sells nor looks ahead has only `plain_steps`."""

    plain_steps: int
    kind: str = "permits"
    sequential: bool = True


def _known(tag: float, otherwise: float) -> float:
    return otherwise if math.isnan(tag) else tag


class Plan:
    """The announcement as firms read it. A mechanism that sets no tags only auctions, under a flat cap."""

    def __init__(self) -> None:
        self.round, self.every, self.resale = 0, 1, False
        self.given = self.cap = self.decline = self.free = self.floor = self.trigger = self.release = 0.0

    def read(self, item: Item) -> None:
        """Take in this round's announcement."""
        tags = item.tags
        self.given, every = _known(tags.given, 0.0), _known(tags.issue_every, 1.0)
        if not 0.0 <= self.given < math.inf:
            raise AgentError("the mechanism's tag given must be a finite number of permits, at least 0")
        if every < 1.0 or every % 1.0 != 0.0:
            raise AgentError("the mechanism's tag issue_every must be a whole number of rounds, at least 1")
        self.round, self.every, self.floor = item.own_round, int(every), item.reserve
        self.resale = tags.resale > 0.0
        self.cap, self.decline = _known(tags.cap_now, 0.0), _known(tags.cap_decline, 0.0)
        self.free, self.release = _known(tags.free_share, 0.0), _known(tags.release_size, 0.0)
        self.trigger = _known(tags.release_price, math.inf)

    def is_last(self) -> bool:
        """Return whether this is the last round before an issue of permits."""
        return (self.round + 1) % self.every == 0

    def has_no_market(self) -> bool:
        """Return whether firms can neither buy nor sell."""
        return self.free == 1.0 and not self.resale and self.release == 0.0
