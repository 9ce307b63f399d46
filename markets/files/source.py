"""What the reader of every format gives: batches of the wanted cells, each row with its line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from .headers import Header, Row, filled
from .layout import NUMBER_ROLES
from .text import cell_text

BATCH_ROWS = 262_144
_SLOW_BATCH_ROWS = 32_768


@dataclass(frozen=True)
class Source:
    """An open table.

    Attributes:
        name: What messages call it.
        header: Its columns.
        batches: Its rows: `line`, a column for each role, and perhaps two flags for a row with
            more or fewer cells than the header: `note` if it is prose, and otherwise `misshapen`.
        unit: What `line` counts, from 1: "line" or "row".
        decimal_point: Whether the format implies that 1.234 is a little over 1.
    """

    name: str
    header: Header
    batches: Iterator[pa.Table]
    unit: str = "line"
    decimal_point: bool = True

    def at(self, line: int) -> str:
        """Name a place for a message."""
        return f"{self.name}, {self.unit} {line}"


def gather(rows: Iterable[Row], header: Header, ragged: bool = False) -> Iterator[pa.Table]:
    """Batch rows that come one at a time. Unless they may be `ragged`, each must be as wide as the header."""
    rows = iter(rows)
    width = max((position + 1 for position, name in enumerate(header.names) if name), default=0)
    while batch := list(islice(rows, _SLOW_BATCH_ROWS)):
        columns = {"line": pa.array([line for line, _ in batch], pa.int64())}
        table = [cells for _, cells in batch]
        if not ragged:
            fits = [len(cells) >= width and not filled(cells[len(header.names) :]) for cells in table]
            notes = [not fit and _is_note(cells) for fit, cells in zip(fits, table, strict=True)]
            table = [() if note else cells for note, cells in zip(notes, table, strict=True)]
            columns["note"] = pa.array(notes)
            columns["misshapen"] = pa.array(
                [not fit and filled(cells) > 0 for fit, cells in zip(fits, table, strict=True)]
            )
        for role, position in header.positions.items():
            number = role in NUMBER_ROLES
            texts = [cell_text(cells[position], number) if position < len(cells) else None for cells in table]
            columns[role] = pa.array(texts, pa.string())
        yield pa.table(columns)


def _is_note(cells: Sequence[str]) -> bool:
    """Whether a line that doesn't fit the table is a comment or prose, and so cannot be a damaged bid."""
    if not filled(cells):
        return False
    return bool(re.match(r"\s*#(?!\s*\d)", cells[0])) or (len(cells) == 1 and not re.search(r"\d", cells[0]))
