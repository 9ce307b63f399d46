"""The links between agents: how long a message takes, and whether it arrives."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .errors import InputError, check_number
from .markers import Constant, compiled_as
from .randomness import Block, Distribution, check_distribution
from .round import Floats

if TYPE_CHECKING:
    import networkx

LEGS = ("call", "bid", "outcome")
"""The messages on a link in one round."""


@dataclass(frozen=True)
class Link:
    """A connection, the same in both directions.

    Args:
        latency: The time that a message takes: a number, or a SciPy distribution drawn for each message.
        loss: The chance that a message never arrives.
    """

    latency: float | Distribution = 0.0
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
        return float(self.latency.support()[1] if self.is_random else self.latency)  # type: ignore[arg-type, union-attr]

    def fill(self, out: Floats, block: Block, *stream: str | int) -> None:
        """Draw how long some messages take. A lost one takes for ever."""
        if self.is_random:
            block.fill(out, self.latency, "latency", *stream)
        else:
            out.fill(self.latency)
        if self.loss:
            out[block.generator("loss", *stream).random(len(out)) < self.loss] = math.inf


Topology: TypeAlias = "Link | networkx.Graph"
"""One link between any two agents, or a graph whose edges have `latency` and `loss`."""

_BATCH, _STREAM_BATCH, _PLENTY = 256, 8192, 2**17


class Stream:
    """Latencies along one route, for a seller whose bidders vary. They are used in the order drawn."""

    def __init__(self, seed: int, seller: int) -> None:
        self._seed, self._seller, self._batches = seed, seller, 0
        self.latencies, self.used = np.zeros(0), 0

    def refill(self, route: tuple[Link, ...], wanted: int) -> None:
        """Have at least this many left."""
        left = self.latencies[self.used :]
        if (batches := math.ceil((wanted - len(left)) / _STREAM_BATCH)) > 0:
            drawn = np.zeros((len(route), batches, _STREAM_BATCH))
            for hop, batch in np.ndindex(len(route), batches):
                block = Block(self._seed, self._batches + batch, _STREAM_BATCH)
                route[hop].fill(drawn[hop, batch], block, "rounds of", self._seller, hop)
            self.latencies, self.used = np.r_[left, drawn.sum(axis=0).ravel()], 0
            self._batches += batches


class Network:
    """The routes between sellers and bidders, who are numbered in that order, and draws along them."""

    transient = ("_graph", "_links", "_nodes", "_routes")

    def __init__(
        self,
        topology: Topology,
        sellers: Sequence[str],
        bidders: Sequence[str],
        seed: int,
        population: int = 0,
    ) -> None:
        self._seed = seed
        self._graph: Any = None
        self._routes: dict[int, dict[Hashable, tuple[int, ...]]] = {}
        # For each link and purpose: how many batches it has drawn, and what is left of the last.
        self._drawn: dict[tuple[int, str], tuple[int, list[float]]] = {}
        self.streams = [Stream(seed, seller) for seller in range(len(sellers))]
        if isinstance(topology, Link):
            self._links = [topology]
        else:
            self._read_graph(topology, sellers, bidders)
            # Bidders who all copy one strategy sit where it does.
            self._nodes += self._nodes[-1:] * (population - len(bidders))

    @property
    def is_uniform(self) -> bool:
        """Whether every route is the same."""
        return self._graph is None

    def route(self, sender: int, receiver: int) -> tuple[Link, ...]:
        """Return the links between two agents: in a graph, the path of least median latency."""
        return tuple(self._links[number] for number in self._route(sender, receiver))

    def delay(self, sender: int, receiver: int, purpose: str = "message") -> float:
        """Draw how long one message takes. Each purpose has streams of its own."""
        total = 0.0
        for number in self._route(sender, receiver):
            batches, left = self._drawn.get((number, purpose), (0, []))
            if not left:
                self._links[number].fill(
                    drawn := np.empty(_BATCH), Block(self._seed, batches, _BATCH), purpose, number
                )
                self._drawn[number, purpose] = batches + 1, (left := drawn.tolist())
            total += left.pop()
        return total

    def _route(self, sender: int, receiver: int) -> tuple[int, ...]:
        if self._graph is None:
            return (0,) if sender != receiver else ()
        start, end = sorted((sender, receiver))
        if start not in self._routes:
            import networkx as nx

            edges = self._graph.edges
            self._routes[start] = {
                node: tuple(edges[edge]["number"] for edge in itertools.pairwise(path))
                for node, path in nx.single_source_dijkstra_path(self._graph, self._nodes[start]).items()
            }
        return self._routes[start][self._nodes[end]]

    def _read_graph(self, graph: Any, sellers: Sequence[str], bidders: Sequence[str]) -> None:
        import networkx as nx

        if not isinstance(graph, nx.Graph) or graph.is_directed() or graph.is_multigraph():
            raise InputError(f"network is a {type(graph).__name__}: it must be a Link or a networkx.Graph")
        for name in (name for name in sellers if name not in graph):
            raise InputError(f'the network has no node "{name}"')
        self._graph, self._links = nx.Graph(graph), []
        for one, other, settings in self._graph.edges(data=True):
            try:
                link = Link(settings.get("latency", 0.0), settings.get("loss", 0.0))
            except InputError as error:
                raise InputError(f"on the edge from {one!r} to {other!r}, {error}") from None
            median = link.latency.median() if link.is_random else link.latency  # type: ignore[union-attr]
            settings.update(number=len(self._links), weight=median)
            self._links.append(link)
        reached = nx.node_connected_component(graph, sellers[0])
        self._nodes: list[Hashable] = [
            *sellers,
            *(name if name in reached else at for at, name in enumerate(bidders)),
        ]
        for name, node in zip([*sellers, *bidders], self._nodes, strict=True):
            if node not in reached:
                called = f"{name!r} or {node}" if node != name else repr(name)
                raise InputError(f'the network has no path from "{sellers[0]}" to a node {called}')
        if not any(settings.keys() & {"latency", "loss"} for *_, settings in graph.edges(data=True)):
            raise InputError("no edge of the network has a latency or a loss: give them under those names")


class Legs:
    """How long the call, the bid and the result take in each of one seller's rounds.

    Attributes:
        is_instant: Whether a round takes no time.
        can_take: Whether `take` serves, as it does unless bidders who vary have different routes.
        longest_auction: The longest that a round can stay open.
        latencies: By leg, seat and row of the block, where the same bidders sit in every round.
    """

    transient = ("latencies", "_routes")

    def __init__(
        self, network: Network, seller: int, bidders: range, crowd: int, deadline: float | None
    ) -> None:
        self._network, self._seller, self._first_bidder = network, seller, bidders.start
        distinct = [network.route(seller, each) for each in (bidders[:1] if network.is_uniform else bidders)]
        links = {id(link): link for route in distinct for link in route}
        lossy = any(link.loss for link in links.values())
        if lossy and deadline is None:
            raise InputError("links lose messages, so the seller would wait for ever: set a deadline")
        longest = {key: link.longest for key, link in links.items()}
        round_trip = 2 * max(sum(longest[id(link)] for link in route) for route in distinct)
        self.longest_auction = round_trip if deadline is None else deadline
        self._takes_time = round_trip > 0 or lossy
        self.is_instant = not self._takes_time and not deadline
        self._is_random = lossy or any(link.is_random for link in links.values())
        self._routes = [] if crowd or self.is_instant else distinct * (len(bidders) // len(distinct))
        self.streams, self.stream = Constant(not self._routes), network.streams[seller]
        self.can_take = (
            not crowd or self.is_instant or len({tuple(map(id, route)) for route in distinct}) == 1
        )
        self._route, self.most = distinct[0], len(LEGS) * (crowd or len(bidders))
        self.latencies = np.empty((len(LEGS), len(self._routes), 0))

    def draw(self, block: Block) -> None:
        """Fill `latencies`."""
        if self.latencies.shape[2] < block.rounds:
            # Rows a power of two apart would all compete for the same few cache lines.
            self.latencies = np.empty((len(LEGS), len(self._routes), block.rounds + 8))
        elif not self._is_random:
            return
        for (leg, name), (seat, route) in itertools.product(enumerate(LEGS), enumerate(self._routes)):
            total = self.latencies[leg, seat, : block.rounds]
            for hop, link in enumerate(route):
                link.fill(step := np.empty(len(total)) if hop else total, block, name, seat, hop)
                if hop:
                    total += step

    def has_enough(self) -> bool:
        """Return whether `take` can be called without a `refill`."""
        if self.streams:
            return self.stream.used + self.most <= len(self.stream.latencies)
        return True

    def refill(self, plenty: bool = False) -> None:
        """Draw for the next round, or for many."""
        if not self.has_enough():
            self.stream.refill(self._route, self.most + _PLENTY * plenty)

    def take(self, row: int, seats: int) -> tuple[Any, Any, Any]:
        """Return how long each seat's call, bid and result take in a round's first exchange."""
        if self.streams:
            latencies, first = self.stream.latencies, self.stream.used
            second, third = first + seats, first + 2 * seats
            self.stream.used = stop = third + seats
            return _listed(latencies[first:second], latencies[second:third], latencies[third:stop])
        return _listed(self.latencies[0, :, row], self.latencies[1, :, row], self.latencies[2, :, row])

    def of(self, bidders: Sequence[int], row: int | None) -> Sequence[list[float]]:
        """Return the same in Python, for any bidders. With no `row`, the exchange is a later one."""
        if not self._takes_time:
            return [[0.0] * len(bidders) for _ in LEGS]
        if self.can_take and row is not None:
            self.refill()
            return self.take(row, len(bidders))
        purpose, first = f"exchanges of {self._seller}", self._first_bidder
        return [[self._network.delay(self._seller, first + each, purpose) for each in bidders] for _ in LEGS]


def _as_they_are(calls: Floats, bids: Floats, results: Floats) -> tuple[Any, Any, Any]:
    return calls, bids, results


@compiled_as(_as_they_are)
def _listed(calls: Floats, bids: Floats, results: Floats) -> tuple[Any, Any, Any]:
    return calls.tolist(), bids.tolist(), results.tolist()
