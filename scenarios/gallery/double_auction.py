"""Traders who quote at random, but never at a loss, reach most of the gains in a continuous market."""

import numpy as np

from gavelsim.agents import CallMarket, DoubleAuction, OrderBook, Truthful, ZeroIntelligence
from gavelsim.markets import TwoSidedValues
from gavelsim.scenarios.choices import choose
from gavelsim.simulator import Link, Scenario, Seller, check_count
from gavelsim.simulator.model.setup import MAX_SEATS

ROUNDS = 200


def scenario(
    mechanism: str = "continuous",
    strategy: str = "zero-intelligence",
    buyers: int = 11,
    turns: float = 25.0,
    latency: float = 0.0,
    loss: float = 0.0,
) -> Scenario:
    """After Gode and Sunder (1993). There are as many sellers as buyers, and values and costs run evenly
    from 75 to 325, so that the curves cross at 200. The mechanism is "continuous", "classic" (only improving
    quotes stand, and a trade empties the book) or "call-market". The strategy is "zero-intelligence", with
    about `turns` a period, or "truthful". In a call market a trader quotes once, so try "truthful" there.
    """
    limits = np.linspace(75, 325, check_count("buyers", buyers, 2, MAX_SEATS // 2)).tolist()
    market = TwoSidedValues(values=limits[::-1], costs=limits)
    strategies = {"zero-intelligence": ZeroIntelligence(0, 400, turns=turns), "truthful": Truthful()}
    trader = choose("strategy", strategy, strategies)
    traders = {f"{side} {number}": trader for side in ("buyer", "seller") for number in range(len(limits))}
    exchanges = {
        "continuous": DoubleAuction(market),
        "classic": DoubleAuction(market, OrderBook(improving=True, empties=True)),
        "call-market": Seller(market, CallMarket(), deadline=1.0),
    }
    return Scenario(
        sellers={"exchange": choose("mechanism", mechanism, exchanges)},
        bidders=traders,
        network=Link(latency, loss),
    )
