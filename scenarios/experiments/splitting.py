"""`split`: make one scenario of several, each of which gets some of the rounds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gavelsim.markets import AdMarket
from gavelsim.simulator import Bidder, InputError, Market, Scenario
from gavelsim.simulator.code.digest import Digests
from gavelsim.simulator.code.origins import is_users
from gavelsim.simulator.engine.agents import is_memoryless
from gavelsim.simulator.engine.copying import Copier, share_anything
from gavelsim.simulator.engine.probe import declared
from gavelsim.simulator.model.agents import overrides

from .ads import SplitAdMarket
from .budgets import has_budget, with_share
from .design import MOST_ARMS, Design
from .market import TAGS, SplitMarket
from .traders import LearningSplitBidder, SplitBidder, SplitMechanism

_COMMON = ("arrivals", "network", "deadline", "discount", "until")


def split(
    arms: Mapping[str, Scenario],
    by: str = "traffic",
    shares: Sequence[float] | Mapping[str, float] | None = None,
    *,
    slot: float | None = None,
    slot_rounds: int | None = None,
    burn_in: float = 0.0,
    warmup: int = 0,
) -> Scenario:
    """Return a scenario in which each round goes to one of the arms. `arm_totals` reads its runs.

    Args:
        arms: Scenarios by name. They may differ in their market, mechanism and bidders.
        by: "traffic" draws an arm for each round, and "time" for each slot; an agent that is the same in
            several arms is then one agent, with one budget and one state. "budget" draws for each round,
            and gives each arm its own copy of every agent, with the arm's share of each budget.
        shares: Each arm's share, as a list or a dict by name. By default they are equal.
        slot: How long a slot lasts on the clock. By default it is an hour, if the market has days.
        slot_rounds: Or how many rounds it lasts.
        burn_in: How much of the start of each slot is left out of the totals, in the slot's own units.
        warmup: How many of the first rounds are left out of the totals. They have arms like any other.
    """
    check_arms(arms)
    return joined(arms, Design(tuple(arms), by, shares, slot, slot_rounds, burn_in, warmup))


def check_arms(arms: Any) -> None:
    """Refuse what are not the named scenarios of one experiment."""
    if not isinstance(arms, Mapping) or not 2 <= len(arms) <= MOST_ARMS:
        raise InputError(
            f'arms must be a dict of 2 to {MOST_ARMS} scenarios, as in {{"control": a, "new": b}}'
        )
    for name, arm in arms.items():
        if (
            not isinstance(name, str)
            or not name
            or [str(each).lower() for each in arms].count(name.lower()) > 1
        ):
            raise InputError(f"an arm is named {name!r}: a name is text, and differs by more than its case")
        if not isinstance(arm, Scenario):
            raise InputError(f"the arm {name} is a {type(arm).__name__}: it must be a Scenario")
        if why := _obstacle(arm):
            raise InputError(f"the arm {name} cannot be split: {why}")
    digests, (first, control), *others = Digests(), *arms.items()
    for name, arm in others:
        for setting in _COMMON:
            ours, theirs = getattr(control, setting), getattr(arm, setting)
            if digests.of(ours) != digests.of(theirs) and (ours == theirs) is not True:
                raise InputError(f"the arms {first} and {name} differ in {setting}, of which a run has one")
        if arm.roster()[1] != control.roster()[1]:
            raise InputError(f"the arms {first} and {name} must have as many bidders, under the same names")


def _obstacle(arm: Scenario) -> str | None:
    if arm.sellers:
        return "it has sellers, and an arm needs one market and one mechanism"
    if arm.processes:
        return "it has processes, which would not know which arm's agents to change"
    if isinstance(arm.market, SplitMarket):
        return "it is split already; give all the arms to one split"
    if overrides(arm.market, Market, "process"):
        return f"{type(arm.market).__name__} has a process of its own"
    if arm.mechanism.knows_model:
        return f"{type(arm.mechanism).__name__} plans for all rounds; use compare"
    for agent in (arm.market, arm.mechanism):
        columns = (*declared(agent, "tagged"), *declared(agent, "logged"))
        for name in (name for name in columns if name.rpartition(".")[2].lower() in TAGS):
            return f"{type(agent).__name__} logs {name}, which is a column of the split's; rename it"
    return None


def joined(arms: Mapping[str, Scenario], design: Design, keeps_statements: bool = True) -> Scenario:
    """Return the scenario of some checked arms. With one arm, it is that arm with its totals kept."""
    scenarios, agents = list(arms.values()), _Grouping(design)
    control, markets = scenarios[0], [each.market for each in scenarios]
    markets, owners = agents.of(markets)
    kind = SplitAdMarket if all(isinstance(each, AdMarket) for each in markets) else SplitMarket
    mechanism = agents.mechanism([each.mechanism for each in scenarios])
    rosters = zip(*(each.roster()[0] for each in scenarios), strict=True)
    bidders = [
        agents.bidder(name, list(each)) for name, each in zip(control.roster()[1], rosters, strict=True)
    ]
    tells_bidders = any(isinstance(each, SplitBidder) for each in bidders)
    if not (sharing := [name for name, arm in arms.items() if _agents_share(arm)]):
        markets = list(map(_own_copy, markets))
    elif len(markets) > 1 or tells_bidders or isinstance(mechanism, SplitMechanism):
        raise InputError(
            f"agents of the arm {sharing[0]} share an object, such as a joint budget, which their copies "
            "in a split could not: give each its own"
        )
    return replace(
        control,
        market=kind(design, markets, owners, tells_bidders, keeps_statements),
        mechanism=mechanism,
        bidders=dict(zip(control.bidders, bidders, strict=True))
        if isinstance(control.bidders, Mapping)
        else bidders,
    )


def _own_copy(agent: Any) -> Any:
    """Return a copy that shares nothing with another arm's, not even an array in its class's body."""
    return Copier().bidder(agent)


def _agents_share(arm: Scenario) -> bool:
    agents = {id(each): each for each in (arm.market, arm.mechanism, *arm.roster()[0])}
    return share_anything([each for each in agents.values() if is_users(type(each).__module__)])


class _Grouping:
    """Decides which arms share an agent, and wraps those that do not."""

    def __init__(self, design: Design) -> None:
        self._design, self._digests = design, Digests()
        self._by_budget = design.by == "budget"

    def of(self, agents: list[Any]) -> tuple[list[Any], tuple[int, ...]]:
        """Return the distinct agents, and which of them each arm has."""
        if self._by_budget:
            return agents, tuple(range(len(agents)))
        return self._distinct(agents)

    def _distinct(self, agents: list[Any]) -> tuple[list[Any], tuple[int, ...]]:
        is_one = all(each is agents[0] for each in agents)
        keys = ["" if is_one else self._digests.of(each) for each in agents]
        distinct = list(dict.fromkeys(keys))
        return [agents[keys.index(key)] for key in distinct], tuple(map(distinct.index, keys))

    def mechanism(self, mechanisms: list[Any]) -> Any:
        members, owners = self.of(mechanisms)
        if len(members) == 1:
            return members[0]
        return SplitMechanism(self._design, list(map(_own_copy, members)), owners)

    def bidder(self, name: str, bidders: list[Bidder]) -> Bidder:
        members, owners = (self._distinct if all(map(is_memoryless, bidders)) else self.of)(bidders)
        if len(members) == 1:
            return members[0]
        for each in members:
            if overrides(each, Bidder, "process"):
                raise InputError(
                    f"{name} ({type(each).__name__}) has a process of its own, so each arm cannot have a "
                    "copy: keep it the same in all arms, and split by traffic or time"
                )
            if has_budget(each) and not self._by_budget:
                raise InputError(
                    f"{name} differs between the arms and has a budget, which two strategies cannot "
                    'share: split with by="budget"'
                )
        if self._by_budget and not all(map(is_memoryless, members)):
            members = list(map(with_share, members, self._design.shares))
        learns = any(overrides(each, Bidder, "learn") for each in members)
        return (LearningSplitBidder if learns else SplitBidder)(
            self._design, list(map(_own_copy, members)), owners
        )
