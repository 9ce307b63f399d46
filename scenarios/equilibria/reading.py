"""Read a scenario as a game, by trying its market and its mechanism."""

import dataclasses

import numpy as np

from gavelsim.agents import Truthful
from gavelsim.simulator import NO_BID, Floats, GavelsimError, InputError, Item, Scenario, Values
from gavelsim.simulator.engine.agents import Agents
from gavelsim.simulator.engine.global_draws import GlobalDraws
from gavelsim.simulator.model.randomness import Block, stream_key

from . import refusals
from .compiled import new_item, new_values
from .dealer import Deal, Dealer
from .game import Game, payments, totals
from .kinds import independent_signals, limits, sort_seats
from .lots import kind_of_lots
from .trials import Trials

MOST_KINDS = 20

_SLOWER = 0.25
_FAR = 4.0 ** np.arange(9)
_BREAKS = (GavelsimError, ArithmeticError, AssertionError, LookupError, ValueError)


class Boxes:
    """A scenario's market and mechanism, started and ready to try. Use it within `GlobalDraws.lent`."""

    early: Deal
    """The first rounds dealt, which `read_game` keeps."""

    def __init__(self, scenario: Scenario, seed: int, engine: str, draws_globally: bool) -> None:
        refusals.check_scenario(scenario)
        self.bidders, given = scenario.roster()
        self._scenario = dataclasses.replace(scenario, bidders=dict.fromkeys(given, Truthful()), until=None)
        # No run with a small seed has these rounds, so any run is a fresh test of the result.
        self._seed, self._engine = int.from_bytes(stream_key(seed, "equilibrium", size=6)), engine
        agents = Agents(self._scenario, self._seed, 1)
        self.seller, self.facts = agents.sellers[0], agents.facts[0]
        refusals.check_declared(self.seller, self.facts)
        self.names = agents.names
        self.generator, (self.terms, values) = np.random.default_rng(self._seed), self._first_round()
        self.lots = kind_of_lots(self.seller.mechanism, self.facts)(self.facts, values)
        self.dealer = Dealer(self.seller, self.facts, self.lots, self._seed, engine)
        self.trials = Trials(self.seller.mechanism, self.terms, self.lots, self._seed, draws_globally, engine)

    def _first_round(self) -> tuple[Item, Values]:
        """Return the item as the mechanism gets it, and some values. Every trial has the item's tags."""
        market, items = self.seller.market, []
        market.draw(block := Block.holding(0, self._seed))
        for row in range(min(block.rounds, 256) if market.tagged else 1):
            items.append(item := new_item(self.seller, self.facts))
            item.round, item.row, item.time = row, row, float(row)
            market.announce(item)
            market.reveal(item, values := new_values(self.facts))
        if len({repr(vars(item.tags)) for item in items}) > 1:
            refusals.varies(market, "the tags that the mechanism is shown vary")
        return items[0], values

    def check_market(self) -> None:
        """Refuse a market with memory, or one whose terms vary."""

        def deal(shares: Floats | None, price: float, reseeding: int) -> Deal:
            seed = self._seed + reseeding
            with GlobalDraws(self._scenario, seed).lent():
                seller = Agents(self._scenario, seed, 1).sellers[0]
                dealer = Dealer(seller, self.facts, self.lots, seed, self._engine)
                return dealer.deal(2_048 if dealer.reason else 8_192, shares, price)

        refusals.check_market(self.seller.market, self.lots, deal)

    def check_terms(self) -> None:
        """Refuse the market if the item has not been the same in all the rounds dealt so far."""
        if self.dealer.terms_vary:
            refusals.varies(
                self.seller.market,
                "the item's features, state, supply or reserve, or what bidders want, vary",
            )

    def check_afterwards(self) -> None:
        """Refuse what has changed during a search, or would in a longer run."""
        refusals.check_learning(self.seller)
        for gap in (0, 10**6, 10**7, 10**8):
            self.dealer.skip(gap)
            refusals.check_drift(self.seller.market, self.early, self.dealer.deal(len(self.early.signals)))
        self.check_terms()

    def check_rules(self) -> None:
        """Play a few rounds in earnest, so that a mechanism that breaks the rules gets the usual error."""
        self._scenario.start(24, self._seed, engine="messages").finish()


