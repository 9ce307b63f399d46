"""What became of every row of a bid file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gavelsim.simulator import Ints
from gavelsim.simulator.model.text import printable

from .store import Store

if TYPE_CHECKING:
    import pandas
    import pyarrow

STATUSES = ("used", "merged", "abstained", "left out")


@dataclass
class Account:
    """Every row but the header is used as a bid, merged into another, an abstention, or left out.

    Attributes:
        used: How many rows became bids.
        reasons: How many other rows there are of each status and reason.
        notes: What was unclear in the file, and how it was read.
    """

    used: int = 0
    reasons: dict[tuple[str, str], int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _first_lines: dict[int, int] = field(default_factory=dict, init=False, repr=False)
    _store: Store = field(default_factory=Store, init=False, repr=False, compare=False)

    @property
    def counts(self) -> dict[str, int]:
        """How many rows have each status."""
        counts = dict.fromkeys(STATUSES, 0) | {"used": self.used}
        for (status, _), rows in self.reasons.items():
            counts[status] += rows
        return counts

    def record(self, status: str, reason: str, lines: Ints, kept: Ints | None = None) -> None:
        """Note rows that did not become bids; for merged rows, with the lines that were `kept`."""
        if len(lines):
            self.reasons[status, reason] = self.reasons.get((status, reason), 0) + len(lines)
            code, first = list(self.reasons).index((status, reason)), int(lines.min())
            self._first_lines[code] = min(self._first_lines.get(code, first), first)
            self._store.append("line", lines)
            self._store.append("reason", np.full(len(lines), code, np.int16))
            self._store.append("kept", np.zeros_like(lines) if kept is None else kept)

    def rows(self) -> "pandas.DataFrame":
        """Return each row that did not become a bid: its `line`, `status`, `reason` and `kept_line`."""
        frame = self.table().sort_by("line").to_pandas()
        return frame.astype({"status": str, "reason": str, "kept_line": "Int64"})

    def table(self) -> "pyarrow.Table":
        """Return the same rows in no set order, mapped from disk."""
        import pyarrow as pa

        line, code, kept = (
            self._store.read(name) if self.reasons else np.empty(0, np.int64)
            for name in ("line", "reason", "kept")
        )
        status, reason = (
            pa.array([pair[side] for pair in self.reasons], pa.string()).dictionary_encode().take(code)
            for side in (0, 1)
        )
        return pa.table(
            {"line": line, "status": status, "reason": reason, "kept_line": pa.array(kept, mask=kept == 0)}
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the counts, the reasons with their first lines, and the notes, as data for JSON."""
        reasons = [
            {"status": status, "reason": reason, "rows": rows, "first_line": self._first_lines[code]}
            for code, ((status, reason), rows) in enumerate(self.reasons.items())
        ]
        return {"rows": self.counts, "reasons": reasons, "notes": self.notes}

    def __str__(self) -> str:
        return told(self.to_dict())


def told(account: Mapping[str, Any]) -> str:
    """Put what `Account.to_dict` returns into words."""
    lines = [f"{sum(account['rows'].values()):,} rows: {account['rows']['used']:,} used as bids"]
    lines += [
        "  {rows:,} {status}: {reason} (first on line {first_line})".format(**each)
        for each in account["reasons"]
    ]
    return "\n".join(map(printable, lines + account["notes"]))
