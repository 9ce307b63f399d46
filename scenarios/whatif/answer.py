"""A what-if's answer, and how it reads."""

import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from gavelsim.markets.files.account import told
from gavelsim.simulator.model.text import printable

_SEGMENTS_SHOWN = 30


@dataclass(frozen=True)
class Estimate:
    """What a reserve changes in the later auctions.

    Attributes:
        before: Revenue under the log's own floors.
        after: Revenue with the reserve.
        change_interval: A confidence interval for `after` − `before`.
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


@dataclass(frozen=True)
class WhatIf:
    """A reserve, and how it fares on later auctions. Print it for the whole story.

    Attributes:
        reserve: The reserve, or one for each segment. None leaves the log's floors as they are.
        scale: The column that reserves are multiples of, if they are.
        earlier: How many auctions chose the reserve; 0 if it was proposed.
        later: How many judged it.
        confidence: The intervals' level.
        frozen: The estimate if every bid stays as it was; None for a change of pricing rule.
        responding: The estimate if bidders adjust their bids; None if the log does not reveal their values.
        notes: What the log can and cannot show.
        account: What became of the file's rows.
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

    def to_dict(self) -> dict[str, Any]:
        """Return the answer as data for JSON."""
        answer = asdict(self)
        for name in ("frozen", "responding"):
            if answer[name]:
                answer[name]["verdict"] = getattr(self, name).verdict
        return answer

    def __str__(self) -> str:
        notes = [
            textwrap.fill(printable(note), 100, initial_indent="- ", subsequent_indent="  ")
            for note in self.notes
        ]
        return "\n".join([*self._reserves(), "", *self._table(), "", *notes, "", told(self.account)])

    def _reserves(self) -> list[str]:
        def shown(reserve: float | None) -> str:
            if reserve is None:
                return "none above the floor"
            return f"{reserve:,.12g}" + (f" × {printable(self.scale)}" if self.scale else "")

        origin = f"Chosen on {self.earlier:,} earlier auctions, judged on" if self.earlier else "Judged on"
        lines = [f"{origin} {self.later:,} {'later ones' if self.earlier else 'auctions'}."]
        if not isinstance(self.reserve, dict):
            return [f"Reserve: {shown(self.reserve)}", *lines]
        listed = [f"  {printable(name)}: {shown(reserve)}" for name, reserve in self.reserve.items()]
        more = [f"  and {len(listed) - _SEGMENTS_SHOWN:,} more"] if len(listed) > _SEGMENTS_SHOWN else []
        return ["Reserves:", *listed[:_SEGMENTS_SHOWN], *more, *lines]

    def _table(self) -> list[str]:
        rows: dict[str, Callable[[Estimate], str]] = {
            "Verdict": lambda each: each.verdict,
            "Revenue before": lambda each: f"{each.before:,.2f}",
            "Revenue after": lambda each: f"{each.after:,.2f}",
            "Change": _change,
            f"{self.confidence * 100:g}% interval": _interval,
            "Auctions sold": lambda each: f"{each.sold_before:,} to {each.sold_after:,}",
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


def _change(estimate: Estimate) -> str:
    if estimate.driven:
        return "see below"
    return f"{estimate.after - estimate.before:+z,.2f}" if estimate.gain is None else f"{estimate.gain:+z.2%}"


def _interval(estimate: Estimate) -> str:
    if estimate.verdict == "no change":
        return ""
    if estimate.gain_interval:
        return "{:+z.2%} to {:+z.2%}".format(*estimate.gain_interval)
    return "{:+z,.2f} to {:+z,.2f}".format(*estimate.change_interval)