def read_game(boxes: Boxes) -> tuple[Game, refusals.MemoryProbe]:
    """Return the game, and a probe for memory that may show only after many rounds."""
    trials, generator, signs = boxes.trials, boxes.generator, boxes.lots.signs
    exact = independent_signals(boxes.seller.market, signs)
    deal = boxes.dealer.deal(4_096 if exact else 2**15 if boxes.dealer.reason else 2**17)
    boxes.early = Deal(*(each[: 4_096 if exact or boxes.dealer.reason else 2**15] for each in deal))
    boxes.check_terms()
    if not exact:
        boxes.check_market()
        refusals.check_echoes(boxes.seller.market, deal.signals)
    boxes.check_rules()
    size = float(np.quantile(np.abs(deal.signals), 0.75) or np.abs(deal.signals).max() or 1.0)
    profiles = _varied_bids(deal.signals[: 1_024 if trials.reason else 4_096], signs, size, generator)
    probe = refusals.MemoryProbe(boxes.seller.mechanism, trials, profiles[:512])
    probe.check()
    probe.check_calendar()
    refusals.check_terms(boxes.seller.mechanism, boxes.terms)
    kinds = sort_seats(boxes.bidders, boxes.lots.sizes, exact, deal, trials, profiles)
    if len(kinds) > MOST_KINDS:
        raise InputError(
            f"the bidders are of {len(kinds)} kinds, and equilibrium takes at most {MOST_KINDS}: give "
            "those who are nearly alike one distribution"
        )
    values = np.concatenate([kind.signals.values for kind in kinds])
    span = max(float(np.ptp(values)), float(np.abs(values).max()), size)
    floors = {}
    for sign in set(signs.tolist()):
        least = min(kind.signals.values[0] for kind in kinds if signs[kind.seats[0]] == sign)
        floors[sign] = 0.0 if least >= 0 and sign > 0 else least - span
    lowest = min(floors.values())
    bids = np.unique(
        np.r_[np.linspace(lowest, values.max() + span, 24), np.quantile(values, np.linspace(0, 1, 24))]
    )
    # Further than the search goes, so that ε shows a bidder who could name its price, or must bid in cents.
    far = np.r_[bids[-1] + span * _FAR, lowest - span * _FAR[:2] * (lowest < 0)]
    reach = np.unique(np.r_[bids, [bid for bid in far if _takes(trials, profiles[:64], bid)]])
    game = Game(kinds, trials, boxes.dealer, generator, bool(exact), size, reach)
    game.may_abstain = _takes_abstentions(trials, profiles[:64], generator)
    for kind in kinds:
        floor = floors[signs[kind.seats[0]]]
        kind.least, kind.most = limits(
            trials,
            profiles[:256],
            kind.seats[0],
            np.r_[floor, reach[reach > floor]],
            NO_BID if game.may_abstain else lowest,
        )
    trials.skips = _may_skip(
        trials, profiles[:128], game.as_grid(np.r_[bids, np.quantile(profiles, np.linspace(0, 1, 64))])
    )
    game.effort = _SLOWER ** (bool(trials.reason or boxes.dealer.reason) + (not trials.skips))
    probe.check()
    return game, probe


def _varied_bids(signals: Floats, signs: Floats, size: float, generator: np.random.Generator) -> Floats:
    """Return bids around the signals and below them, with no ties, and alike for every seat of a side."""
    shading = generator.random(signals.shape) * generator.choice([1e-3, 0.1, 1.0], (len(signals), 1))
    bids = signals - shading * np.abs(signals) + 1e-6 * size * shading
    for sign in np.unique(signs):
        bids[:, signs == sign] = generator.permuted(bids[:, signs == sign], axis=1)
    return bids


def _takes(trials: Trials, profiles: Floats, bid: float) -> bool:
    """Return False for a bid so far from the values that the mechanism breaks, as by an overflow."""
    try:
        with np.errstate(all="ignore"):
            trials.outcomes(
                profiles, np.arange(len(profiles)) % profiles.shape[1], np.full((len(profiles), 1), bid)
            )
    except _BREAKS:
        return False
    return True


def _takes_abstentions(trials: Trials, profiles: Floats, generator: np.random.Generator) -> bool:
    """Return False for a mechanism that was written on the assumption that everyone bids."""
    bids = np.where(
        generator.random(profiles.shape) < np.linspace(1, 0, len(profiles))[:, None], NO_BID, profiles
    )
    seats = np.arange(len(bids)) % bids.shape[1]
    try:
        with np.errstate(all="ignore"):
            got = trials.outcomes(bids, seats, np.c_[np.full(len(bids), NO_BID), profiles[:, 0]])[0]
    except _BREAKS:
        return False
    return not got[:, 0].any()


def _may_skip(trials: Trials, profiles: Floats, grid: Floats) -> bool:
    """Return whether bisection finds what trying every bid does, and in few pieces."""
    seats, tables = np.arange(len(profiles)) % profiles.shape[1], []
    for trials.skips in (False, True):
        pieces = trials.trace(profiles, seats, grid, draws=0)
        got = totals(pieces, pieces.row, pieces.allocation, (len(seats), len(grid)))
        tables.append([got, payments(pieces, pieces.row, np.ones(len(pieces.row)), grid, len(seats))])
    every, bisected = np.array(tables)
    return len(pieces.row) < every[0].size / 6 and bool(
        (np.abs(every - bisected) <= 1e-7 * np.abs(every).max(axis=(1, 2), keepdims=True)).all()
    )
