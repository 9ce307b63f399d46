"""A run's totals, and how they are shown."""

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..model.text import printable

if TYPE_CHECKING:
    import pyarrow as pa

_BIDDERS_SHOWN = 10


@dataclass(frozen=True)
class Totals:
    """Sums over the rounds. Welfare and utilities are None where values are unknown, as in a replay.

    Attributes:
        revenue: All that bidders paid; in procurement, all that they were paid.
        welfare: What the allocations were worth, to the bidders and the seller together.
        utilities: What each bidder gained.
        payments: What each bidder paid.
    """

    revenue: float
    welfare: float | None
    utilities: list[float] | None
    payments: list[float]


@dataclass(frozen=True)
class SellerTotals:
    """One seller's count of `rounds`, and its share of the `revenue` and the `welfare`."""

    rounds: int
    revenue: float
    welfare: float | None


@dataclass(frozen=True, repr=False)
class Summary(Totals):
    """A run's `Totals`, and how it went.

    Attributes:
        rounds: How many rounds are in the log.
        planned: How many were asked for.
        finished: Whether the run reached its end.
        error: What stopped it, if anything said.
        stopped: Why it ended before the rounds planned, if that was on a condition.
        engine: "compiled" or "messages".
        reason: Why that engine was used.
        names: Each bidder's name.
        sellers: Each seller's totals, by name.
        discounted: The totals with round r weighted by discount^r, if the scenario discounts.
        seconds: The wall time spent on rounds.
        compile_seconds: The wall time spent compiling.
    """

    rounds: int
    planned: int
    finished: bool
    error: str | None
    stopped: str | None
    engine: str
    reason: str
    names: list[str]
    sellers: dict[str, SellerTotals]
    discounted: Totals | None
    seconds: float
    compile_seconds: float

    def rows(self) -> list[tuple[str, str]]:
        """Return the labels and figures that describe the run."""
        rounds = f"{self.rounds:,}"
        if not self.finished:
            rounds += f" of {self.planned:,}, unfinished" + (f": {self.error}" if self.error else "")
        elif self.stopped:
            rounds += f" of {self.planned:,}, stopped: {self.stopped}"
        rows = [
            ("rounds", rounds),
            ("revenue", self._figure(self.revenue)),
            ("welfare", self._figure(self.welfare)),
        ]
        rows += [
            (f"revenue of {name}", f"{amount(seller.revenue)}  (in {seller.rounds:,} rounds)")
            for name, seller in self.sellers.items()
            if len(self.sellers) > 1
        ]
        utilities = self.utilities or []
        rows += [
            (f"utility of {name}", self._figure(utility))
            for name, utility in zip(self.names[:_BIDDERS_SHOWN], utilities, strict=False)
        ]
        if len(utilities) > _BIDDERS_SHOWN:
            others = utilities[_BIDDERS_SHOWN:]
            rows.append((f"utility of {len(others):,} more", self._figure(sum(others))))
        if self.discounted:
            rows.append(("discounted revenue", amount(self.discounted.revenue)))
            if self.discounted.welfare is not None:
                rows.append(("discounted welfare", amount(self.discounted.welfare)))
        rows.append(("engine", f"{self.engine}: {self.reason}"))
        if self.seconds and self.rounds:
            compiling = (
                f", after {self.compile_seconds:.1f} s compiling" if self.compile_seconds >= 0.05 else ""
            )
            rows.append(("speed", f"{pace(self.rounds / self.seconds)} rounds a second{compiling}"))
        return rows

    def _figure(self, total: float | None) -> str:
        if total is None:
            return "unknown: the log holds bids, not values"
        return f"{amount(total)}  ({amount(total / self.rounds)} a round)" if self.rounds else amount(total)

    def __repr__(self) -> str:
        rows = [(printable(label), printable(figure)) for label, figure in self.rows()]
        width = max(len(label) for label, _ in rows)
        return "\n".join(f"{label:<{width}}  {figure}" for label, figure in rows)

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align:left">{1}</{0}>'.format
        rows = (cell("th", html.escape(label)) + cell("td", html.escape(text)) for label, text in self.rows())
        # The classes keep a notebook from typesetting a name with dollar signs as mathematics.
        return f"<table class='tex2jax_ignore mathjax_ignore'><tr>{'</tr><tr>'.join(rows)}</tr></table>"


def pace(rounds: float) -> str:
    """Return a number of rounds a second, which is whole unless it is small."""
    return f"{rounds:,.0f}" if rounds >= 10 else f"{rounds:.2g}"


def amount(number: float) -> str:
    """Show money to the cent, and small sums to five digits."""
    return f"{number:,.2f}" if abs(number) >= 100 else f"{number:.5g}"


def summarise(manifest: dict[str, Any], tables: dict[str, "pa.Table"]) -> Summary:
    """Put together what the manifest and the tables of totals say."""
    bidders = tables["bidders"]
    sellers = tables["sellers"].to_pylist() if "sellers" in tables else [manifest]

    def totals(prefix: str) -> dict[str, Any]:
        welfare = manifest[f"{prefix}welfare"]
        return {
            "revenue": manifest[f"{prefix}revenue"],
            "welfare": welfare,
            "utilities": None if welfare is None else bidders[f"{prefix}utility"].to_pylist(),
            "payments": bidders[f"{prefix}payment"].to_pylist(),
        }

    progress = "rounds planned finished error stopped engine reason seconds compile_seconds".split()
    return Summary(
        **totals(""),
        **{name: manifest[name] for name in progress},
        names=bidders["name"].to_pylist(),
        sellers={
            name: SellerTotals(each["rounds"], each["revenue"], each["welfare"])
            for name, each in zip(manifest["sellers"], sellers, strict=True)
        },
        discounted=Totals(**totals("discounted_")) if "discounted_revenue" in manifest else None,
    )
