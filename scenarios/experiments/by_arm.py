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
        cases = (f" if self._latest[0] == {at}: return {read}\n" for at, read in enumerate(by_member[:-1]))
        source += f"@property\ndef {column}(self):\n{''.join(cases)} return {by_member[-1]}\n"
    members: dict[str, Any] = {"__module__": __name__}
    exec(source, {"__name__": __name__}, members)
    return type("Shown", (), members)


@dataclass(eq=False)
class ByArm(Agent):
    """An agent made of several. Arms that have an agent in common share one member.

    Args:
        owners: For each arm, the number of its member.
    """

    design: Design
    members: list[Any]
    owners: tuple[int, ...]

    def start_members(self, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Start each member as a run of its own would, and return what each `start` does.

        They then draw from one stream. On copies of it, the arms' rounds would repeat each other.
        """
        started = []
        for member, given in zip(self.members, arguments, strict=True):
            self.random.position = 0
            object.__setattr__(member, "random", self.random)
            started.append(member.start(*given))
        self._owners, self._latest = np.array(self.owners), np.zeros(1, np.int64)
        self.tagged = tuple(
            {name: None for each in (self, *self.members) for name in declared(each, "tagged")}
        )
        self._logged = self._show("logged", math.nan)
        return started

    def show_by_bidder(self, population: int) -> None:
        """Pass on what the started members log by bidder."""
        self._logged_by_bidder = self._show("logged_by_bidder", np.full(population, math.nan))

    def first_arms(self) -> list[int]:
        """Return the first arm of each member."""
        return [self.owners.index(at) for at in range(len(self.members))]

    def label(self, member: int) -> str:
        """Return the names of a member's arms."""
        return "_".join(arm for arm, at in zip(self.design.arms, self.owners, strict=True) if at == member)

    def _show(self, attribute: str, lacking: Any) -> Any:
        """Return what shows the attributes that members list, such as `logged`, and list them in turn."""
        reads: dict[str, list[str]] = {}
        for at, member in enumerate(self.members):
            ends = [path.rpartition(".")[2] for path in declared(member, attribute)]
            for path, end in zip(declared(member, attribute), ends, strict=True):
                if not all(name.isidentifier() for name in path.split(".")):
                    raise AgentError(f"{type(member).__name__} logs {path!r}, which is no attribute")
                column = end if ends.count(end) == 1 else path.replace(".", "_")
                own = reads.setdefault(column, ["self._lacking"] * len(self.members))
                own[at] = f"{'1.0 * ' * (attribute == 'logged')}self._member{at}.{path}"
        shown = _shown_class(tuple((column, tuple(each)) for column, each in reads.items()))()
        if reads:
            setattr(self, attribute, tuple(f"_{attribute}.{column}" for column in reads))
            vars(shown).update({f"_member{at}": each for at, each in enumerate(self.members)})
            vars(shown).update(_latest=self._latest, _lacking=lacking)
        return shown

    def member_for(self, arm: int) -> int:
        """Return the number of an arm's member. What that member logs is then what the log shows."""
        self._latest[0] = member = self._owners[arm]
        return member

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


class LearnsByArm(ByArm):
    """One whose members may learn, each from its own rounds."""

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
        detail: dict[str, Any] = {}
        for at, update in updates.items():
            if not isinstance(update, Update):
                raise AgentError(f"{type(self.members[at]).__name__}.learn must return an Update")
            prefix = f"{self.label(at)}_" * (len(self.members) > 1)
            detail |= {f"{prefix}{name}": each for name, each in update.detail.items()}
        return Update({at: update.policy for at, update in updates.items()}, detail)

    def install(self, policy: dict[int, Any]) -> None:
        for at, each in policy.items():
            self.members[at].install(each)
