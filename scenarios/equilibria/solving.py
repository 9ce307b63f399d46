"""`equilibrium`: read the game, search it, and put the result in the user's terms."""

import dataclasses
from collections.abc import Callable, Mapping
from os import PathLike

import numpy as np
import pandas as pd

from gavelsim.agents import RiskAverse, Tabulated, Truthful
from gavelsim.simulator import (
    NO_BID,
    Bidder,
    Floats,
    InputError,
    Mechanism,
    Scenario,
    check_count,
    check_number,
)
from gavelsim.simulator.engine.global_draws import GlobalDraws
from gavelsim.simulator.engine.shortcut import check_engine
from gavelsim.simulator.log.summary import amount
from gavelsim.simulator.model.agents import overrides

from .. import catalog
from .gains import Estimate, measure_revenue
from .game import Game
from .kinds import attitude_of
from .reading import Boxes, read_game
from .result import Equilibrium, NoEquilibrium
from .search import SETTLED, End, Search
from .strategies import Strategy
from .truth import try_lies

TOLERANCE = 0.01


def equilibrium(
    scenario: Scenario | str | PathLike[str],
    mechanism: Mechanism | None = None,
    *,
    tolerance: float = TOLERANCE,
    seed: int = 0,
    engine: str = "auto",
    progress: Callable[[int, int], object] | None = None,
) -> Equilibrium:
    """Find a Bayes–Nash equilibrium of a sealed-bid mechanism, by calling it as a black box.

    The scenario's bidders give only their number, their names and any `utility`, as `RiskAverse` has. Bidders
    who are alike share a strategy, and strategies rise with the signal.

    Args:
        scenario: A `Scenario`, a gallery name or a Python file.
        mechanism: A mechanism to solve in place of the scenario's.
        tolerance: The most that the upper limit of ε may be, as a share of each bidder's utility. The search
            aims for half of it.
        seed: The source of every random number.
        engine: As in `Scenario.run`, but "auto" compiles whatever can be.
        progress: Called with the stages done and the stages in all.

    Raises:
        InputError: If the market or the mechanism has memory across rounds, or is otherwise out of reach.
        NoEquilibrium: If no start comes within the tolerance.
    """
    if isinstance(scenario, str | PathLike):
        scenario = catalog.load_scenario(str(scenario))
    if not isinstance(scenario, Scenario):
        raise InputError(
            f"scenario is a {type(scenario).__name__}: give a Scenario, a gallery name or a .py file"
        )
    if mechanism is not None:
        scenario = dataclasses.replace(scenario, mechanism=mechanism)
    tolerance, seed = check_number("tolerance", tolerance, 1e-4, 0.5), check_count("seed", seed)
    check_engine(engine)
    draws = GlobalDraws(scenario, seed)
    with draws.lent():
        boxes = Boxes(scenario, seed, engine, draws.may_be_used)
        game, probe = read_game(boxes)
        search = Search(game, tolerance, progress or (lambda done, total: None))
        truthful = _truthful_end(boxes, search)
        ends = [truthful] if truthful else search.run()
        held = [end for end in ends if search.holds(end)]
        found = [_describe(scenario, boxes, game, end, bool(truthful)) for end in held]
        probe.check()
        boxes.check_afterwards()
    if not found:
        raise NoEquilibrium(_failure(game, ends, tolerance, boxes.lots.warning))
    notes = _notes(boxes, found, len(ends) - len(found), held[0].moved)
    return dataclasses.replace(found[0], others=found[1:], notes=notes)


def _truthful_end(boxes: Boxes, search: Search) -> End | None:
    """Return the truth if it is an equilibrium. A search might end at one of the dominated ones beside it."""
    lies = try_lies(boxes.trials, boxes.dealer.deal(round(2_048 * search.game.effort)))
    if lies == "pay" or (lies == "unclear" and not boxes.seller.mechanism.guarantees.truthful):
        return None
    end = search.judge([Strategy(kind.signals, kind.signals.values) for kind in search.game.kinds])
    is_private = np.array_equal(*boxes.dealer.deal(64))
    return end if is_private and search.holds(end) and end.gains.relative.low == 0 else None


