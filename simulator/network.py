"""The links between the seller and the bidders: how long a message takes, and whether it arrives."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .errors import InputError, check_number
from .randomness import Block, check_distribution
from .round import Floats

LEGS = ("call", "bid", "outcome")
"""The messages on a link in one round."""


@dataclass(frozen=True)
class Link:
    """A connection, the same in both directions.

    Args:
        latency: The time that a message takes: a number, or a SciPy distribution drawn for each message.
        loss: The chance that a message never arrives.
    """

    latency: Any = 0.0
    loss: float = 0.0

    def __post_init__(self) -> None:
        check_number("loss", self.loss, 0, 1)
        if not self.is_random:
            check_number("latency", self.latency, low=0)
        elif check_distribution("latency", self.latency)[0] < 0:
            raise InputError("latency can be negative: use a distribution from 0 up, such as stats.expon()")

    @property
    def is_random(self) -> bool:
        """Whether the latency is a distribution."""
        return hasattr(self.latency, "support")

    @property
    def longest(self) -> float:
        """The greatest latency."""
        return float(self.latency.support()[1] if self.is_random else self.latency)


def find_routes(network: Any, names: list[str]) -> list[tuple[Link, ...]]:
    """Return the links from the seller to each bidder: in a graph, the path of least median latency."""
    if isinstance(network, Link):
        return [(network,)] * len(names)
    import networkx as nx

    if not isinstance(network, nx.Graph) or network.is_directed() or network.is_multigraph():
        raise InputError(f"network is a {type(network).__name__}: it must be a Link or a networkx.Graph")
    if "seller" not in network:
        raise InputError('the network has no node "seller"')
    links, lengths = {}, {}
    for one, other, settings in network.edges(data=True):
        try:
            link = Link(settings.get("latency", 0.0), settings.get("loss", 0.0))
        except InputError as error:
            raise InputError(f"on the edge from {one!r} to {other!r}, {error}") from None
        links[one, other] = links[other, one] = link
        lengths[one, other] = lengths[other, one] = link.latency.median() if link.is_random else link.latency
    paths = nx.single_source_dijkstra_path(
        network, "seller", weight=lambda one, other, _: lengths[one, other]
    )
    routes = []
    for index, name in enumerate(names):
        path = paths.get(name) or paths.get(index)
        if path is None:
            raise InputError(f'the network has no path from "seller" to a node {name!r} or {index}')
        routes.append(tuple(links[edge] for edge in itertools.pairwise(path)))
    if not any(settings.keys() & {"latency", "loss"} for *_, settings in network.edges(data=True)):
        raise InputError("no edge of the network has a latency or a loss: give them under those names")
    return routes


class Network:
    """Every message's latency, drawn a block at a time. A lost message takes for ever."""

    transient = ("latencies",)

    def __init__(self, routes: list[tuple[Link, ...]], deadline: float | None) -> None:
        self.routes, self.deadline = routes, deadline
        links = [link for route in routes for link in route]
        lossy = any(link.loss for link in links)
        if lossy and deadline is None:
            raise InputError("links lose messages, so the seller would wait for ever: set a deadline")
        self.is_random = lossy or any(link.is_random for link in links)
        longest = {id(link): link.longest for link in {id(link): link for link in links}.values()}
        round_trip = 2 * max(sum(longest[id(link)] for link in route) for route in routes)
        self.longest_auction = round_trip if deadline is None else deadline
        self.is_instant = round_trip == 0 and not lossy and not deadline
        self.latencies = np.empty((len(LEGS), len(routes), 0))

    def draw(self, block: Block) -> None:
        """Fill `latencies[leg, seat, row]`."""
        if self.is_instant:
            return
        if self.latencies.shape[2] < block.rounds:
            # Rows a power of two apart would all compete for the same few cache lines.
            self.latencies = np.empty((len(LEGS), len(self.routes), block.rounds + 8))
        elif not self.is_random:
            return
        self._fill(self.latencies[:, :, : block.rounds], block)

    def further_exchange(self, seed: int, round: int, exchange: int) -> Floats:
        """Return `[leg, seat]` latencies for a clock auction's later exchange."""
        latencies = np.empty((len(LEGS), len(self.routes), 1))
        self._fill(latencies, Block(seed, round, 1), "exchange", exchange)
        return latencies[:, :, 0]

    def _fill(self, latencies: Floats, block: Block, *purpose: str | int) -> None:
        for (leg, name), (seat, route) in itertools.product(enumerate(LEGS), enumerate(self.routes)):
            total = latencies[leg, seat]
            for hop, link in enumerate(route):
                stream = name, seat, hop, *purpose
                step = np.empty(len(total)) if hop else total
                if link.is_random:
                    block.fill(step, link.latency, "latency", *stream)
                else:
                    step.fill(link.latency)
                if link.loss:
                    step[block.generator("loss", *stream).random(len(step)) < link.loss] = math.inf
                if hop:
                    total += step
