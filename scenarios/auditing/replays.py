"""Run a scenario again and again on the same random numbers, with one bidder's strategy changed."""

import contextlib
import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gavelsim.simulator import AgentError, Facts, Floats, PackageFacts, Random, Scenario, TwoSidedMechanism
from gavelsim.simulator.model.randomness import stream_key

from .liar import Liar, NotingLiar
from .strategies import in_place_of

if TYPE_CHECKING:
    import pandas as pd

    from gavelsim.simulator import Run

# What the engine says of a mechanism, and what a market says of a trader, whom no lie here makes oversell.
_SELLERS_FOUL, _OVERSOLD = "the seller's ", re.compile("sold more (permits )?than it ")


class Infeasible(Exception):
    """The mechanism allocated or charged what it cannot."""


@dataclass(frozen=True)
class Attempt:
    """A bidder, by number, and its lie."""

    bidder: int
    liar: Liar

    def __hash__(self) -> int:
        return hash((self.bidder, *vars(self.liar).values()))


@dataclass
class Replay:
    """One run. `bids` has two more columns, each net of the payment.

    `utility` is what lies are judged by. `surplus` is the bidder's gain from this trade at the values it
    knew, free of luck that no mechanism controls, such as a click, and of costs that it bears anyway.
    """

    seed: int
    run: "Run"
    bids: "pd.DataFrame"

    def utilities(self, bidder: int) -> Floats:
        """Return one bidder's utility in each round."""
        own = self.bids["bidder"].to_numpy() == bidder
        rounds, utilities = (self.bids[name].to_numpy()[own] for name in ("round", "utility"))
        return np.bincount(rounds, utilities, self.run.summary.rounds).astype(float)

    def takings(self) -> Floats:
        """Return the seller's revenue in each round, or less a buyer's spending."""
        paid = np.bincount(self.bids["round"], self.bids["payment"], self.run.summary.rounds)
        return np.asarray(self.run.trade.sign * paid, float)


