"""What became of every row of a bid file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from gavelsim.simulator import Ints

from .store import Store

if TYPE_CHECKING:
    import pandas
    import pyarrow

STATUSES = ("used", "merged", "abstained", "left out")
_BATCH_ROWS = 1_000_000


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
    _store: Store = field(default_factory=Store, repr=False, compare=False)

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
            self._store.append("line", lines)
            self._store.append(
                "reason", np.full(len(lines), list(self.reasons).index((status, reason)), np.int16)
            )
            self._store.append("kept", np.zeros_like(lines) if kept is None else kept)

    def rows(self) -> "pandas.DataFrame":
        """Return each row that did not become a bid: its `line`, `status`, `reason` and `kept_line`."""
        import pyarrow as pa

        frame = pa.concat_tables(self.batches()).sort_by("line").to_pandas()
        return frame.astype({"kept_line": "Int64"})

    def batches(self) -> Iterator["pyarrow.Table"]:
        """Yield the same rows in no set order, in at least one batch."""
        import pyarrow as pa

        statuses, reasons = (pa.array([pair[side] for pair in self.reasons], pa.string()) for side in (0, 1))
        for start in range(0, max(self._store.length("line"), 1), _BATCH_ROWS):
            line, code, kept = (
                self._store.read(name, start, start + _BATCH_ROWS) if self.reasons else np.empty(0, np.int64)
                for name in ("line", "reason", "kept")
            )
            yield pa.table(
                {
                    "line": line,
                    "status": statuses.take(code),
                    "reason": reasons.take(code),
                    "kept_line": pa.array(kept, mask=kept == 0),
                }
            )

    def __str__(self) -> str:
        lines = [f"{sum(self.counts.values()):,} rows: {self.used:,} used"]
        lines += [f"  {rows:,} {status}: {reason}" for (status, reason), rows in self.reasons.items()]
        return "\n".join(lines + self.notes)
