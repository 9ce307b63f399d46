"""`audit`: run every check, and judge each by what the mechanism declares."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from gavelsim.agents.bank import AccountMechanism
from gavelsim.simulator import (
    Guarantees,
    InputError,
    Mechanism,
    PackageFacts,
    Scenario,
    check_count,
    check_number,
)

from .. import catalog
from . import accounts
from .cost import affordable_lies, warn_if_slow
from .costless import costless_lie
from .liar import Liar
from .menu import steady_lies, steering_lies, timed_lies, trading_lies
from .packages import package_lies
from .replays import Attempt, Infeasible, Replay
from .results import COSTLESS, Audit, Check
from .scope import Scope, make_scope
from .search import Search

if TYPE_CHECKING:
    import pandas as pd

WITHIN, ACROSS = "lies within rounds", "lies across rounds"
LOSSES = {"round": "loss in a round", "path": "loss on a path", "long run": "loss on average"}
INFEASIBLE, BOOKS, BALANCE = "infeasible outcome", "unbalanced books", "uncovered balance"

# Only the two searches and the test of the average can be misled by chance.
_TESTS = 3
_STAGES = 4


def audit(
    scenario: Scenario | str | PathLike[str],
    mechanism: Mechanism | None = None,
    *,
    rounds: int | None = None,
    seed: int = 0,
    guarantees: Guarantees | None = None,
    bidders: Iterable[int | str] | None = None,
    keep: Iterable[int | str] = (),
    error_rate: float = 0.01,
    replicates: int = 40,
    lies: int | None = None,
    engine: str = "auto",
    progress: Callable[[int, int], object] | None = None,
) -> Audit:
    """Search for profitable lies, and check individual rationality, feasibility and the books.

    Every bidder is made truthful, and then one at a time tries lies on the same random numbers. The best is
    tested on fresh seeds. Only a broken guarantee is a fault, and no audit is a proof.

    Args:
        scenario: A `Scenario`, a gallery name or a Python file.
        mechanism: A mechanism to audit in place of the scenario's.
        rounds: The length of each run. By default 1,000; ten times that in a Markov market, a fifth of it
            on the message engine, and 50 for a clock auction. For a mechanism that learns, it is at least
            three times the wait for the first update. With packages, a run has about 100,000 bids at most.
        seed: The source of every run's seed.
        guarantees: What to hold the mechanism to, in place of what it declares.
        bidders: Who tries to lie, by number or name. By default, up to four spread through the list.
        keep: Bidders who keep the scenario's strategy, and are not audited.
        error_rate: The chance allowed of accusing a mechanism that keeps its guarantees.
        replicates: How many fresh seeds test a lie, and give the paths that are checked for losses.
        lies: The most lies that each bidder starts each search from; by default, all. Where a market lists no
            allocations, each run needs a costly plan, and the default is the likeliest six. With over 1,000
            packages a round, it is twelve.
        engine: As in `Scenario.run`, but "auto" compiles whatever can be.
        progress: Called with the stages done and the stages in all.
    """
    if isinstance(scenario, str | PathLike):
        scenario = catalog.load_scenario(str(scenario))
    if not isinstance(scenario, Scenario):
        raise InputError(
            f"scenario is a {type(scenario).__name__}: give a Scenario, a gallery name or a .py file"
        )
    if scenario.sellers or scenario.until:
        raise InputError(
            "an audit tests one mechanism on sealed bids, over runs of one length: give it a scenario with a "
            "market, a mechanism and bidders, and no sellers or until"
        )
    if mechanism is not None:
        scenario = dataclasses.replace(scenario, mechanism=mechanism)
    error_rate = check_number("error_rate", error_rate, 1e-9, 0.5)
    replicates = check_count("replicates", replicates, 10, 10_000)
    lies = None if lies is None else check_count("lies", lies, 1)
    scope = make_scope(
        scenario, rounds, check_count("seed", seed), guarantees, bidders, keep, engine, replicates
    )
    may_lie = scope.replays.can_lie_alone and scope.replays.facts.knows_values
    if lies is None and may_lie and (lies := affordable_lies(scope.replays.facts)):
        scope.notes.append(f"Each search began from the likeliest {lies} lies a bidder: raise lies for more.")
    if rounds is None and scope.replays.has_packages:
        warn_if_slow(scope.replays, len(scope.liars) * may_lie, lies, replicates)
    auditor = _Auditor(scope, error_rate / _TESTS, lies, progress or (lambda done, total: None))
    checks = {check.name: check for check in auditor.run(replicates)}
    replays, name = scope.replays, type(scenario.mechanism).__name__
    return Audit(
        name, scope.guarantees, checks, error_rate, replays.rounds, replays.runs, replays.seed, scope.notes
    )


def _column(runs: list[Replay], bidder: int, name: str) -> np.ndarray:
    return np.concatenate([each.bids[name][each.bids["bidder"] == bidder] for each in runs])


def _joined(runs: list[Replay], table: str) -> "pd.DataFrame":
    import pandas as pd

    return pd.concat([each.run.table(table) for each in runs])


class _Auditor:
    def __init__(
        self, scope: Scope, risk: float, lies: int | None, progress: Callable[[int, int], object]
    ) -> None:
        self.scope, self.replays, self.facts = scope, scope.replays, scope.replays.facts
        self.risk, self.lies, self.progress = risk, lies, progress
        self.infeasible: list[str] = []

    def run(self, replicates: int) -> list[Check]:
        self.progress(0, _STAGES)
        try:
            fresh = [self.replays.play(seed) for seed in self.replays.seeds("confirm", replicates)]
            self.progress(1, _STAGES)
            checks = [self._if_long_enough(each) for each in (*self._lies(fresh), *self._losses(fresh))]
        except Infeasible as error:
            self.scope.notes.append("Truthful bidders cannot finish a run, so nothing else was checked.")
            return [Check(INFEASIBLE, True, True, str(error))]
        fouls = "allocated more than there is, or a negative amount"
        if self.replays.has_two_sides:
            fouls = "bought more than was sold, or less, or sold what a trader did not have"
        elif self.replays.has_packages:
            fouls = "sold a good twice, or gave a bidder goods that it had not bid on"
        feasible = f"no run {fouls}, and every payment was finite"
        checks.append(Check(INFEASIBLE, True, bool(self.infeasible), next(iter(self.infeasible), feasible)))
        checks.append(Check(BOOKS, True, *accounts.unbalanced_books(self.replays, fresh)))
        if "balance" in fresh[0].run.manifest["logged"] and self.scope.promises("path") and not self._apart():
            # Only a bank account says what its balance means.
            promised = isinstance(self.scope.mechanism, AccountMechanism)
            checks.append(Check(BALANCE, promised, *accounts.uncovered_balance(fresh)))
        self.progress(_STAGES, _STAGES)
        return checks

    def _if_long_enough(self, check: Check) -> Check:
        """Let what was found stand, but clear no mechanism before it has learned."""
        if self.scope.too_short and check.found is False:
            return dataclasses.replace(
                check, found=None, detail="the runs end before learning has had its effect"
            )
        return check

    def _apart(self) -> bool:
        """Return whether the logged balance may be more than the truthful buyers' own."""
        return bool(self.replays.kept or self.facts.crowd or not self.facts.knows_values)

    def _lies(self, fresh: list[Replay]) -> list[Check]:
        scope, promised = self.scope, self.scope.guarantees.truthful and not self.scope.still_learning
        if not (self.replays.can_lie_alone and self.facts.knows_values):
            why = (
                "the bidders change from round to round" if self.facts.knows_values else "values are unknown"
            )
            return [
                Check(name, promised and name != COSTLESS, None, f"{why} in this market")
                for name in (WITHIN, ACROSS, COSTLESS)
            ]
        search, checks = Search(self.replays, scope.names, scope.bids_tables), []
        all_tried = []
        for name, menus in self._menus(search.honest).items():
            tried = [Attempt(bidder, liar) for bidder, menu in menus.items() for liar in menu[: self.lies]]
            best = search.best(tried)
            all_tried += tried
            if measured := best and search.confirm(best, tried, fresh, self.risk):
                lie = measured[0]
                undecided = lie.gain > 0 and lie.ci_low == -math.inf
                checks.append(Check(name, promised, None if undecided else lie.confirmed, str(lie), lie))
            else:
                checks.append(Check(name, promised, None, "the mechanism would not run with these lies"))
            self.progress(1 + len(checks), _STAGES)
        checks.append(costless_lie(search, all_tried, fresh, self.risk, self.replays.host))
        self.infeasible += search.infeasible
        if search.refused:
            scope.notes.append(
                f"{len(search.refused):,} lies stopped their run, as {[*search.refused.values()][0]}."
            )
        return checks

    def _menus(self, honest: list[Replay]) -> dict[str, dict[int, list[Liar]]]:
        steady, across, rounds = {}, {}, honest[0].run.table("rounds")
        posts_prices = (
            bool((rounds.filter(["price", "reserve"]) > 0).any(axis=None)) and not self.scope.bids_tables
        )
        orders = _joined(honest, "steps") if self.replays.has_two_sides else None
        for bidder in self.scope.liars:
            if not len(values := _column(honest, bidder, "value")):
                self.scope.notes.append(f"{self.scope.names[bidder]} took no part, and so tried no lie.")
                continue
            steady[bidder] = steady_lies(values, self.facts, posts_prices)
            across[bidder] = [] if self.scope.bids_tables else timed_lies(self.replays.rounds)
            if self.replays.has_two_sides:
                steady[bidder], across[bidder] = trading_lies(orders, bidder, self.facts, across[bidder])
            if isinstance(self.facts, PackageFacts):
                steady[bidder] = package_lies(honest, bidder, self.facts, steady[bidder])
            if self.facts.trade.shared:
                across[bidder] += self._steering(honest, bidder)
        return {WITHIN: steady, ACROSS: across}

    def _steering(self, honest: list[Replay], bidder: int) -> list[Liar]:
        held = _column(honest, bidder, "share") if self.facts.by_shares else None
        if self.facts.by_shares and "own_state" in honest[0].bids:
            states = _column(honest, bidder, "own_state")
        else:
            states = np.concatenate([each.run.table("rounds")["state"] for each in honest])
        return steering_lies(states, held, self.facts, np.random.default_rng(self.replays.seed))

    def _losses(self, fresh: list[Replay]) -> list[Check]:
        scope = self.scope
        if not self.facts.knows_values:
            why = "values are unknown in this market"
            return [Check(name, scope.promises(span), None, why) for span, name in LOSSES.items()]
        losses = accounts.Losses(scope.names, self.replays.kept)
        for each in fresh:
            losses.add(each.bids, f"on seed {each.seed}")
        try:
            for bids, where in accounts.unlucky_paths(self.replays, fresh, scope.liars):
                losses.add(bids, where)
        except Infeasible as error:
            self.infeasible.append(str(error))
        late = self.facts.trade.shared or scope.guarantees.rational == "long run"
        verdicts = {span: losses.verdict(span) for span in ("round", "path")}
        verdicts["long run"] = accounts.average_loss(self.replays, fresh, scope.names, late, self.risk)
        return [Check(LOSSES[span], scope.promises(span), *verdict) for span, verdict in verdicts.items()]
