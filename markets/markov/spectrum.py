"""One radio channel, shared by stations that do not interfere."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gavelsim.simulator import Floats, InputError, check_number

from .checks import as_array, check_amounts, check_kernel
from .limits import MAX_ALLOCATIONS, check_size
from .market import MarkovMarket, some

if TYPE_CHECKING:
    import networkx

QUALITY = {"clear": 1.0, "fair": 0.6, "poor": 0.2}
WEATHER = ((0.95, 0.05, 0.0), (0.3, 0.65, 0.05), (0.0, 0.3, 0.7))


@dataclass(eq=False)
class SpectrumMarket(MarkovMarket):
    """What `spectrum_market` returns.

    Attributes:
        graph: The interference graph. Its nodes, in order, are the bidders.
    """

    graph: Any = field(default=None, repr=False, kw_only=True)


def spectrum_market(
    graph: "networkx.Graph",
    values: Mapping[Any, float] | None = None,
    *,
    quality: Mapping[str, float] = QUALITY,
    weather: Any = WEATHER,
    congestion: float = 0.1,
    reward_range: tuple[float, float],
    **settings: Any,
) -> SpectrumMarket:
    """Build a market in which each round licenses a set of stations with no edge between them.

    A state is the channel's quality. An allocation is the tuple of licensed stations, which may be empty.

    Args:
        graph: A NetworkX graph with a node for each station, and an edge where two interfere.
        values: What a round on a perfect channel is worth to each. By default, each node's "value" attribute.
        quality: The share of that value that each state of the channel delivers, from best to worst.
        weather: How quality moves by itself: a matrix with a row of probabilities for each state.
        congestion: Each licensed station's chance of then pushing quality one state lower. With 0, quality
            ignores the allocation, and myopic VCG is efficient.
        reward_range: The public limits on one station's reward in a round.
        **settings: Passed to `MarkovMarket`, such as `noise`.
    """
    import networkx
    from scipy import sparse

    if not isinstance(graph, networkx.Graph):
        raise InputError(f"graph is a {type(graph).__name__}: it must be a NetworkX graph of the stations")
    stations = list(graph)
    values = networkx.get_node_attributes(graph, "value") if values is None else values
    if odd := [station for station in [*stations, *values] if (station in values) != (station in graph)]:
        raise InputError(
            f"the graph's stations and their values differ in {some(odd)}: give each station a value"
        )
    names, worth = check_amounts("values", {station: values[station] for station in stations})
    states, shares = check_amounts("quality", quality)
    drift = _check_weather(weather, states)
    spared = 1 - check_number("congestion", congestion, 0, 1)
    sets = _independent_sets(networkx.convert_node_labels_to_integers(networkx.Graph(graph)))
    check_size(len(states), len(sets), len(names), 2 * drift.nnz * len(sets), "use fewer stations or states")

    licensed = np.zeros((len(names), len(sets)))
    for number, members in enumerate(sets):
        licensed[list(members), number] = 1.0
    calm = spared ** licensed.sum(axis=0)[:, None]
    lowered = (
        drift
        @ sparse.eye_array(len(states), format="csr")[np.minimum(np.arange(len(states)) + 1, len(states) - 1)]
    )
    return SpectrumMarket(
        sparse.kron(drift, calm, format="csr") + sparse.kron(lowered, 1 - calm, format="csr"),
        worth[:, None, None] * shares[:, None] * licensed[:, None, :],
        reward_range=reward_range,
        states=states,
        allocations=[tuple(stations[member] for member in members) for members in sets],
        bidders=names,
        graph=graph.copy(),
        **settings,
    )


def _check_weather(weather: Any, states: list[str]) -> Any:
    drift: Floats = as_array("weather", weather)
    if drift.shape != (len(states), len(states)):
        raise InputError(
            f"weather has shape {drift.shape}: it needs a row and a column for each of {some(states)}"
        )
    return check_kernel(drift[:, None, :], lambda state, _: f" (the weather after {states[state]!r})")


def _independent_sets(graph: "networkx.Graph") -> list[tuple[int, ...]]:
    """List the independent sets of a graph on 0…n − 1, smallest first, giving up at the limit."""
    sets: list[tuple[int, ...]] = [()]
    for station in range(len(graph)):
        rivals: set[Hashable] = set(graph[station])
        sets += [(*members, station) for members in sets if rivals.isdisjoint(members)]
        if len(sets) > MAX_ALLOCATIONS:
            raise InputError(
                f"the graph has more than {MAX_ALLOCATIONS:,} independent sets, which is the limit on "
                "allocations: use fewer stations, or sell each region's channel in a market of its own"
            )
    return sorted(sets, key=lambda members: (len(members), members))
