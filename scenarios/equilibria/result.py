"""An equilibrium, and how it is shown."""

import html
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gavelsim.simulator import GavelsimError, Scenario, Trade
from gavelsim.simulator.code.describe import plain
from gavelsim.simulator.log.summary import amount
from gavelsim.simulator.model.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN_RANKS = (0.1, 0.25, 0.5, 0.75, 0.9)


class NoEquilibrium(GavelsimError):
    """The search ended with strategies that some bidder would still change."""


@dataclass(frozen=True, eq=False, repr=False)
class Equilibrium:
    """Strategies that no bidder could gain much by changing. Figures are per round, and intervals are 95%.

    Attributes:
        scenario: The scenario, with bidders who play them.
        epsilon: The most that any bidder could expect to gain by changing its strategy, in its own utility.
            Only its price may change, and not its quantity or its bundle.
        epsilon_low: The lower limit of that.
        epsilon_high: The upper one.
        relative_epsilon: The largest ε as a share of that bidder's utility.
        revenue: The expected sum of payments, on fresh rounds; with `revenue_low` and `revenue_high`.
        bidders: A row for each `bidder`: its `kind`, `utility`, `epsilon`, `epsilon_low` and `epsilon_high`.
        bids: The bid functions: for each `kind`, rows of `rank`, `value` and `bid`, which is NaN to abstain.
        is_truthful: Whether everyone bids its value.
        others: The other equilibria that the search found.
        notes: What a reader must know.
        rounds: How many fresh rounds measured ε.
        trade: The market's words for its figures.
    """

    scenario: Scenario
    epsilon: float
    epsilon_low: float
    epsilon_high: float
    relative_epsilon: float
    revenue: float
    revenue_low: float
    revenue_high: float
    bidders: pd.DataFrame
    bids: pd.DataFrame
    is_truthful: bool
    rounds: int
    trade: Trade
    others: list["Equilibrium"] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw each kind's bid against its value."""
        from .plotting import plot_bids

        return plot_bids(self, ax)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures and tables as JSON data."""
        figures = {name: each for name, each in vars(self).items() if name not in ("scenario", "trade")}
        tables = {name: getattr(self, name).to_dict("records") for name in ("bidders", "bids")}
        return dict(plain(figures | tables | {"others": [each.to_dict() for each in self.others]}))

    def _some_bids(self) -> pd.DataFrame:
        rows = []
        for kind, table in self.bids.groupby("kind", sort=False):
            nearest = [(table["rank"] - rank).abs().idxmin() for rank in _SHOWN_RANKS]
            shown = table.loc[nearest]
            spread = np.ptp(shown["value"]) or shown["value"].abs().max() or 1.0
            places = max(0, 2 - math.floor(math.log10(spread)))
            cells = [
                f"{row.value:,.{places}f} → {'none' if pd.isna(row.bid) else f'{row.bid:,.{places}f}'}"
                for row in shown.itertuples()
            ]
            own = self.bidders[self.bidders["kind"] == kind].iloc[0]
            rows.append([printable(str(kind)), amount(own["utility"]), f"{own['epsilon']:.2g}", *cells])
        columns = ["bidders", "utility", "ε", f"{self.trade.value} → bid", *[""] * (len(_SHOWN_RANKS) - 1)]
        return pd.DataFrame(rows, columns=columns)

    def __repr__(self) -> str:
        mechanism = type(self.scenario.mechanism).__name__
        lines = [
            f"{'The truthful' if self.is_truthful else 'An'} equilibrium of {mechanism}",
            f"{self.trade.revenue.capitalize()} is {amount(self.revenue)} a round "
            f"({amount(self.revenue_low)} to {amount(self.revenue_high)}).",
            f"ε is {self.epsilon:.2g} ({self.epsilon_low:.2g} to {self.epsilon_high:.2g}), or "
            f"{self.relative_epsilon:.2%} of utility. Intervals are 95%.",
            *map(str.rstrip, self._some_bids().to_string(index=False).split("\n")),
            *map(printable, self.notes),
        ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(repr(self))}</pre>'
