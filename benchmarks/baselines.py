"""The same five-bidder second-price auction, written as a user of each other tool would write it."""

import functools
import random
from collections.abc import Callable, Generator
from typing import Any

import numba
import numpy as np
import simpy
from timing import best_of

BIDDERS = 5
AHEAD = 64
"""Rounds whose values are computed side by side, as gavelsim's are."""


def plain_simpy(rounds: int) -> list[tuple[int, int, float, float]]:
    """Run a process and a Store for each agent, with no latency. Each round leaves one tuple."""
    env, draw = simpy.Environment(), random.Random(1).random
    to_seller, to_bidders = simpy.Store(env), [simpy.Store(env) for _ in range(BIDDERS)]
    log, utilities = [], [0.0] * BIDDERS

    def bidder(index: int) -> Generator[Any, Any, None]:
        while True:
            yield to_bidders[index].get()
            value = draw()
            to_seller.put((value, index))
            won, price = yield to_bidders[index].get()
            if won:
                utilities[index] += value - price

    def seller() -> Generator[Any, Any, None]:
        for round in range(rounds):
            for inbox in to_bidders:
                inbox.put(round)
            bids = []
            for _ in range(BIDDERS):
                bids.append((yield to_seller.get()))
            (best, winner), (price, _) = sorted(bids, reverse=True)[:2]
            for index, inbox in enumerate(to_bidders):
                inbox.put((index == winner, price))
            log.append((round, winner, best, price))
            yield env.timeout(1)

    for index in range(BIDDERS):
        env.process(bidder(index))
    env.run(env.process(seller()))
    return log


@functools.cache
def plain_simpy_rate() -> float:
    """Return the plain SimPy model's rounds a second."""
    return 10_000 / best_of(lambda: plain_simpy(10_000), repeats=5)


def mesa_model(rounds: int) -> Any:
    """Run a Mesa model whose DataCollector keeps what a full log does. Return its two tables."""
    import mesa

    class Bidder(mesa.Agent):
        def step(self) -> None:
            self.value = self.bid = self.random.random()
            self.allocation = self.payment = 0.0

    class Auction(mesa.Model):
        def __init__(self) -> None:
            super().__init__(seed=1)
            Bidder.create_agents(self, BIDDERS)
            self.revenue = self.welfare = 0.0
            self.datacollector = mesa.DataCollector(
                model_reporters={name: name for name in ("revenue", "welfare")},
                agent_reporters={name: name for name in ("value", "bid", "allocation", "payment")},
            )

        def step(self) -> None:
            self.agents.do("step")
            winner, second = sorted(self.agents, key=lambda agent: agent.bid, reverse=True)[:2]
            winner.allocation, winner.payment = 1.0, second.bid
            self.revenue, self.welfare = winner.payment, winner.value
            self.datacollector.collect(self)

    model = Auction()
    for _ in range(rounds):
        model.step()
    return model.datacollector.get_model_vars_dataframe(), model.datacollector.get_agent_vars_dataframe()


@numba.njit(inline="always")
def uniform(position: int) -> float:
    """Return one number of a SplitMix64 stream, as gavelsim does: inlined, with no state to update."""
    bits = np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@numba.njit
def _fused(rounds: int, reserve: float, utilities: Any) -> tuple[float, float]:
    revenue = welfare = 0.0
    bids = np.empty((BIDDERS, AHEAD))
    for first in range(0, rounds, AHEAD):
        for index in range(BIDDERS):
            for at in range(AHEAD):
                bids[index, at] = uniform((index << 42) + first + at)
        for at in range(min(AHEAD, rounds - first)):
            winner, best, second = 0, -np.inf, -np.inf
            for index in range(BIDDERS):
                bid = bids[index, at]
                lower = bid if bid < best else best
                second = lower if lower > second else second
                winner = index if bid > best else winner
                best = bid if bid > best else best
            if best >= reserve:
                price = second if second > reserve else reserve
                revenue += price
                welfare += best
                utilities[np.uint64(winner)] += best - price
    return revenue, welfare


def fused_loop() -> Callable[[int], tuple[float, float]]:
    """Return a compiled function of the rounds that keeps only totals, unrolled and without branches."""
    _fused(1, 0.0, np.zeros(BIDDERS))
    return lambda rounds: _fused(rounds, 0.0, np.zeros(BIDDERS))
