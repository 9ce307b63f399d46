"""The mechanism and the bidders of a split, where they differ by arm."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gavelsim.simulator import (
    Bidder,
    Bids,
    Facts,
    Guarantees,
    InputError,
    Item,
    Mechanism,
    Outcome,
    PackageBook,
    Packages,
    Result,
    Schedule,
)

from .by_arm import ByArm, LearnsByArm


@dataclass(eq=False)
class SplitMechanism(LearnsByArm, Mechanism):
    """Each round is sold by its arm's mechanism, which sees no other rounds."""

    def __post_init__(self) -> None:
        members, first = self.members, self.members[0]
        for at, each in enumerate(members):
            if each.bid_format is not first.bid_format:
                raise InputError(
                    f"the mechanisms of {self.label(0)} and {self.label(at)} take different kinds of bid, "
                    f"{first.bid_format.__name__} and {each.bid_format.__name__}: one run takes one kind"
                )
        rational = {each.guarantees.rational for each in members}
        # Other mechanisms have these in their class.
        vars(self).update(
            sells=tuple({kind: None for each in members for kind in each.sells}),
            sequential=any(each.sequential for each in members),
            bid_format=first.bid_format,
            most_exchanges=max(getattr(each, "most_exchanges", 0) for each in members),
            guarantees=Guarantees(
                all(each.guarantees.truthful for each in members),
                rational.pop() if len(rational) == 1 else None,
            ),
        )

    def start(self, facts: Any) -> None:
        for arm, at, own in zip(self.design.arms, self.owners, facts.by_arm, strict=True):
            if own.kind not in self.members[at].sells:
                name = type(self.members[at]).__name__
                raise InputError(f"{name} does not fit the market of {arm}, which has {own.trade.goods}")
        self.start_members([(facts.by_arm[arm],) for arm in self.first_arms()])
        self.show_by_bidder(facts.bidders)

    def check_bidders(self, bidders: Sequence[Bidder]) -> None:
        splits = [each for each in bidders if isinstance(each, SplitBidder)]
        by_arm = {id(inner) for each in splits for inner in (each, *each.nested_bidders())}
        common = [each for each in bidders if id(each) not in by_arm]
        for arm, at in enumerate(self.owners):
            own = [each.members[each.owners[arm]] for each in splits]
            nested = [inner for each in own for inner in each.nested_bidders()]
            self.members[at].check_bidders([*common, *own, *nested])

    def open(self, item: Item) -> None:
        self.members[self._owners[int(item.tags.arm)]].open(item)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        return self.members[self.member_for(int(item.tags.arm))].clear(item, bids, outcome)

    def clear_steps(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        self.members[self.member_for(int(item.tags.arm))].clear_steps(item, bids, outcome)

    def most_bids(self, facts: Facts) -> int:
        return min(each.most_bids(facts) for each in self.members)

    def clear_packages(self, item: Item, bids: PackageBook, outcome: Outcome) -> None:
        return self.members[self.member_for(int(item.tags.arm))].clear_packages(item, bids, outcome)


@dataclass(eq=False)
class SplitBidder(ByArm, Bidder):
    """Each round is bid for by its arm's bidder, which hears no other results."""

    def nested_bidders(self) -> list[Bidder]:
        return [inner for each in self.members for inner in (each, *each.nested_bidders())]

    def start(self, facts: Any, index: int) -> None:
        # A copy of its own, so that a bidder who runs as Python takes no other agent with it.
        self.assignment = copy.deepcopy(facts.assignment)
        self.start_members([(self._told(facts.by_arm[arm], arm), index) for arm in self.first_arms()])

    def _told(self, facts: Facts, arm: int) -> Facts:
        """Return the facts of an arm, with a forecast of only the traffic that its bidder will see."""
        if not hasattr(facts, "forecast"):
            return facts
        pairs = zip(self.design.shares, self.owners, strict=True)
        share = sum(share for share, at in pairs if at == self.owners[arm])
        return replace(facts, forecast=tuple(share * each for each in facts.forecast))  # type: ignore[call-arg]

    def _member(self, item: Item) -> int:
        return self.member_for(self.assignment.arm(item))

    def bid(self, item: Item, value: float) -> float:
        return self.members[self._member(item)].bid(item, value)

    def bid_steps(self, item: Item, values: Schedule, bids: Schedule) -> None:
        self.members[self._member(item)].bid_steps(item, values, bids)

    def bid_packages(self, item: Item, values: Packages, bids: Packages) -> None:
        self.members[self._member(item)].bid_packages(item, values, bids)

    def demand(self, item: Item, values: Schedule) -> float:
        return self.members[self._member(item)].demand(item, values)

    def observe(self, item: Item, result: Result) -> None:
        self.members[self._member(item)].observe(item, result)

    def statement(self) -> dict[str, float]:
        return self.joint_statement()


class LearningSplitBidder(LearnsByArm, SplitBidder):
    """One with a member that has a `learn`. The run asks such a bidder in every round when it next learns."""
