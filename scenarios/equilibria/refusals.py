"""What has no equilibrium of one round: memory, terms that vary, and bids that are more than a number."""

import copy
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from gavelsim.markets.stages import Stages
from gavelsim.simulator import NEVER, Facts, Floats, InputError, Item, Link, Mechanism, Scenario, Seller
from gavelsim.simulator.model.agents import Agent, Market, overrides

from .compiled import DRAWS_A_ROUND
from .dealer import Deal
from .lots import LEARN, Lots, kind_of_lots
from .trials import Trials

MOST_BIDDERS = 100

_DATES = np.unique(np.geomspace(1, 1e9, 120).astype(int)).tolist()
_SURE = 6.0
"""The standard errors past which a difference is taken to be real."""


def differs(differences: Floats) -> bool:
    """Return whether the mean of any column is plainly not zero."""
    return bool(
        (np.abs(differences.mean(axis=0)) * len(differences) ** 0.5 > _SURE * differences.std(axis=0)).any()
    )


def remembers(agent: object, how: str) -> NoReturn:
    """Refuse an agent whose rounds depend on each other."""
    raise InputError(
        f"{type(agent).__name__} has memory across rounds: {how}. An equilibrium of one round would ignore "
        f"that. {LEARN}"
    )


def varies(agent: object, what: str) -> NoReturn:
    """Refuse terms that a strategy would have to depend on."""
    raise InputError(
        f"{what} from round to round under {type(agent).__name__}, and these strategies depend on a bidder's "
        f"value alone: solve each case as a scenario of its own. Or l{LEARN[1:]}"
    )


def check_scenario(scenario: Scenario) -> None:
    """Refuse a scenario that is more than one sealed-bid auction, repeated."""
    if scenario.sellers or scenario.processes:
        raise InputError(
            "an equilibrium is of one sealed-bid auction: give a scenario with a market, a mechanism and "
            f"bidders, and no sellers or processes. Or l{LEARN[1:]}"
        )
    network, deadline = scenario.network, scenario.deadline
    is_sure = deadline is None or (
        isinstance(network, Link) and not network.loss and 2 * network.longest <= deadline
    )
    if not is_sure:
        raise InputError(
            "bids may be lost or late in this scenario, and an equilibrium needs every bid to count: leave "
            f"out the loss and the deadline. Or l{LEARN[1:]}"
        )


def check_declared(seller: Seller, facts: Facts) -> None:
    """Refuse what a started market and mechanism say of themselves."""
    market, mechanism = seller.market, seller.mechanism
    if facts.sequential or facts.trade.shared or getattr(market, "persistence", False):
        remembers(market, "each round depends on the last")
    if mechanism.sequential or mechanism.knows_model:
        remembers(mechanism, "each round depends on the last")
    check_learning(seller)
    kind_of_lots(mechanism, facts)
    if not facts.knows_values or facts.rounds is not None:
        raise InputError(
            f"{type(market).__name__} replays a record, and an equilibrium needs fresh draws of values: "
            "fit a market to the record, with fit_market"
        )
    if facts.crowd:
        varies(market, "who takes part varies")
    if isinstance(getattr(market, "distribution", None), Stages) or overrides(market, Market, "process"):
        varies(market, "the values' distribution may vary")
    if facts.bidders > MOST_BIDDERS:
        raise InputError(
            f"the scenario has {facts.bidders:,} bidders: equilibrium takes at most {MOST_BIDDERS}"
        )


def check_learning(seller: Seller) -> None:
    """Refuse a market or a mechanism that is due to learn, which it may ask for in any round."""
    for agent in (seller.market, seller.mechanism):
        if overrides(agent, Agent, "learn") and agent.next_update < NEVER:
            remembers(agent, "it learns")


