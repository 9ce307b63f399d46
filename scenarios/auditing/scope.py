"""What an audit covers: who may lie, for how long, and what the mechanism has promised."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gavelsim.agents import Tabulated
from gavelsim.simulator import NEVER, ClockMechanism, Guarantees, InputError, Mechanism, Scenario, check_count
from gavelsim.simulator.model.agents import overrides

from .cost import affordable_rounds, bids_a_round
from .replays import Infeasible, Replays
from .strategies import NOTE

MAX_BIDS = 50_000_000
"""The most bids in the truthful runs together, which an audit holds in memory."""

_SPANS = ("round", "path", "long run")
_DEFAULT_LIARS, _OFTEN = 4, 0.1
_ROUNDS, _CLOCK_ROUNDS = 1_000, 50
_LEARNING_SHARE = 3


@dataclass
class Scope:
    """The settings of an audit, checked.

    Attributes:
        mechanism: A started copy, which may have adjusted its guarantees to the market.
        names: Every bidder's name.
        liars: The numbers of those who try to lie.
        still_learning: Whether the guarantees are those of a limit, which the runs need not have reached.
        too_short: Whether the runs end before what the mechanism learns can bear on them.
    """

    replays: Replays
    mechanism: Mechanism
    guarantees: Guarantees
    names: list[str]
    liars: list[int]
    still_learning: bool
    too_short: bool
    notes: list[str]

    @property
    def bids_tables(self) -> bool:
        """Whether bidders bid once for every state, so that a lie is judged by its long-run average."""
        return self.mechanism.knows_model

    def promises(self, span: str) -> bool:
        """Return whether a truthful bidder is promised no loss over this span, or over a shorter one."""
        rational = self.guarantees.rational
        return (
            rational is not None and _SPANS.index(rational) <= _SPANS.index(span) and not self.still_learning
        )


def make_scope(
    scenario: Scenario,
    rounds: int | None,
    seed: int,
    guarantees: Guarantees | None,
    bidders: Iterable[int | str] | None,
    keep: Iterable[int | str],
    engine: str,
    replicates: int,
) -> Scope:
    """Check the arguments of `audit`, and fill in its defaults."""
    rounds = None if rounds is None else check_count("rounds", rounds, 1)
    simulation = scenario.start(1, seed, engine="messages")
    facts, mechanism, names = simulation.facts, simulation.mechanism, simulation.names
    kept = frozenset(_numbers("keep", keep, names[: len(simulation.bidders)]))
    free = [number for number in range(len(simulation.bidders)) if number not in kept]
    is_tabulated = any(isinstance(simulation.bidders[number], Tabulated) for number in free)
    declared = _checked(mechanism.guarantees if guarantees is None else guarantees)
    guarantees = replace(declared, truthful=False) if is_tabulated and guarantees is None else declared
    liars = _spread(free, _DEFAULT_LIARS) if bidders is None else _numbers("bidders", bidders, names)
    if not liars or kept & set(liars):
        raise InputError("an audit needs a bidder to try lies, and one that keeps its strategy cannot")
    replays = Replays(scenario, facts, 1, seed, "eager" if engine == "auto" else engine, kept)
    most = min(facts.rounds or NEVER, max(1, MAX_BIDS // (10 * bids_a_round(facts) * replicates)))
    usual = rounds or min(_default_rounds(replays), most)
    replays.rounds = rounds or affordable_rounds(facts, usual)
    if (bids := replays.rounds * bids_a_round(facts) * replicates) > MAX_BIDS:
        raise InputError(
            f"the audit would hold {bids:,} bids in memory, and the most is {MAX_BIDS:,}: "
            "lower rounds or replicates"
        )
    if facts.by_shares and bidders is None and len(liars) < len(free):
        liars = _holders(replays, free) or liars
    # Taking fresh tables is not learning.
    due = mechanism.next_update if overrides(mechanism, Mechanism, "learn") else NEVER
    too_short = _outlast_learning(replays, due, rounds or most)
    still_learning = guarantees.rational == "long run" and due != NEVER
    notes = [NOTE] * is_tabulated
    if replays.rounds < usual:
        notes.append(
            f"A round has up to {bids_a_round(facts):,} bids, so runs were cut from {usual:,} rounds to "
            f"{replays.rounds:,}. Small gains and rare losses may be missed: raise rounds to look harder."
        )
    if still_learning:
        notes.append(
            "The mechanism learns, so its long-run guarantees concern a limit that these runs need not "
            "reach: a lie or loss is reported, but is no fault. See whether it shrinks with more rounds."
        )
    if too_short:
        notes.append(too_short)
    if len(liars) < len(free) and facts.knows_values and replays.can_lie_alone:
        notes.append(f"Lies were tried by {', '.join(names[number] for number in liars)}, and no others.")
    return Scope(replays, mechanism, guarantees, names, liars, still_learning, bool(too_short), notes)


def _spread(bidders: list[int], most: int) -> list[int]:
    places = np.unique(np.linspace(0, len(bidders) - 1, most).round().astype(int))
    return [bidders[at] for at in places if bidders]


def _holders(replays: Replays, free: list[int]) -> list[int]:
    """Return bidders who often get a share, and one who does not. In a large market, most never do."""
    try:
        bids = replays.play(replays.seed).bids
    except Infeasible:
        return []
    often = (bids["share"] > 0).groupby(bids["bidder"]).mean() >= _OFTEN
    outsider = [number for number in free if not often[number]][:1]
    return sorted(
        _spread([number for number in free if often[number]], _DEFAULT_LIARS - len(outsider)) + outsider
    )


def _checked(guarantees: Guarantees) -> Guarantees:
    if not isinstance(guarantees, Guarantees) or guarantees.rational not in (*_SPANS, None):
        raise InputError(
            f"the guarantees are {guarantees!r}: give Guarantees(truthful, rational), "
            'where rational is "round", "path", "long run" or None'
        )
    return guarantees


def _numbers(setting: str, bidders: Iterable[int | str], names: list[str]) -> list[int]:
    numbers = set()
    for each in bidders if isinstance(bidders, Iterable) and not isinstance(bidders, str) else [bidders]:
        if isinstance(each, str) and each not in names:
            raise InputError(f'{setting} names "{each}", but the bidders are {", ".join(names[:20])}')
        numbers.add(
            names.index(each) if isinstance(each, str) else check_count(setting, each, 0, len(names) - 1)
        )
    return sorted(numbers)


def _default_rounds(replays: Replays) -> int:
    facts = replays.facts
    rounds = _ROUNDS * (10 if facts.trade.shared else 1)
    if isinstance(replays.scenario.mechanism, ClockMechanism):
        rounds = _CLOCK_ROUNDS
    elif not replays.compiles():
        rounds //= 5
    return rounds


def _outlast_learning(replays: Replays, due: int, most: int) -> str:
    """Lengthen the runs, up to `most` rounds, until a third of one sees the first update installed.

    A lie that misleads a learner pays only afterwards. Return what is wrong if that is out of reach.
    """
    usual = replays.rounds
    # Where a run is all that the market has, nothing comes afterwards.
    if due == NEVER or usual == replays.facts.rounds:
        return ""
    first, installed = due, None
    while installed is None and _LEARNING_SHARE * first <= most:
        replays.rounds = max(usual, _LEARNING_SHARE * first)
        installed = replays.first_install()
        first = replays.rounds if installed is None else installed
    needed = min(_LEARNING_SHARE * first, replays.facts.rounds or NEVER)
    replays.rounds = max(usual, needed) if needed <= most else usual
    if needed <= most:
        return ""
    return (
        f"The mechanism installs nothing that it learns before round {first:,}, and runs of {usual:,} rounds "
        f"cannot show what follows: give rounds={needed} or more."
    )
