"""What an audit found, and how it is shown."""

import html
import math
import textwrap
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from gavelsim.simulator import Guarantees, Scenario
from gavelsim.simulator.code.describe import plain
from gavelsim.simulator.model.text import printable

from .liar import Liar
from .wording import amount, estimate

if TYPE_CHECKING:
    import pandas as pd

_WIDTH = 100

COSTLESS = "costless lie"


@dataclass(frozen=True)
class Lie:
    """The best lie of a search, measured on fresh seeds. Figures are per round of the run.

    Attributes:
        bidder: The liar's name.
        description: Who does what, in words.
        gain: Its utility less what the truth gives on the same random numbers.
        ci_low: The lower confidence limit of the gain; −∞ if its losses have a heavy tail.
        ci_high: The upper one; ∞ if its gains do.
        confirmed: Whether the lower limit is above zero.
        while_lying: The part of the gain that comes in the rounds of the lie. The rest comes in others.
        detectable: The gain that a lie as noisy as those tried needs, to be confirmed four times in five.
        sellers_loss: The revenue that it costs the seller, or the spending that it adds for a buyer.
        liar: The strategy.
        scenario: The scenario with that strategy in its seat, to run or compare.
    """

    bidder: str
    description: str
    gain: float
    ci_low: float
    ci_high: float
    confirmed: bool
    while_lying: float
    detectable: float
    sellers_loss: float
    liar: Liar = field(repr=False)
    scenario: Scenario = field(repr=False, compare=False)

    def outcome(self) -> str:
        """Say who does what, and what it gains."""
        return f"{self.description}, and gains {estimate(self.gain, self.ci_low, self.ci_high)}"

    def __str__(self) -> str:
        told = self.outcome()
        if self.ci_low == -math.inf:
            return f"rare, large losses leave the gain with no lower limit. The best try: {told}"
        if not self.confirmed:
            least = amount(float(f"{self.detectable:.2g}"))
            return f"a gain of about {least} a round would have shown. The best try: {told}"
        if self.while_lying < 0.5 * self.gain:
            told += f": {amount(self.while_lying)} while it lies, and the rest in other rounds"
        return told


@dataclass(frozen=True)
class Check:
    """One thing that an audit looked for.

    Attributes:
        name: What it is.
        promised: Whether the mechanism's guarantees rule it out.
        found: Whether it was found, or None if it could not be checked.
        detail: The evidence.
        lie: The best lie, if the check is a search for one.
    """

    name: str
    promised: bool
    found: bool | None
    detail: str
    lie: Lie | None = None

    @property
    def verdict(self) -> str:
        """One of "FAULT", "found, allowed", "none found" or "not checked"."""
        if not self.found:
            return "not checked" if self.found is None else "none found"
        return "FAULT" if self.promised else "found, allowed"


@dataclass(frozen=True, repr=False)
class Audit:
    """The result of `audit`. Finding no fault is evidence, never a proof.

    Attributes:
        mechanism: The name of its class.
        guarantees: What it was held to.
        checks: Each check by name.
        error_rate: The chance, at most, of accusing a mechanism that keeps its guarantees.
        rounds: The length of each run.
        runs: How many runs the audit took.
        seed: The seed from which all of theirs came.
        notes: What limited the audit.
    """

    mechanism: str
    guarantees: Guarantees
    checks: dict[str, Check]
    error_rate: float
    rounds: int
    runs: int
    seed: int
    notes: list[str]

    @property
    def faults(self) -> list[Check]:
        """The checks that found a broken guarantee."""
        return [check for check in self.checks.values() if check.found and check.promised]

    @property
    def best_lie(self) -> Lie | None:
        """The confirmed lie that gains most; failing that, the best one tried."""
        lies = [check.lie for check in self.checks.values() if check.lie and check.name != COSTLESS]
        return max(lies, key=lambda lie: (lie.confirmed, lie.gain), default=None)

    def table(self) -> "pd.DataFrame":
        """Return a row for each check."""
        import pandas as pd

        return pd.DataFrame(self.to_dict()["checks"]).drop(columns="lie")

    def to_dict(self) -> dict[str, Any]:
        """Return everything as JSON data."""

        def data(value: Any) -> Any:
            return value and {f.name: getattr(value, f.name) for f in fields(value) if f.name != "scenario"}

        checks = [
            data(each) | {"verdict": each.verdict, "lie": data(each.lie)} for each in self.checks.values()
        ]
        faults = [check.name for check in self.faults]
        whole = {"checks": checks, "guarantees": data(self.guarantees), "best_lie": data(self.best_lie)}
        return dict(plain(data(self) | whole | {"faults": faults}))

    def _heading(self) -> str:
        rational = {"round": "in any round", "path": "on any path", "long run": "in the long run"}
        promises = ["no gain from lying"] * self.guarantees.truthful
        promises += [f"no loss {rational[self.guarantees.rational]}"] if self.guarantees.rational else []
        found = f"{len(self.faults)} fault{'s' * (len(self.faults) > 1)}" if self.faults else "no fault found"
        if unchecked := sum(check.promised and check.found is None for check in self.checks.values()):
            found += f", but {unchecked} of the checks on its guarantees could not be made"
        return (
            f"{self.mechanism}: {found}. It guarantees {' and '.join(promises) or 'nothing to its bidders'}."
        )

    def _footnotes(self) -> list[str]:
        rounds = f"{self.rounds:,} round{'s' * (self.rounds > 1)}"
        return [
            *self.notes,
            f"From {self.runs:,} runs of {rounds}. The chance of a false accusation is at most "
            f"about {100 * self.error_rate:g}%. An audit tries some lies on some paths: it is not a proof.",
        ]

    def __repr__(self) -> str:
        lines = [printable(self._heading()), ""]
        for check in self.checks.values():
            label = f"{check.name:<20}{check.verdict:<16}"
            lines += textwrap.wrap(
                printable(check.detail), _WIDTH, initial_indent=label, subsequent_indent=" " * len(label)
            )
        return "\n".join(
            [*lines, "", *(textwrap.fill(printable(note), _WIDTH) for note in self._footnotes())]
        )

    def _repr_html_(self) -> str:
        rows = (
            "".join(
                f'<td style="text-align:left">{html.escape(text)}</td>'
                for text in (c.name, c.verdict, c.detail)
            )
            for c in self.checks.values()
        )
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._footnotes())
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        page = f"<p><b>{html.escape(self._heading())}</b></p><table>{table}</table>{notes}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{page}</div>'
