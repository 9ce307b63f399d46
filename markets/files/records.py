"""JSON: an object on each line, or an array of objects."""

import json
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any, TextIO

from gavelsim.simulator import InputError

from .delimited import LINE_LIMIT, whole_lines
from .headers import Header, check_width, loosely
from .layout import Layout
from .source import Source, gather

_KEYED_RECORDS = 10_000

Records = Iterator[tuple[int, dict[str, Any]]]


def open_json(text: TextIO, name: str, layout: Layout) -> Source:
    """Start reading. The keys of the first objects are the columns."""
    is_array = text.read(4096).lstrip().startswith("[")
    read = _elements if is_array else _lines
    text.seek(0)
    keys = _keys(islice(read(text, name), _KEYED_RECORDS), name)
    text.seek(0)
    header = Header.of(keys, layout, name)
    used, known = {position: keys[position] for position in header.positions.values()}, set(keys)

    def cells(record: dict[str, Any]) -> list[Any]:
        row: list[Any] = [None] * (max(used) + 1)
        for position, key in used.items():
            spellings = (each for each in record if each not in known and loosely(each) == loosely(key))
            cell = record[key] if key in record else record.get(next(spellings, key))
            row[position] = float(cell) if isinstance(cell, Decimal) else cell
        return row

    rows = ((line, cells(record)) for line, record in read(text, name))
    return Source(name, header, gather(rows, header, ragged=True), "row" if is_array else "line")


def _keys(records: Records, name: str) -> list[str]:
    """Return the keys as they appear. Spellings of one name are one key, unless an object has both."""
    keys: dict[str, None] = {}
    both = False
    for line, record in records:
        keys |= dict.fromkeys(record)
        check_width(len(keys), name, line)
        both = both or len(set(map(loosely, record))) < len(record)
    if not keys:
        raise InputError(f"{name} is empty")
    first_spellings = {loosely(key): key for key in reversed(keys)}
    return [key for key in keys if both or first_spellings[loosely(key)] == key]


def _lines(text: TextIO, name: str) -> Records:
    for line, content in enumerate(whole_lines(text, name), 1):
        try:
            record = json.loads(content) if content.strip() else {}
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, line {line}, is not a JSON object: give one on each line, or an array of them"
            )
        yield line, record


def _elements(text: TextIO, name: str) -> Records:
    import ijson

    feed = _Feed(text, name)
    try:
        for row, record in enumerate(ijson.items(feed, "item"), 1):
            if not isinstance(record, dict):
                raise InputError(f"{name}, row {row}, is not a JSON object: the array needs one for each bid")
            feed.pending = 0
            yield row, record
    except ijson.JSONError as error:
        raise InputError(
            f"{name} is not valid JSON, which has no NaN, comments or last comma: {error}"
        ) from None


class _Feed:
    """Hands text to the parser, and refuses an endless object before it fills memory."""

    def __init__(self, text: TextIO, name: str) -> None:
        self.text, self.name, self.pending = text, name, 0

    def read(self, size: int) -> bytes:
        if self.pending > LINE_LIMIT:
            raise InputError(
                f"{self.name} has an object of more than {LINE_LIMIT:,} characters, which is the limit"
            )
        self.pending += size
        return self.text.read(size).encode()
