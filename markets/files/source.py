"""What the reader of every format gives: batches of the wanted cells, each row with its line."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from .headers import Header, Row, filled, is_aside
from .layout import NUMBER_ROLES
from .text import cell_text

BATCH_ROWS = 262_144
BATCH_BYTES = 16 * 2**20
_SLOW_BATCH_ROWS = 32_768

LABEL_LENGTH = 120
"""How much is read of a cell that can only be a label."""

TRAILER = (
    r"(?i:^([*©]+ |(sources?|notes?) ?:|end of |(generated|printed|exported|downloaded)\b|page \d|copyright"
    r"|\(?\d+ (rows?|records?)\b))"
)
"""How the lines start that reports put under a table."""


@dataclass(frozen=True)
class Source:
    """An open table.

    Attributes:
        name: What messages call it.
        header: Its columns.
        batches: Its rows: `line`, a column for each role, and perhaps two for a row with more or fewer
            cells than the header: the flag `note` if it is prose, and otherwise its words, as `misshapen`.
        unit: What `line` counts, from 1: "line" or "row".
        decimal_point: Whether the format implies that 1.234 is a little over 1.
        on_sale: The goods, if the format lists them.
    """

    name: str
    header: Header
    batches: Iterator[pa.Table]
    unit: str = "line"
    decimal_point: bool = True
    on_sale: list[str] | None = None

    def at(self, line: int) -> str:
        """Name a place for a message."""
        return f"{self.name}, {self.unit} {line}"


def gather(rows: Iterable[Row], header: Header, ragged: bool = False) -> Iterator[pa.Table]:
    """Batch rows that come one at a time. Unless they may be `ragged`, each must be as wide as the header."""
    width = max((position + 1 for position, name in enumerate(header.names) if name), default=0)
    picks = [
        (position, role in NUMBER_ROLES, LABEL_LENGTH if is_aside(role) else None)
        for role, position in header.positions.items()
    ]
    texts = [(role, pa.string()) for role in header.positions]
    schema = pa.schema([("line", pa.int64()), ("note", pa.bool_()), ("misshapen", pa.string()), *texts])
    batch: list[tuple[Any, ...]] = []
    size = 0
    for line, cells in rows:
        fits = ragged or (len(cells) >= width and not filled(cells[len(header.names) :])) or not filled(cells)
        note = not fits and _is_note(cells)
        picked = [
            (cell_text(cells[position], number) or "")[:length] if position < len(cells) else ""
            for position, number, length in picks
        ]
        batch.append((line, note, None if fits or note else words_of(cells), *picked))
        size += sum(map(len, picked))
        if len(batch) == _SLOW_BATCH_ROWS or size > BATCH_BYTES:
            yield pa.table(list(zip(*batch, strict=True)), schema=schema)
            batch, size = [], 0
    if batch:
        yield pa.table(list(zip(*batch, strict=True)), schema=schema)


def words_of(cells: Sequence[str]) -> str:
    """Return the words in some cells, each with a space on either side."""
    return " ".join(["", *re.findall(r"\w+", unicodedata.normalize("NFC", " ".join(cells))), ""])


def _is_note(cells: Sequence[str]) -> bool:
    """Whether a line that doesn't fit the table is a comment or prose, and so cannot be a damaged bid."""
    if re.match(r"\s*#(?!\s*\d)", cells[0]):
        return True
    return len(cells) == 1 and bool(re.match(TRAILER, cells[0]) or not re.search(r"\d", cells[0]))
