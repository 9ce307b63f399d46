"""Finding a table's header, and the user's columns in it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gavelsim.simulator import InputError

from .layout import COLUMN_LIMIT, Layout
from .text import option, quoted

HEAD_ROWS = 200
"""How far down a header may be."""

_ASIDES = 8

Row = tuple[int, Sequence[Any]]
"""A line's number and its cells."""


class TooWide(InputError):
    """A row has more cells than a table may."""


@dataclass(frozen=True)
class Header:
    """Where a table starts, and where its columns are.

    Attributes:
        names: Every column's name; where there is no header, its position.
        positions: Each role's column, from 0. The role "first" is the table's leftmost column, and
            "aside 1" and the like are the next few that have no role, where a total may have its label.
        line: The header's line, or 0 for none.
        above: How many lines come before the header or, without one, before the first row.
    """

    names: list[str]
    positions: dict[str, int]
    line: int = 0
    above: int = 0

    @classmethod
    def of(cls, names: Sequence[Any], layout: Layout, source: str, line: int = 0, above: int = 0) -> "Header":
        """Place the layout's columns among these names."""
        texts = _texts(names)
        positions = {role: _position(texts, column, source) for role, column in layout.columns.items()}
        for role in (*layout.auction_roles, *layout.feature_roles, "bidder", "quantity", "side", "goods"):
            if positions.get(role) == positions["bid"]:
                raise InputError(
                    f"{role.split()[0]} and bid are both the column {quoted(texts[positions['bid']])}"
                )
        first = next((position for position, name in enumerate(texts) if name), 0)
        positions["first"] = first
        unused = [position for position in range(first, len(texts)) if position not in positions.values()]
        return cls(texts, positions | {f"aside {each}": each for each in unused[:_ASIDES]}, line, above)

    def name(self, role: str) -> str:
        """Return what the file calls a role's column."""
        return self.names[self.positions[role]]


def is_aside(role: str) -> bool:
    """Whether a column is read only to see what kind of row each is."""
    return role.startswith(("first", "aside"))


def check_width(columns: int, source: str, line: int) -> None:
    """Refuse a table of too many columns."""
    if columns > COLUMN_LIMIT:
        raise TooWide(f"{source} has more than {COLUMN_LIMIT:,} columns by line {line}, which is the limit")


@lru_cache(4096)
def loosely(name: str) -> str:
    """Return a name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def names_found(cells: Sequence[Any], layout: Layout) -> int:
    """Count the columns that the layout calls by name and this row has."""
    names = {loosely(text) or text for text in _texts(cells)}
    return sum((loosely(column) or column) in names for column in named_columns(layout))


def named_columns(layout: Layout) -> list[str]:
    """Return the columns that are given by name, not by position."""
    return [column for column in layout.columns.values() if not column.isdecimal()]


def likeliest_header(head: list[Row], layout: Layout) -> Row:
    """Return the first of the rows with most of the named columns; of those, one with most cells."""
    if layout.header:
        return next((row for row in head if row[0] == layout.header), (layout.header, []))
    widest = max((filled(cells) for _, cells in head), default=0)
    return max(
        head, key=lambda row: (names_found(row[1], layout), 2 * filled(row[1]) > widest), default=(1, [])
    )


def filled(cells: Sequence[Any]) -> int:
    """Count the cells that hold something."""
    return sum(map(bool, _texts(cells)))


def find_header(head: list[Row], layout: Layout, source: str) -> Header:
    """Find the header among a table's first rows, or where the rows start if it has none."""
    if not any(filled(cells) for _, cells in head):
        raise InputError(f"{source} is empty")
    if layout.header or (layout.header is None and named_columns(layout)):
        line, cells = likeliest_header(head, layout)
        return Header.of(cells, layout, source, line, line - 1)
    line, cells = head[0] if layout.header == 0 else _first_with_a_bid(head, layout, source)
    width = max(len(cells), max(filled(cells) for _, cells in head[:20]))
    return Header.of(range(1, width + 1), layout, source, 0, line - 1)


def _first_with_a_bid(head: list[Row], layout: Layout, source: str) -> Row:
    column = int(layout.columns["bid"]) - 1
    for line, cells in head:
        texts = _texts(cells)
        if len(texts) > 2 and texts in ([str(n + base) for n in range(len(texts))] for base in (0, 1)):
            raise InputError(
                f"{source}, line {line}, could be a header or a bid: "
                f"say which with {option('header', line)} or {option('header', 0)}"
            )
        if 0 <= column < len(texts) and re.fullmatch(
            r"(\W*|[A-Z]{3} )\d[\d\W]*(e.?\d+|[A-Z]{3})?", texts[column]
        ):
            return line, cells
    return head[0]


def _texts(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _matches(names: list[str], column: str) -> list[int]:
    for fold in (str.strip, str.casefold, loosely):
        wanted = fold(column)
        if wanted and (found := [position for position, name in enumerate(names) if fold(name) == wanted]):
            return found
    return []


def _position(names: list[str], column: str, source: str) -> int:
    found = _matches(names, column)
    if len(found) > 1:
        places = " and ".join(str(position + 1) for position in found)
        raise InputError(
            f"{source} has {quoted(column)} as columns {places}: give the one you mean by position"
        )
    if found:
        return found[0]
    if column.isdecimal() and 1 <= int(column) <= len(names):
        return int(column) - 1
    known = [name[:60] for name in names if name]
    listed = ", ".join(known[:60]) + (", …" if len(known) > 60 else "")
    raise InputError(f"{source} has no column {quoted(column)}; its columns are {listed}")
