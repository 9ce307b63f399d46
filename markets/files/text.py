"""Writing cells, users' text and settings as text."""

import json
import re
import unicodedata
from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np

LOST_DIGITS = 1e15
"""From here up, a spreadsheet's number no longer holds every digit of an id."""


def cell_text(cell: Any, number: bool = False) -> str | None:
    """Write a cell as text. In a column of numbers, a float gets an exponent, which no locale misreads."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and number:
        return f"{cell:.17e}"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < LOST_DIGITS else f"{cell:.15e}"
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):  # NumPy's own text names types
        plain = [each.item() if isinstance(each, np.generic) else each for each in cell]
        return str(tuple(plain) if isinstance(cell, tuple) else plain)
    return str(cell)


def tidy_name(name: str) -> str:
    """Spell a name as a cell would be: with one kind of accent and of space, and no outer spaces."""
    return re.sub(r"[^\S\t\r\n]", " ", unicodedata.normalize("NFC", name)).strip(" \t\r\n\0\ufeff")


def quoted(text: object) -> str:
    """Return the start of a user's text, in quotes, for a message."""
    shown = str(text)
    return json.dumps(shown if len(shown) <= 60 else shown[:60] + "…", ensure_ascii=False)


def some(names: Collection[str], most: int = 12) -> str:
    """List the first of some names, for a message."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, islice(names, most))) + rest


def option(name: str, value: object = None) -> str:
    """Spell a setting for a message, as both the command line and Python take it."""
    flag = "--" + name.replace("_", "-")
    return f"{flag} ({name}=True)" if value is None else f"{flag} {value} ({name}={value!r})"
