"""What the market, the mechanism and the bidders of a split share: each passes a round to its arm's agent."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import NEVER, AgentError, Update
from gavelsim.simulator.engine.probe import declared
from gavelsim.simulator.model.agents import Agent

from .design import Design

_TOTALS = {
    *("budget", "granted", "requests", "wins", "impressions", "clicks", "conversions", "reported", "value"),
    *("expected_conversions", "predicted_value"),
}
_LEVELS = {"multiplier", "target_roas", "target_cpa", "correction"}


@functools.cache
def _shown_class(reads: tuple[tuple[str, tuple[str, ...]], ...]) -> type:
    """Return a class with a property for each column, given what it reads from each member.

    Compiled code cannot look attributes up by name, so the properties are written out.
    """
    source = ""
    for column, by_member in reads:
        cases = (f" if self.member == {at}: return {read}\n" for at, read in enumerate(by_member[:-1]))
        source += f"@property\ndef {column}(self):\n{''.join(cases)} return {by_member[-1]}\n"
    members: dict[str, Any] = {"__module__": __name__}
    exec(source, {"__name__": __name__}, members)
    return type("Shown", (), members)


@dataclass(eq=False)
class ByArm(Agent):
    """An agent made of several. Arms that have an agent in common share one member.

    Attributes:
        owners: For each arm, the number of its member.
        shown: What the `member` that acted last logs.
    """

    design: Design
    members: list[Any]
    owners: tuple[int, ...]

    def __post_init__(self) -> None:
        self.tagged = tuple({name: None for each in self.members for name in declared(each, "tagged")})

    def start_members(self, arguments: Sequence[tuple[Any, ...]], population: int = 0) -> list[Any]:
        """Start each member as a run of its own would, and return what each `start` does.

        They then draw from one stream. On copies of it, the arms' rounds would repeat each other.
        """
        started = []
        for member, given in zip(self.members, arguments, strict=True):
            self.random.position = 0
            object.__setattr__(member, "random", self.random)
            started.append(member.start(*given))
        self._owners = np.array(self.owners)
        self._show(population)
        return started

    def first_arms(self) -> list[int]:
        """Return the first arm of each member."""
        return [self.owners.index(at) for at in range(len(self.members))]

    def label(self, member: int) -> str:
        """Return the names of a member's arms."""
        return "_".join(arm for arm, at in zip(self.design.arms, self.owners, strict=True) if at == member)

    def _show(self, population: int) -> None:
        reads: dict[str, list[str]] = {}
        for attribute, read, lacking in (
            ("logged", "1.0 * self.member{}.{}", "self.nan"),
            ("logged_by_bidder", "self.member{}.{}", "self.nans"),
        ):
            own: dict[str, list[str]] = {}
            for at, member in enumerate(self.members):
                for path in declared(member, attribute):
                    if not all(name.isidentifier() for name in path.split(".")):
                        raise AgentError(f"{type(member).__name__} logs {path!r}, which is no attribute")
                    column = own.setdefault(path.rpartition(".")[2], [lacking] * len(self.members))
                    column[at] = read.format(at, path)
            if own:
                setattr(self, attribute, tuple(f"shown.{column}" for column in own))
            reads |= own
        self.shown = _shown_class(tuple((column, tuple(each)) for column, each in reads.items()))()
        vars(self.shown).update({f"member{at}": each for at, each in enumerate(self.members) if reads})
        vars(self.shown).update(member=0, nan=math.nan, nans=np.full(population, math.nan))

    @property
    def next_update(self) -> int:  # type: ignore[override]
        soonest = NEVER
        for member in self.members:
            due = member._next_update()
            soonest = due if due < soonest else soonest
        return soonest

    @property
    def delay(self) -> float:  # type: ignore[override]
        return min(self.members, key=lambda member: member.next_update).delay

    def learn(self) -> Update:
        """Have the members that are due learn. One with another delay waits a round, for its own update."""
        due = self.next_update, self.delay
        updates = {
            at: each.learn() for at, each in enumerate(self.members) if (each.next_update, each.delay) == due
        }
        detail = {}
        for at, update in updates.items():
            if not isinstance(update, Update):
                raise AgentError(f"{type(self.members[at]).__name__}.learn must return an Update")
            prefix = f"{self.label(at)}_" * (len(self.members) > 1)
            detail |= {f"{prefix}{name}": each for name, each in update.detail.items()}
        return Update({at: update.policy for at, update in updates.items()}, detail)

    def install(self, policy: dict[int, Any]) -> None:
        for at, each in policy.items():
            self.members[at].install(each)

    def joint_statement(self) -> dict[str, Any]:
        """Add up the members' totals. Give any other figure by arm, and the known levels' means too."""
        statements: list[Mapping[str, Any]] = [member.statement() for member in self.members]
        if len(statements) == 1:
            return dict(statements[0])
        shares, joint = np.bincount(self.owners, self.design.shares).tolist(), {}
        for name in {name: None for each in statements for name in each}:
            stated = {at: each[name] for at, each in enumerate(statements) if name in each}
            if name in _TOTALS:
                joint[name] = sum(stated.values())
                continue
            if name in _LEVELS:
                weight = sum(shares[at] for at in stated)
                joint[name] = sum(shares[at] / weight * each for at, each in stated.items())
            joint |= {f"{self.label(at)}_{name}": each for at, each in stated.items()}
        return joint