def check_market(market: Market, lots: Lots, deal: Callable[[Floats | None, float, int], Deal]) -> None:
    """Refuse a market whose values depend on the past, or whose worth is not a rate for each unit.

    Args:
        deal: Starts the market afresh and deals, given the seats' shares, a price and a change of seed.
    """
    signals, worths = deal(None, 0.0, 0)
    seats, size = signals.shape[1], float(np.abs(signals).mean())
    for shares in (np.zeros(seats), np.eye(seats)[0] / (1 + lots.divisible), np.eye(seats)[-1]):
        other = deal(shares, size, 0)
        if not np.array_equal(other.signals, signals):
            remembers(market, "its values depend on what was sold before")
        errors = other.worths - shares * worths
        if differs(np.where(np.abs(errors) > 1e-9 * size, errors, 0.0)):
            raise InputError(
                f"in {type(market).__name__}, what a bidder gets out of a round is not its own allocation "
                f"times a worth for each unit, as equilibrium needs. {LEARN}"
            )
    if differs(np.sign(deal(None, 0.0, 1).signals - signals)):
        remembers(market, "its values are drawn once for a whole run")


def check_echoes(market: Market, signals: Floats) -> None:
    """Refuse a market in which a low, middling or high signal is related to those of later rounds."""
    for own in signals.T[:: 1 + signals.shape[1] // 5]:
        is_above = own > np.quantile(own, [0.1, 0.5, 0.9])[:, None]
        waves = np.fft.rfft(is_above - is_above.mean(axis=1, keepdims=True))
        echoes = np.fft.irfft(np.abs(waves) ** 2)
        # A rare value that happens to repeat is no evidence, so the limit allows for a few.
        if (np.abs(echoes[:, 1:2_048]) > 8 + (_SURE + 1) * echoes[:, :1] / len(own) ** 0.5).any():
            remembers(market, "a round's values foretell those of later rounds")


def check_drift(market: Market, early: Deal, late: Deal) -> None:
    """Refuse a market whose signals or worths have another distribution late in a run."""
    for first, last in zip(early, late, strict=True):
        for level in np.quantile(first, [0.1, 0.5, 0.9], axis=0):
            if differs((first > level).astype(float) - (last > level)):
                remembers(market, "its values are different later in a run")


def check_terms(mechanism: Mechanism, terms: Item) -> None:
    """Refuse a mechanism that announces random terms."""
    seen = set()
    for round in range(64):
        item, mechanism.random.position = copy.copy(terms), round * DRAWS_A_ROUND
        mechanism.open(item)
        seen.add(repr((item.reserve, item.price, item.supply, item.state)))
    if len(seen) > 1:
        varies(mechanism, "the reserve or price that bidders are shown varies")


class MemoryProbe:
    """Puts the same rounds to a mechanism, with the same random numbers, after different histories."""

    def __init__(self, mechanism: Mechanism, trials: Trials, profiles: Floats) -> None:
        self._mechanism, self._trials, self._profiles = mechanism, trials, profiles
        self._seats = profiles.argmax(axis=1)
        self._seats[::3] = np.arange(len(self._seats[::3])) % profiles.shape[1]
        self._bids = profiles[np.arange(len(profiles)), self._seats]
        self._first = trials.outcomes(profiles, self._seats, self._bids[:, None], draws=0)[:, :, 0]

    def check(self) -> None:
        """Refuse the mechanism if it now answers otherwise. Each round follows a decoy."""
        tried = np.c_[self._bids[::-1], self._bids]
        again = self._trials.outcomes(self._profiles, self._seats, tried, draws=0)[:, :, 1]
        if not np.allclose(again, self._first, rtol=1e-9, atol=0):
            remembers(self._mechanism, "the same bids get another outcome later in a run")

    def check_calendar(self) -> None:
        """Refuse the mechanism if it answers otherwise under some other round's number and time."""
        trials, some = self._trials, slice(64)
        asked, now = (self._profiles[some], self._seats[some], self._bids[some, None]), trials.rounds
        for trials.rounds in _DATES:
            again = trials.outcomes(*asked, draws=0)[:, :, 0]
            if not np.allclose(again, self._first[:, some], rtol=1e-9, atol=0):
                remembers(self._mechanism, "its rules depend on the round's number or time")
        trials.rounds = now
