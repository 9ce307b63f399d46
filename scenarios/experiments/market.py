"""The market of a split: it gives each round an arm, and keeps each arm's totals."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gavelsim.simulator import Block, Facts, Floats, InputError, Item, Market, Outcome, Values
from gavelsim.simulator.code.reflection import attributes_reached

from .by_arm import LearnsByArm
from .design import Assignment

if TYPE_CHECKING:
    import pyarrow

TAGS = ("arm", "counted")

_ALIKE = (
    "bidders",
    "anonymous",
    "features",
    "steps",
    "qualities",
    "knows_values",
    "day",
    "goods",
    "packages",
)


def _with(facts: Facts, **changes: Any) -> Facts:
    """Return a changed copy. Unlike `replace`, this can add to the facts, and keep their class."""
    changed = copy.copy(facts)
    vars(changed).update(changes)
    return changed


@dataclass(eq=False)
class SplitMarket(LearnsByArm, Market):
    """Each round is that of its arm's market. All draw from one seed, so values are those of plain runs.

    Its facts are the first arm's, with each arm's own as `by_arm`.

    Args:
        tells_bidders: Whether some bidders differ by arm, and so need the `assignment` among their facts.
        keeps_statements: Whether there are statements before the last, as often as the first arm has them.
    """

    tells_bidders: bool = False
    keeps_statements: bool = True

    tagged = TAGS

    def start(self, bidders: int) -> Facts:
        self._facts = self.start_members([(bidders,)] * len(self.members))
        first, arms = self._facts[0], len(self.owners)
        self._check_facts()
        self.show_by_bidder(first.bidders)
        self.assignment = Assignment(self.design, self.random.key, first.day)
        self._rounds, self._rewards = np.zeros((2, arms))
        self._totals = np.zeros((arms, first.bidders, 3))
        by_row = any("row" in attributes_reached(type(each), "settle") for each in self.members)
        return _with(
            first,
            kind="slots" if any(each.kind == "slots" for each in self._facts) else first.kind,
            crowd=max(each.crowd for each in self._facts),
            sequential=by_row or first.sequential,
            rounds=min((each.rounds for each in self._facts if each.rounds is not None), default=None),
            statements=first.statements * self.keeps_statements,
            by_arm=[self._facts[at] for at in self.owners],
        )

    def _check_facts(self) -> None:
        def told(facts: Facts) -> dict[str, Any]:
            return {
                "kind": (type(facts), facts.kind in ("item", "slots") or facts.kind),
                "way of seating bidders": facts.crowd > 0,
                **{name: getattr(facts, name, None) for name in _ALIKE},
            }

        for at, (market, facts) in enumerate(zip(self.members, self._facts, strict=True)):
            name = type(market).__name__
            if not isinstance(facts, Facts):
                raise InputError(f"{name}.start must return Facts, as in `return Facts(bidders=bidders)`")
            if facts.trade.shared:
                raise InputError(f"{name} cannot be split, as its sellers plan for all rounds: use compare")
            if facts.sequential and len(self.members) > 1:
                raise InputError(
                    f"{name} has a state that every round moves, so each arm cannot have its own: give "
                    "all arms the same market, and split by traffic or time"
                )
            for fact in (fact for fact, each in told(facts).items() if each != told(self._facts[0])[fact]):
                raise InputError(
                    f"the markets of {self.label(0)} and {self.label(at)} differ in their {fact}: the arms "
                    "of one run must trade in the same way"
                )

    def facts_for(self, facts: Facts, bidder: int) -> Facts:
        of_run = {"sellers": facts.sellers, "horizon": facts.horizon, "prompt": facts.prompt}
        own = [
            market.facts_for(_with(each, **of_run), bidder)
            for market, each in zip(
                self.members[: None if self.tells_bidders else 1], self._facts, strict=False
            )
        ]
        if not self.tells_bidders:
            return own[0]
        return _with(own[0], by_arm=[own[at] for at in self.owners], assignment=self.assignment)

    def draw(self, block: Block) -> None:
        for market in self.members:
            market.draw(block)

    def times(self, block: Block) -> Floats | None:
        first, *others = (market.times(block) for market in self.members)
        for at, times in enumerate(others, 1):
            if not np.array_equal(first, times):
                raise InputError(
                    f"the markets of {self.label(0)} and {self.label(at)} open their rounds at different "
                    "times: the arms divide one stream of traffic, so give them the same"
                )
        return first

    def invite(self, item: Item) -> None:
        self.members[self._owners[self.assignment.arm(item)]].invite(item)

    def announce(self, item: Item) -> None:
        item.tags.arm = arm = self.assignment.arm(item)
        item.tags.counted = 1.0 if self.assignment.counts(item) else 0.0
        self.members[self._owners[arm]].announce(item)

    def reveal(self, item: Item, values: Values) -> None:
        return self.members[self._owners[int(item.tags.arm)]].reveal(item, values)

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        arm = int(item.tags.arm)
        self.members[self.member_for(arm)].settle(item, values, outcome)
        if item.tags.counted > 0.0:
            self._rounds[arm] += 1.0
            self._rewards[arm] += values.seller_reward
            for seat in range(item.seats):
                payment, worth, allocation = (
                    outcome.payment[seat],
                    values.worth[seat],
                    outcome.allocation[seat],
                )
                if payment != 0.0 or worth != 0.0 or allocation != 0.0:
                    bidder = item.bidders[seat]
                    self._totals[arm, bidder, 0] += payment
                    self._totals[arm, bidder, 1] += worth
                    self._totals[arm, bidder, 2] += max(allocation, 0.0)  # A sale is some buyer's purchase.

    def statement(self) -> dict[str, Floats]:
        figures, facts = self.joint_statement(), self._facts[0]
        for at, arm in enumerate(self.design.arms):
            payment, worth, allocation = self._totals[at].T.copy()
            figures |= {
                f"{arm}_rounds": np.full(facts.bidders, self._rounds[at]),
                f"{arm}_payment": payment,
                f"{arm}_worth": worth if facts.knows_values else np.full(facts.bidders, np.nan),
                f"{arm}_allocation": allocation,
                f"{arm}_seller_reward": np.full(facts.bidders, self._rewards[at]),
            }
        return figures

    def names(self) -> list[str] | None:
        return self.members[0].names()

    def annotate(self, name: str, table: "pyarrow.Table") -> "pyarrow.Table":
        import pyarrow as pa

        table = self.members[0].annotate(name, table)
        if name == "rounds":
            arms = pa.array(self.design.arms).take(table["arm"].cast(pa.int64()))
            for tag, column in zip(TAGS, (arms, table["counted"].cast(pa.bool_())), strict=True):
                table = table.set_column(table.column_names.index(tag), tag, column)
        return table
