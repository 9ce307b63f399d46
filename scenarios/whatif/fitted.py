"""A market fitted to a log, for simulating bidders who respond."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gavelsim.simulator import Block, Facts, Floats, InputError, Ints, Item, Market, Values

from .history import check_rule
from .study import fit_of, load


@dataclass
class FittedMarket(Market):
    """Each round repeats a past auction chosen at random, with its floor and its bidders' estimated values.

    The scenario takes one strategy, which every bidder copies. Estimates are not true values, so
    the run reports no welfare.

    Attributes:
        values: The estimated values, auction after auction. As a sample, they can be a mechanism's prior.
        starts: Where each auction's values start, and where the last one's end.
        floors: Each auction's floor.
    """

    values: Floats = field(repr=False)
    starts: Ints = field(repr=False)
    floors: Floats = field(repr=False)

    transient = ("values", "starts", "floors", "_auctions")

    @property
    def distribution(self) -> Any:
        """The values of all auctions pooled, as a SciPy distribution for `PrivateValues`."""
        from scipy import stats

        levels, counts = np.unique(self.values, return_counts=True)
        return stats.rv_discrete(values=(levels, counts / counts.sum()))

    def start(self, bidders: int) -> Facts:
        seats, self._bound = int(np.diff(self.starts).max()), float(self.values.max())
        return Facts(bidders=seats, crowd=seats, knows_values=False)

    def draw(self, block: Block) -> None:
        self._auctions = block.generator("auctions").integers(len(self.floors), size=block.rounds)

    def announce(self, item: Item) -> None:
        auction = self._auctions[item.row]
        item.seats = self.starts[auction + 1] - self.starts[auction]
        for seat in range(item.seats):
            item.bidders[seat] = seat
        item.reserve, item.bound = self.floors[auction], self._bound

    def reveal(self, item: Item, values: Values) -> None:
        first = self.starts[self._auctions[item.row]]
        for seat in range(item.seats):
            values.value[seat] = self.values[first + seat]


def fit_market(
    source: Any,
    *,
    mechanism: str = "second-price",
    by: str | None = None,
    floor: float | str | None = None,
    **layout: Any,
) -> FittedMarket:
    """Estimate the values behind a log's bids, and return a market of them.

    Second-price bids are taken as values, and first-price bids as equilibrium bids. An auction with too
    few like it to reveal its values is left out.

    Args:
        source: A file, a DataFrame, or what `read_bids` returned.
        mechanism: The rule under which the bids were made: "second-price" or "first-price".
        by: A column of segments, which are fitted apart.
        floor: The reserve that was in force: a number or a column. By default, the lowest bid.
        **layout: How to read the file, as for `read_bids`.
    """
    check_rule("mechanism", mechanism)
    log, history = load(source, floor, by, layout)
    if log.layout.lowest_wins:
        raise InputError("a fitted market sells to the highest bid: for procurement, use what_if or replay")
    fit = fit_of(history, mechanism)
    if misfit := fit.misfit(history):
        raise InputError(f"no market fits {log.name}: {misfit}")
    history = fit.revealing(history)
    money = fit.values(history) * np.repeat(history.scale, history.sizes)
    return FittedMarket(money, np.append(0, np.cumsum(history.sizes)), history.floor * history.scale)
