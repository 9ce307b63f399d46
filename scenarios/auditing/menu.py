"""The lies that a search starts from. Each list has the likeliest first."""

import itertools
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gavelsim.simulator import Facts, Floats, Ints

from .liar import BUYING, SELLING, Liar

if TYPE_CHECKING:
    import pandas as pd

_PLACES = 4


def steady_lies(values: Floats, facts: Facts, posts_prices: bool) -> list[Liar]:
    """Return lies that follow one rule in every round, scaled to the values that a bidder has had."""
    scale = float(np.abs(values).mean()) or 1.0
    lower, middle, upper = map(float, np.quantile(values, [1 / 3, 1 / 2, 2 / 3]))
    lies = [Liar(factor=factor) for factor in (0.5, 1.25, 0.8, 0.95, 1.05, 2.0, 0.0)]
    lies += [Liar(shift=share * scale) for share in (-0.25, 0.25)]
    lies += [Liar(silent=True)]
    # Bidding the same for many values hides them from a seller who learns.
    lies += [Liar(capped=True)] * posts_prices
    lies += [Liar(factor=0.0, shift=middle, low=middle), Liar(factor=0.0, shift=middle, high=middle)]
    bands = {"high": lower}, {"low": lower, "high": upper}, {"low": upper}
    lies += [Liar(factor=factor, **band) for band in bands for factor in (0.7, 1.4)]  # type: ignore[arg-type]
    if facts.steps:
        lies[2:2] = [Liar(quantity=quantity) for quantity in (0.5, 0.8, 1.5)]
    return lies


def trading_lies(
    orders: "pd.DataFrame", bidder: int, facts: Facts, timed: list[Liar]
) -> tuple[list[Liar], list[Liar]]:
    """Return steady and timed lies for each side on which a trader has had `orders`."""
    own, bids = orders[orders["bidder"] == bidder], orders["price"][orders["quantity"] > 0]
    menus = []
    if len(values := own["price"][own["quantity"] > 0].to_numpy()):
        menus.append(_on_side(BUYING, steady_lies(values, facts, True), timed))
    if len(costs := own["price"][own["quantity"] < 0].to_numpy()):
        # A buyer shades towards 0, and a seller towards the most that buyers would pay.
        top = float(np.quantile(bids if len(bids) else costs, 0.95))
        markups = [Liar(factor=factor, shift=(1 - factor) * top) for factor in (0.5, 0.8, 0.95)]
        steady = in_turn([markups, [each for each in steady_lies(costs, facts, True) if each.quantity <= 1]])
        menus.append(_on_side(SELLING, steady, sorted(timed, key=lambda each: each.factor < 1)))
    return in_turn([each[0] for each in menus]), in_turn([each[1] for each in menus])


def _on_side(side: int, *menus: list[Liar]) -> list[list[Liar]]:
    return [[replace(liar, side=side) for liar in menu] for menu in menus]


def in_turn(menus: list[list[Liar]]) -> list[Liar]:
    """Return the first lie of each menu, then the second of each, and so on."""
    return [liar for rank in itertools.zip_longest(*menus) for liar in rank if liar]


def steering_lies(visited: Ints, held: Ints | None, facts: Facts, random: np.random.Generator) -> list[Liar]:
    """Return lies that steer a Markov market: the least or the most, in a busy state or for an allocation.

    Where the market lists no allocations, they are about the shares most `held`, and one more.
    """
    low, high = getattr(facts, "reward_range", (0.0, 1.0))
    visits = np.bincount(visited, minlength=getattr(facts, "states", 1))
    states = np.argsort(-visits, kind="stable")[:_PLACES].tolist()
    allocations = random.permutation(facts.allocations)[:_PLACES].tolist()
    if held is not None:
        usual = np.bincount(np.r_[held, held + 1], minlength=facts.allocations)[: facts.allocations]
        allocations = np.argsort(-usual, kind="stable")[:_PLACES].tolist()
    places = [{"state": each} for each in states] + [{"allocation": each} for each in allocations]
    places += [{"state": s, "allocation": a} for s, a in itertools.product(states, allocations)]
    return [Liar(factor=0.0, shift=float(claim), **place) for place in places for claim in (low, high)]


def timed_lies(rounds: int) -> list[Liar]:
    """Return lies told in some rounds only: to pay now for better terms later, or to leave a debt unpaid."""
    tenth = max(1, rounds // 10)
    timings = [{"stop": stop} for stop in (max(1, rounds // 2), 1, tenth)]
    timings += [{"every": 2}, {"first": rounds - 1}, {"first": rounds - tenth}]
    return [Liar(factor=factor, **timing) for factor in (0.5, 2.0, 0.0) for timing in timings]  # type: ignore[arg-type]


def neighbours(liar: Liar) -> list[Liar]:
    """Return the same lie, told more mildly and more boldly."""
    if liar.silent or liar.capped:
        return []
    others = (
        replace(
            liar,
            factor=max(0.0, 1 + strength * (liar.factor - 1)),
            shift=strength * liar.shift,
            quantity=max(0.0, 1 + strength * (liar.quantity - 1)),
        )
        for strength in (0.4, 0.75, 1.3)
    )
    return [each for each in others if each != liar]