@dataclass
class Replays:
    """The runs of one audit.

    Attributes:
        kept: The numbers of the bidders who keep the scenario's strategy. The others are truthful.
        runs: How many runs there have been.
    """

    scenario: Scenario
    facts: Facts
    rounds: int
    seed: int
    engine: str
    kept: frozenset[int]
    runs: int = 0

    @property
    def can_lie_alone(self) -> bool:
        """Whether one bidder's strategy can change, and its gain be measured."""
        facts = self.facts
        return not facts.crowd or (len(self.scenario.roster()[0]) == facts.bidders and not facts.steps)

    @property
    def has_two_sides(self) -> bool:
        """Whether bidders may sell, as well as buy."""
        return isinstance(self.scenario.mechanism, TwoSidedMechanism)

    @property
    def has_packages(self) -> bool:
        """Whether bids are on bundles of goods."""
        return isinstance(self.facts, PackageFacts)

    @property
    def host(self) -> str:
        """What to call the one who runs the mechanism, and keeps its revenue."""
        return "auctioneer" if self.has_two_sides else "seller"

    def seeds(self, purpose: str, count: int) -> list[int]:
        """Return seeds that no other purpose, and no audit with another seed, has."""
        return [int.from_bytes(stream_key(self.seed, "audit", purpose, n, size=6)) for n in range(count)]

    def with_lie(self, attempt: Attempt | None) -> Scenario:
        """Return the scenario with one bidder lying, or none."""
        bidders, names = self.scenario.roster()
        for number in set(range(len(bidders))) - self.kept:
            liar = attempt.liar if attempt and attempt.bidder == number else Liar()
            bidders[number] = in_place_of(bidders[number], liar, self.facts, self.rounds)
        named = isinstance(self.scenario.bidders, Mapping)
        return dataclasses.replace(
            self.scenario, bidders=dict(zip(names, bidders, strict=True)) if named else bidders
        )

    def play(self, seed: int, attempt: Attempt | None = None) -> Replay:
        """Run once. Raise `Infeasible` if the mechanism breaks the market's rules."""
        self.runs += 1
        try:
            simulation = self.with_lie(attempt).start(self.rounds, seed, log="full", engine=self.engine)
            if self.engine == "eager" and (simulation.engine == "messages" or simulation.slow_agents):
                self.engine = "auto"
            run = simulation.finish()
        except AgentError as error:
            # A trader who keeps its own strategy may have offered what it lacks.
            if str(error).startswith(_SELLERS_FOUL) or (_OVERSOLD.search(str(error)) and not self.kept):
                raise Infeasible(f"{error}, on seed {seed}") from None
            raise
        bids = run.table("bids")
        if bids["bidder"].dtype.kind != "i":
            # A replay logs bidders by name.
            bids["bidder"] = bids["bidder"].map({name: at for at, name in enumerate(run.summary.names)})
        self._check_slots(bids, seed)
        allocation, payment = bids["allocation"].to_numpy(), bids["payment"].to_numpy()
        known = bids["value"].to_numpy(float) * allocation
        sign = run.trade.sign
        utility = surplus = sign * (known - payment)
        if "worth" in bids and (self.facts.steps or self.facts.trade.shared or self.has_packages):
            utility = bids["worth"].to_numpy(float) - sign * payment
            surplus = utility.copy()
        for number, bidder in enumerate(simulation.bidders):
            if isinstance(bidder, NotingLiar):
                own = slice(number, None, self.facts.bidders)
                surplus[own] = sign * (bidder.worth(allocation[own]) - payment[own])
                _check_stocks(run.summary.names[number], -allocation[own], bidder.stocks(), seed)
        return Replay(seed, run, bids.assign(utility=utility, surplus=surplus))

    def compiles(self) -> bool:
        """Return whether the runs will be compiled."""
        # An infeasible round is for the checks to report.
        with contextlib.suppress(Infeasible):
            self.play(self.seed)
        self.runs = 0
        return self.engine in ("eager", "compiled")

    def first_install(self) -> int | None:
        """Return the round from which a truthful run first sells on what it has learned, if it does."""
        with contextlib.suppress(Infeasible):
            updates = self.play(self.seed).run.table("updates")
            return min(updates["round"][updates["kind"] == "install"].tolist(), default=None)
        return None

    def late_rounds(self, seed: int) -> slice:
        """Return the rounds that stand for the long run.

        They start at random, so that a market that cycles is caught in each of its phases alike.
        """
        quarter = self.rounds // 4
        first = quarter + Random.named(seed, "late rounds").integer(quarter + 1)
        return slice(first, first + self.rounds - 2 * quarter)

    def _check_slots(self, bids: "pd.DataFrame", seed: int) -> None:
        """The engine checks the total supply. The best k winners can also have only the best k slots."""
        if self.facts.kind != "slots" or not hasattr(self.facts, "clicks"):
            return
        won = bids[bids["allocation"] > 0]
        places = won.groupby("round").cumcount().to_numpy()
        given = np.zeros((self.rounds, places.max(initial=0) + 1))
        given[won["round"], places] = won["allocation"] / (won["quality"] if self.facts.qualities else 1)
        given = -np.sort(-given)
        slots = np.r_[self.facts.clicks, np.zeros(given.shape[1])][: given.shape[1]].cumsum()
        unit = "clicks for each unit of quality" if self.facts.qualities else "clicks"
        for round, k in np.argwhere(given.cumsum(axis=1) > slots * (1 + 1e-9))[:1]:
            raise Infeasible(
                f"in round {round}, the best {k + 1} of the bidders got {given[round, : k + 1].sum():g} "
                f"{unit}, and as many slots bring {slots[k]:g}, on seed {seed}"
            )


def _check_stocks(name: str, sold: Floats, stocks: Floats, seed: int) -> None:
    """The engine checks that all that is sold is bought. Nor can a trader sell what it does not have."""
    for round in np.flatnonzero(sold > stocks + 1e-9 * np.abs(sold).max())[:1]:
        raise Infeasible(
            f"in round {round}, {name} had to sell {sold[round]:g} of its {stocks[round]:g}, on seed {seed}"
        )
