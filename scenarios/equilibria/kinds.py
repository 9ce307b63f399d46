"""Sort the seats into kinds, and find the bids at which the mechanism starts and stops selling."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gavelsim.agents import Tabulated
from gavelsim.markets import PrivateValues
from gavelsim.simulator import NO_BID, Bidder, Floats, Market
from gavelsim.simulator.code.digest import digest
from gavelsim.simulator.code.origins import is_ours
from gavelsim.simulator.model.quantiles import quantile

from .dealer import Deal
from .game import Kind
from .refusals import differs
from .strategies import Signals
from .trials import Trials


def attitude_of(bidder: Bidder) -> Any:
    """Return the bidder whose `utility` a bidder has, or None if it is neutral to risk."""
    if isinstance(bidder, Tabulated):
        return bidder.attitude and attitude_of(bidder.attitude)
    return bidder if callable(getattr(bidder, "utility", None)) else None


def independent_signals(market: Market, signs: Floats) -> list[Signals] | None:
    """Return each seat's exact distribution, if the market is known to draw independent private values."""
    methods = [getattr(type(market), name) for name in ("draw", "announce", "reveal", "settle")]
    market, seats = getattr(market, "private_values", market), len(signs)
    if not isinstance(market, PrivateValues) or not all(is_ours(each.__module__) for each in methods):
        return None
    if type(market).reveal is not PrivateValues.reveal:
        return None
    given = market.distribution if isinstance(market.distribution, tuple) else (market.distribution,) * seats
    correlation = np.asarray(getattr(market, "correlation", 0.0))
    if np.any(correlation - np.eye(seats) if correlation.ndim else correlation):
        return None
    if not all(hasattr(each, "ppf") or hasattr(each, "icdf") for each in given):
        return None

    def read(distribution: Any, sign: float) -> Signals:
        return Signals.of(lambda ranks: sign * quantile(distribution, sign * ranks))

    keys = [(id(each), sign) for each, sign in zip(given, signs.tolist(), strict=True)]
    tables = {key: read(each, key[1]) for key, each in dict(zip(keys, given, strict=True)).items()}
    return [tables[key] for key in keys]


def sort_seats(
    bidders: list[Bidder],
    sizes: Floats,
    exact: list[Signals] | None,
    deal: Deal,
    trials: Trials,
    profiles: Floats,
) -> list[Kind]:
    """Put together the seats that the market, the mechanism and their own utilities treat alike."""
    attitudes = [attitude_of(each) for each in bidders]
    keys = [digest([each, sizes[seat], exact and exact[seat].values]) for seat, each in enumerate(attitudes)]
    market_agrees = (lambda *_: True) if exact else _alike_in(deal)
    mechanism_agrees, groups = _alike_under(trials, profiles), list[list[int]]()
    for seat, key in enumerate(keys):
        for group in groups:
            if keys[group[0]] == key and market_agrees(group[0], seat) and mechanism_agrees(group[0], seat):
                group.append(seat)
                break
        else:
            groups.append([seat])
    return [
        Kind(
            seats,
            exact[seats[0]] if exact else _sampled(deal.signals[:, seats]),
            _utility(attitudes[seats[0]]),
        )
        for seats in groups
    ]


def _utility(attitude: Any) -> Callable[[Floats], Floats] | None:
    """Return an attitude's utility, shifted so that no trade is worth 0; or None if it is linear."""
    if attitude is None or np.array_equal(attitude.utility(some := np.array([0.0, 0.3, 7.0, 1e6])), some):
        return None
    nothing = float(attitude.utility(np.zeros(1))[0])
    return (lambda gains: attitude.utility(gains) - nothing) if nothing else attitude.utility


def _sampled(signals: Floats) -> Signals:
    ordered = np.sort(signals, axis=None)
    return Signals.of(lambda ranks: np.interp(ranks * (len(ordered) - 1), np.arange(len(ordered)), ordered))


def _alike_in(deal: Deal) -> Callable[[int, int], bool]:
    """Return a test of whether swapping two seats leaves the market's draws as they were."""
    shares = np.linspace(0, 1, 65)
    signals, worths = (np.interp(each, np.quantile(each[:4_096], shares), shares) - 0.5 for each in deal)

    def are_alike(one: int, other: int) -> bool:
        rest = np.delete(signals, [one, other], axis=1)[:, :16]

        def features(seat: int, rival: int) -> Floats:
            own, worth = signals[:, seat], worths[:, seat]
            return np.c_[
                own, own**2, own**3, worth, worth * own, worth * signals[:, rival], own[:, None] * rest
            ]

        return not differs(features(one, other) - features(other, one))

    return are_alike


def _alike_under(trials: Trials, profiles: Floats) -> Callable[[int, int], bool]:
    """Return a test of whether two seats that swap bids also swap outcomes, at least on average."""

    def outcomes(bids: Floats, seat: int, draws: int) -> Floats:
        return trials.outcomes(bids, np.full(len(bids), seat), bids[:, seat, None], draws)[:, :, 0].T

    def are_alike(one: int, other: int) -> bool:
        # With many rivals, a usual bid would seldom win.
        bids = profiles.copy()
        bids[::2, one] = np.roll(profiles[::2].max(axis=1), 1)
        swapped, first = bids.copy(), outcomes(bids, one, 0)
        swapped[:, [one, other]] = bids[:, [other, one]]
        second = outcomes(swapped, other, 0)
        if np.allclose(first, second, rtol=1e-9, atol=0):
            return True
        is_random = not np.array_equal(first, outcomes(bids, one, len(bids)))
        is_high = bids[:, one, None] > np.median(bids[:, one])
        return is_random and not differs(np.c_[(first - second) * is_high, (first - second) * ~is_high])

    return are_alike


def limits(trials: Trials, varied: Floats, seat: int, bids: Floats, rivals: float) -> tuple[float, float]:
    """Return the least and the most that can win, such as a reserve and a cap.

    They are sought against `rivals`, and must then hold against some `varied` bids.
    """
    profiles = np.full((8, varied.shape[1]), rivals)

    def chances(tried: Floats) -> Floats:
        got = trials.outcomes(profiles, np.full(len(profiles), seat), np.tile(tried, (len(profiles), 1)), 0)[
            0
        ]
        return (got > 0).mean(axis=0)

    def edge(losing: float, winning: float, otherwise: float) -> float:
        for _ in range(14):
            tried = np.linspace(losing, winning, 17)
            first = max(int((chances(tried) > 0).argmax()), 1)
            losing, winning = tried[first - 1 : first + 1]
        # The edge of a secret random reserve is only that of a few draws.
        sure = [
            each for each in (float(f"{winning:.12g}"), float(winning)) if chances(np.array([each]))[0] == 1
        ]
        return sure[0] if sure else otherwise

    wins = np.flatnonzero(chances(bids))
    least, most = float(bids[0]), np.inf
    if len(wins) and wins[0] > 0 and rivals == NO_BID:
        least = edge(bids[wins[0] - 1], bids[wins[0]], least)
    if len(wins) and wins[-1] + 1 < len(bids):
        most = edge(bids[wins[-1] + 1], bids[wins[-1]], most)
    wins_below, wins_above = (
        trials.outcomes(varied, np.full(len(varied), seat), np.tile(beyond, (len(varied), 1)))[0].any()
        for beyond in (bids[bids < least][-4:], bids[bids > most][:4])
    )
    return float(bids[0]) if wins_below else least, np.inf if wins_above else most
