"""Put seats in the places of a scenario's bidders, with those bidders' budgets and targets."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gavelsim.agents import Autobidder, Budgeted, Truthful
from gavelsim.agents.adaptive.common import check_bidder
from gavelsim.agents.adaptive.purse import Period, Spender
from gavelsim.simulator import Bidder, Facts, InputError, Scenario, check_count, check_number

from .seats import Handover, Seat

REWARDS = ("utility", "value", "score")


@dataclass(frozen=True)
class Place:
    """A bidder's place, and the terms on which a learner takes it.

    Attributes:
        budgets: Each amount with its period, or None where it is never renewed.
        keeps_budgets: Whether they are the bidder's. If not, there is at most one, for the episode alone.
    """

    index: int
    budgets: tuple[tuple[float, Period | None], ...]
    keeps_budgets: bool
    target_roas: float
    target_cpa: float
    reward: str

    @property
    def has_target(self) -> bool:
        return self.target_roas > 0 or self.target_cpa < math.inf

    def fill(self, kind: type[Seat], first: Bidder, whole: Period | None) -> Bidder:
        """Return a seat within its budgets. If the `whole` run has a warm-up, the `first` bidder plays it."""
        seat: Bidder = kind(self.target_roas, self.target_cpa)
        shares_budgets = whole and self.keeps_budgets
        if shares_budgets:
            seat = Handover(first, seat)
        for budget, period in self.budgets:
            seat = Budgeted(seat, budget, (period or whole) if shares_budgets else period)
        return Handover(first, seat) if whole and not shares_budgets else seat


class Seating:
    """A scenario's bidders, and the places among them that learners take.

    Attributes:
        facts: What bidders are told of the market.
        places: By name.
    """

    def __init__(
        self, scenario: Scenario, seats: Any, budget: Any, target_roas: Any, reward: str | None
    ) -> None:
        if reward not in (None, *REWARDS):
            raise InputError(f"reward is {reward!r}: it must be one of {', '.join(REWARDS)}")
        self._scenario, (bidders, self._names) = scenario, scenario.roster()
        # Only a started market knows its bidders' names, and how many copy a lone strategy.
        trial = self._with([Truthful()] * len(bidders)).start(1, seed=0, engine="messages")
        self.facts: Facts = trial.facts
        self._names, self._bidders = trial.names, bidders * (self.facts.bidders // len(bidders))
        chosen = range(len(self._names)) if seats is None else seats
        chosen = chosen if isinstance(chosen, Iterable) and not isinstance(chosen, str) else [chosen]
        indices = dict.fromkeys(map(self._index, chosen))
        budgets, targets = (
            self._by_seat("budget", budget, indices),
            self._by_seat("target_roas", target_roas, indices),
        )
        self.places = {
            self._names[at]: self._place(at, budgets.get(at), targets.get(at), reward) for at in indices
        }

    def seated(self, kind: type[Seat], whole: Period | None) -> Scenario:
        """Return the scenario with a seat in each place. `whole` is the run's length, if it has a warm-up."""
        bidders = list(self._bidders)
        for name, place in self.places.items():
            if whole:
                _check_warms_up(name, bidders[place.index])
            bidders[place.index] = place.fill(kind, bidders[place.index], whole)
        return self._with(bidders)

    def _with(self, bidders: list[Bidder]) -> Scenario:
        is_named = isinstance(self._scenario.bidders, Mapping) and len(self._scenario.bidders) == len(bidders)
        named = dict(zip(self._scenario.bidders, bidders, strict=True)) if is_named else bidders
        return replace(self._scenario, bidders=named)  # type: ignore[arg-type]

    def _index(self, seat: Any) -> int:
        names = self._names
        if not isinstance(seat, str):
            return check_count("seat", seat, high=len(names) - 1)
        if seat not in names:
            advice = '. For the seller\'s seat, give seller={"reserve": (0, 1)}' * (seat == "seller")
            raise InputError(f"there is no bidder {seat!r}; the bidders are {', '.join(names[:20])}{advice}")
        return names.index(seat)

    def _by_seat(self, name: str, given: Any, indices: Mapping[int, None]) -> dict[int, float]:
        """Read a setting that is one number for every seat, or a dict of them."""
        numbers = {}
        for seat, each in (
            given.items() if isinstance(given, Mapping) else dict.fromkeys(indices, given).items()
        ):
            if (index := self._index(seat)) not in indices:
                raise InputError(f"{name} names {seat!r}, which is not one of the seats")
            if each is not None:
                is_unlimited = name == "budget" and isinstance(each, float) and each == math.inf
                numbers[index] = each if is_unlimited else check_number(name, each, low=0)
        return numbers

    def _place(
        self, index: int, budget: float | None, target_roas: float | None, reward: str | None
    ) -> Place:
        levels = [self._bidders[index], *self._bidders[index].nested_bidders()]
        budgets = [(each.budget, self._period(each)) for each in levels if isinstance(each, Spender)]
        budgets = [each for each in (budgets if budget is None else [(budget, None)]) if each[0] < math.inf]
        auto = next((each for each in levels if isinstance(each, Autobidder)), None)
        roas, cpa = (auto.target_roas, auto.target_cpa) if auto else (0.0, math.inf)
        if target_roas is not None:
            roas, cpa = target_roas, math.inf
        has_target = roas > 0 or cpa < math.inf
        wants_value = auto.objective == "value" and (budgets or has_target) if auto else has_target
        reward = reward or ("score" if wants_value else "utility")
        return Place(index, tuple(budgets), budget is None, roas, cpa, reward)

    def _period(self, spender: Spender) -> Period | None:
        period = getattr(spender, "period", None)
        is_daily = period is None and isinstance(spender, Autobidder) and self.facts.day
        return f"{self.facts.day!r} seconds" if is_daily else period


def _check_warms_up(name: str, bidder: Bidder) -> None:
    try:
        check_bidder(bidder)
    except InputError:
        raise InputError(
            f"{name} would bid for its seat during the warm-up, but {type(bidder).__name__} has a process, "
            "updates, tags or logged attributes: put a simpler bidder in its place"
        ) from None
