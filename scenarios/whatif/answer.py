"""A what-if's answer, and how it reads."""

import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from gavelsim.markets.files.account import told
from gavelsim.simulator.model.text import printable

from .side import BUYING, SELLING, Side

_SEGMENTS_SHOWN = 30


@dataclass(frozen=True)
class Estimate:
    """What a reserve changes in the later auctions.

    In procurement, revenue is the buyer's cost, with each contract not awarded at the buyer's value. A change
    or gain is then a saving, so above zero is always better.

    Attributes:
        before: Revenue under the log's own floors.
        after: Revenue with the reserve.
        change_interval: A confidence interval for the change, `after` − `before` in a sale.
        gain: The change as a share of `before`; None where there is next to no revenue to compare with.
        gain_interval: A confidence interval for `gain`.
        sold_before: How many auctions sell under the log's own floors.
        sold_after: How many sell with the reserve.
        drivers: The few auctions that sway the result most, each with its change in revenue.
        gain_without_drivers: The gain if they are left out.
        driven: Whether leaving them out moves the result by more than half, and by over 0.1% of revenue.
    """

    before: float
    after: float
    change_interval: tuple[float, float]
    gain: float | None
    gain_interval: tuple[float, float] | None
    sold_before: int
    sold_after: int
    drivers: dict[str, float]
    gain_without_drivers: float | None
    driven: bool

    @property
    def verdict(self) -> str:
        """One of "gains", "loses", "no change", "unclear" and "rests on a few auctions"."""
        low, high = self.gain_interval or self.change_interval
        if not self.drivers and self.after == self.before:
            return "no change"
        if self.driven:
            return "rests on a few auctions"
        return "gains" if low > 0 else "loses" if high < 0 else "unclear"

    def to_dict(self) -> dict[str, Any]:
        """Return the estimate as data for JSON, with None for each figure in `withheld`, which says why."""
        withheld = {}
        if self.gain is None:
            reason = "There is next to no revenue to compare with."
            withheld = dict.fromkeys(("gain", "gain_interval", "gain_without_drivers"), reason)
        elif self.driven:
            withheld = {"gain": "It rests on a few auctions, which drivers names."}
        return asdict(self) | dict.fromkeys(withheld) | {"verdict": self.verdict, "withheld": withheld}


@dataclass(frozen=True)
class WhatIf:
    """A reserve, and how it fares on later auctions. Print it for the whole story.

    Attributes:
        reserve: The reserve, or one for each segment. None leaves the log's floors as they are, unless
            `withheld` says that none could be chosen.
        scale: The column that reserves are multiples of, if they are.
        earlier: How many auctions chose the reserve; 0 if it was proposed.
        later: How many judged it.
        confidence: The intervals' level.
        frozen: The estimate if every bid stays as it was.
        responding: The estimate if bidders adjust their bids.
        notes: What the log can and cannot show.
        account: What became of the file's rows.
        buyer_value: In procurement, what a contract not awarded costs; None in a sale.
        withheld: Which of `reserve`, `frozen` and `responding` are None because the log cannot say, and why.
    """

    reserve: float | None | dict[str, float | None]
    scale: str | None
    earlier: int
    later: int
    confidence: float
    frozen: Estimate | None
    responding: Estimate | None
    notes: list[str]
    account: dict[str, Any]
    buyer_value: float | None = None
    withheld: dict[str, str] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Return the answer as data for JSON."""
        estimates = {"frozen": self.frozen, "responding": self.responding}
        return asdict(self) | {name: each and each.to_dict() for name, each in estimates.items()}

    def __str__(self) -> str:
        notes = [
            textwrap.fill(printable(note), 100, initial_indent="- ", subsequent_indent="  ")
            for note in [*dict.fromkeys(self.withheld.values()), *self.notes]
        ]
        head = (
            ["No reserve can be chosen."]
            if "reserve" in self.withheld
            else [*self._reserves(), "", *self._table()]
        )
        return "\n".join([*head, "", *notes, "", told(self.account)])

    @property
    def _side(self) -> Side:
        return SELLING if self.buyer_value is None else BUYING

    def _reserves(self) -> list[str]:
        def shown(reserve: float | None) -> str:
            if reserve is None:
                return f"none {self._side.above} the {self._side.floor}"
            return f"{reserve:,.12g}" + (f" × {printable(self.scale)}" if self.scale else "")

        origin = f"Chosen on {self.earlier:,} earlier auctions, judged on" if self.earlier else "Judged on"
        lines = [f"{origin} {self.later:,} {'later ones' if self.earlier else 'auctions'}."]
        if self._side is BUYING:
            lines.append(f"A contract that is not awarded costs {shown(self.buyer_value)}.")
        if not isinstance(self.reserve, dict):
            return [f"Reserve: {shown(self.reserve)}", *lines]
        listed = [f"  {printable(name)}: {shown(reserve)}" for name, reserve in self.reserve.items()]
        more = [f"  and {len(listed) - _SEGMENTS_SHOWN:,} more"] if len(listed) > _SEGMENTS_SHOWN else []
        return ["Reserves:", *listed[:_SEGMENTS_SHOWN], *more, *lines]

    def _table(self) -> list[str]:
        side, money = self._side, self._side.revenue.capitalize()
        rows: dict[str, Callable[[Estimate], str]] = {
            "Verdict": lambda each: each.verdict,
            f"{money} before": lambda each: f"{each.before:,.2f}",
            f"{money} after": lambda each: f"{each.after:,.2f}",
            "Change" if side is SELLING else "Saving": lambda each: _change(each, side),
            f"{self.confidence * 100:g}% interval": _interval,
            f"Auctions {side.sold}": lambda each: f"{each.sold_before:,} to {each.sold_after:,}",
        }
        table = [["", "Bids frozen", "Bidders respond"]]
        for label, cell in rows.items():
            unknown = "the log cannot say" if label == "Verdict" else ""
            table.append(
                [label, *(cell(each) if each else unknown for each in (self.frozen, self.responding))]
            )
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return [
            f"{row[0]:<{widths[0]}}   {row[1]:>{widths[1]}}   {row[2]:>{widths[2]}}".rstrip() for row in table
        ]


def _change(estimate: Estimate, side: Side) -> str:
    if estimate.driven:
        return "see below"
    change = side.sign * (estimate.after - estimate.before)
    return f"{change:+z,.2f}" if estimate.gain is None else f"{estimate.gain:+z.2%}"


def _interval(estimate: Estimate) -> str:
    if estimate.verdict == "no change":
        return ""
    if estimate.gain_interval:
        return "{:+z.2%} to {:+z.2%}".format(*estimate.gain_interval)
    return "{:+z,.2f} to {:+z,.2f}".format(*estimate.change_interval)