def _failure(game: Game, ends: list[End], tolerance: float, warning: str) -> str:
    best = min(end.gains.relative for end in ends)
    abstention = (
        f"A bidder might want to stay away, but {game.trials.name} fails on NO_BID or sells to it: mend that "
        "first. "
    )
    cause = (
        f"{warning} The search may drift among them."
        if warning
        else "There may be none in which bids rise with values and like bidders bid alike, or bids may grow "
        "without limit for want of a reserve."
    )
    return (
        f"no equilibrium of {game.trials.name} was found: at best, a bidder could still add "
        f"{best.estimate:.2%} to its utility ({best.low:.2%} to {best.high:.2%}), and the tolerance is "
        f"{tolerance:.2%}. {abstention * (not game.may_abstain)}{cause} Raise the tolerance, or let the "
        "bidders learn, as Hedge, EXP3 and QLearner do"
    )


def _table(strategy: Strategy, sign: float) -> tuple[Floats, Floats, Floats]:
    """Return values, bids and ranks as the market has them, with two rows at the point of entry."""
    signals, entry = strategy.signals, strategy.entry
    rows = np.array([signals.values, strategy.bids, signals.ranks])
    if entry:
        at = np.searchsorted(signals.ranks, entry)
        row = [[np.interp(entry, signals.ranks, each)] * 2 for each in rows]
        rows = np.c_[rows[:, :at], row, rows[:, at:]]
        rows[1, : at + 1 if entry < 1 else None] = np.nan
    values, bids, ranks = rows
    return (values, bids, ranks) if sign > 0 else (-values[::-1], -bids[::-1], 1 - ranks[::-1])


def _describe(scenario: Scenario, boxes: Boxes, game: Game, end: End, is_truthful: bool) -> Equilibrium:
    names, gains, tables, rows = boxes.names, end.gains, [], {}
    players: list[Bidder] = list(boxes.bidders)
    for at, (kind, strategy) in enumerate(zip(game.kinds, end.strategies, strict=True)):
        values, bids, ranks = _table(strategy, boxes.lots.signs[kind.seats[0]])
        label = names[kind.seats[0]] + f" and {len(kind.seats) - 1} alike" * (len(kind.seats) > 1)
        tables.append(pd.DataFrame({"kind": label, "rank": ranks, "value": values, "bid": bids}))
        attitude = attitude_of(players[kind.seats[0]])
        player: Bidder = Tabulated(values, np.where(np.isnan(bids), NO_BID, bids), ranks, attitude)
        if is_truthful:
            player = attitude if isinstance(attitude, RiskAverse) else Truthful()
        for seat in kind.seats:
            players[seat], rows[seat] = player, [names[seat], label, gains.utilities[at], *gains.epsilons[at]]
    columns = ["bidder", "kind", "utility", "epsilon", "epsilon_low", "epsilon_high"]
    named = dict(zip(names, players, strict=True)) if isinstance(scenario.bidders, Mapping) else players
    return Equilibrium(
        dataclasses.replace(scenario, bidders=named),
        *Estimate(*np.max(gains.epsilons, axis=0).tolist()),
        gains.relative.estimate,
        *measure_revenue(game, end.strategies),
        pd.DataFrame([rows[seat] for seat in sorted(rows)], columns=columns),
        pd.concat(tables, ignore_index=True),
        is_truthful,
        gains.rounds,
        boxes.facts.trade,
    )


def _notes(boxes: Boxes, found: list[Equilibrium], failures: int, moved: float) -> list[str]:
    notes = list(boxes.lots.notes)
    if boxes.lots.warning and not found[0].is_truthful:
        notes.append(boxes.lots.warning)
    if len(found) > 1:
        revenues = ", ".join(amount(each.revenue) for each in found)
        notes.append(
            "There are several equilibria: starts from different points ended apart, with "
            f"{found[0].trade.revenue} of {revenues}. The first is the one used, and `others` has the rest."
        )
    if moved > 1.5 * SETTLED:
        notes.append(
            f"The bids still moved by {moved:.1%} in the search's last stage. Bidders are nearly "
            "indifferent, so the figures of an exact equilibrium may differ by that much, or more."
        )
    if failures:
        notes.append(f"{failures} of the search's starts did not settle, so there may be other equilibria.")
    remembering = (
        each
        for each in boxes.bidders
        for how in ("observe", "learn", "process")
        if overrides(each, Bidder, how)
    )
    if learners := sorted({type(each).__name__ for each in remembering}):
        notes.append(f"The strategies replace {', '.join(learners)}, and keep no budget or memory of theirs.")
    for who, reason in (("mechanism", boxes.trials.reason), ("market", boxes.dealer.reason)):
        if reason:
            notes.append(f"The {who} ran as Python, so the search used fewer rounds: {reason}")
    return notes
