"""Traffic that is read from a user's table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gavelsim.simulator import NO_BID, Block, Floats, InputError, Ints, check_count

from ..files.text import quoted
from .advertisers import CLICK, CONVERSION, NAME
from .traffic import DAY, Requests, Traffic, chances_and_clicks, encode_features

if TYPE_CHECKING:
    import pandas as pd

    from ..files.table import Table

_REQUEST = ("request", "request_id", "impression", "impression_id")
_CLOCK = ("time", "timestamp", "tick")
_PARTS = 48


@dataclass
class RecordedTraffic(Traffic):
    """What `read_traffic` returns: each request is a kind of its own.

    Attributes:
        source: What the table was called.
        advertisers: The names that it has.
        times: Each request's, in seconds from the first midnight.
        table: The requests, with advertisers numbered as in `advertisers`.
        repeat: Whether they start again on the day after the last.
    """

    source: str
    advertisers: list[str]
    times: Floats
    table: Requests
    repeat: bool

    transient = ("times",)

    def __post_init__(self) -> None:
        self.rounds = None if self.repeat else len(self.times)
        self._cycle = (self.times[-1] // DAY + 1) * DAY

    def forecast(self) -> Floats:
        parts = (self.times * (_PARTS / DAY)).astype(np.int64)
        covered = (
            np.arange(0, self._cycle / DAY * _PARTS) if self.repeat else np.arange(parts[0], parts[-1] + 1)
        )
        days = np.bincount(covered.astype(np.int64) % _PARTS, minlength=_PARTS)
        return np.bincount(parts % _PARTS, minlength=_PARTS) / np.maximum(days, 1)

    def count(self, days: float) -> int:
        cycles, rest = divmod(days * DAY, self._cycle) if self.repeat else (0, days * DAY)
        return int(cycles * len(self.times) + np.searchsorted(self.times, rest))

    def draw(self, block: Block, time: float) -> tuple[Floats, Ints]:
        cycles, rows = np.divmod(np.arange(block.start, block.stop + 1), len(self.times))
        return self.times[rows] + cycles * self._cycle, rows[:-1]

    def requests(self, advertisers: "pd.DataFrame") -> Requests:
        return self.for_advertisers(list(advertisers.advertiser)).table

    def for_advertisers(self, names: list[str]) -> "RecordedTraffic":
        numbers, table = _numbers_of(self.advertisers, names, self.source), self.table
        if (numbers == np.arange(len(numbers))).all():
            return self
        bidders = numbers[table.bidders]
        order = np.lexsort((bidders, np.arange(len(self.times)).repeat(np.diff(table.starts))))
        clicks = table.clicks[order] if len(table.clicks) > 1 else table.clicks
        table = replace(table, bidders=bidders[order], chances=table.chances[order], clicks=clicks)
        return replace(self, advertisers=[self.advertisers[at] for at in np.argsort(numbers)], table=table)


def read_traffic(
    table: Any,
    features: Sequence[str] = (),
    ticks: int | None = None,
    repeat: bool = False,
    **settings: Any,
) -> RecordedTraffic:
    """Read requests, with each advertiser's true chances on each.

    A *wide* table has a row for each request, and a column for each advertiser with its chance of a
    conversion. A *long* one has a row for each advertiser in each request, and the columns `request`,
    `advertiser`, and `click`, `conversion` or both. An empty cell or a missing row is a request that the
    advertiser does not target. Either may have these columns too:

    | Column | Meaning |
    |---|---|
    | `time` | A date and time, or the seconds from the first midnight |
    | `tick` | In place of that, a part of the day, counted from 0. Its requests are spread evenly over it |
    | `price` | The best bid from outside, in the unit of a bid. No bidder sees it before it bids |

    With neither `time` nor `tick`, the requests are spread evenly over one day.

    Args:
        table: A DataFrame, a dict of columns, or a file's path.
        features: The columns that describe a request. One of text becomes a 0 or 1 for each of its labels.
        ticks: How many ticks a day has. By default the table is one day.
        repeat: Whether the table starts again on the day after its last, so that bidders have time to adapt.
        settings: How a file is written, as in `read_bids`: `separator`, `decimal`, `time_format`,
            `encoding` or `sheet`.
    """
    from ..files.headers import loosely
    from ..files.table import Table

    if hasattr(table, "iloc") and table.index.dtype.kind == "M" and table.index.name is None:
        is_timed = any(loosely(str(name)) in _CLOCK for name in table.keys())
        table = table if is_timed else table.rename_axis("time")
    rows = Table(table, "the table of traffic", ("advertiser", "tick", "time", "request"), settings, True)
    columns = []
    for name in [features] if isinstance(features, str) else features:
        if not (found := rows.find(str(name))):
            raise InputError(
                f"{rows.name} has no column {quoted(name)}; its columns are {', '.join(rows.names[:60])}"
            )
        columns.append(found)
    price, clock, request = rows.find("price"), rows.find(*_CLOCK), rows.find(*_REQUEST)
    # Where no column must be filled, an empty row is a request that nobody targets.
    if clock or request or columns:
        rows.drop_empty_rows()
    encoded, feature_names = encode_features(rows, columns)
    prices = np.nan_to_num(rows.numbers(price, required=False), nan=NO_BID) if price else None
    is_tick = clock is not None and clock == rows.find("tick")
    if ticks is not None and not is_tick:
        raise InputError(f'ticks is given, but {rows.name} has no column "tick"')
    stamps = _stamps(rows, clock, is_tick)
    if named := rows.find(NAME[0]) or rows.find(*NAME[2:]):
        firsts, requests, names, bidders, click, conversion = _long(rows, named)
        rows.refuse_misspellings(
            name for name, *others in (CLICK, CONVERSION, ("price",), _CLOCK) if not rows.find(name, *others)
        )
        by_request = [(clock, stamps), (price, prices), *zip(feature_names, encoded.T, strict=True)]
        _check_constant(rows, by_request, firsts[requests])
    else:
        names = [name for name in rows.names if name not in (clock, price, request, *columns)]
        firsts, (requests, bidders, conversion), click = np.arange(len(rows)), _wide(rows, names), np.ones(1)
    order = np.argsort(stamps[firsts], kind="stable")
    firsts, places = firsts[order], np.argsort(order).astype(np.int32)[requests]
    is_sorted = (np.diff(places * np.int64(len(names)) + bidders) > 0).all()
    pairs = slice(None) if is_sorted else np.lexsort((bidders, places))
    chances, clicks = chances_and_clicks(click[pairs] if len(click) > 1 else click, conversion[pairs])
    starts = np.r_[0, np.bincount(places, minlength=len(firsts)).cumsum()]
    prices = None if prices is None else prices[firsts]
    found_requests = Requests(encoded[firsts], feature_names, starts, bidders[pairs], chances, clicks, prices)
    times = stamps[firsts] if clock and not is_tick else _spread_over_ticks(stamps[firsts], ticks)
    return RecordedTraffic(rows.name, names, times, found_requests, bool(repeat))


def _check_constant(rows: "Table", columns: list[tuple[str | None, Any]], firsts: Ints) -> None:
    """Refuse a column that differs within a request, given the first row of each row's request."""
    for name, column in columns:
        for row in np.flatnonzero(column != column[firsts])[:1] if name else ():
            raise InputError(f"{rows.at(row)}: {quoted(name)} differs from an earlier row of that request")


def _stamps(rows: "Table", column: str | None, is_tick: bool) -> Floats:
    """Return each row's tick, or its seconds from the first midnight."""
    if column is None:
        return np.zeros(len(rows))
    if is_tick:
        stamps = rows.numbers(column)
        for row in np.flatnonzero(stamps % 1)[:1]:
            raise InputError(
                f"{rows.at(row)}: {quoted(column)} is {stamps[row]:g}, and must be a whole number"
            )
        return stamps
    stamps = rows.seconds(column)
    return stamps - stamps.min() // DAY * DAY


def _spread_over_ticks(stamps: Floats, ticks: int | None) -> Floats:
    _, firsts, groups, counts = np.unique(stamps, return_index=True, return_inverse=True, return_counts=True)
    within = (np.arange(len(stamps)) - firsts[groups] + 0.5) / counts[groups]
    return (stamps + within) * (DAY / (stamps[-1] + 1 if ticks is None else check_count("ticks", ticks, 1)))


def _wide(rows: "Table", names: list[str]) -> tuple[Any, Any, Floats]:
    """Return each pair's request, advertiser and chance."""
    if not names:
        raise InputError(f'{rows.name} needs a column for each advertiser, or else the column "advertiser"')
    chances = np.empty((len(rows), len(names)))
    for at, name in enumerate(names):
        try:
            chances[:, at] = rows.numbers(name, 0, 1, required=False)
        except InputError as error:
            raise InputError(f"{error}. If that column is not an advertiser's, list it in features") from None
    targets = ~np.isnan(chances)
    requests = np.arange(len(rows), dtype=np.int32).repeat(targets.sum(axis=1))
    return (
        requests,
        np.broadcast_to(np.arange(len(names), dtype=np.int32), targets.shape)[targets],
        chances[targets],
    )


def _long(rows: "Table", named: str) -> tuple[Ints, Any, list[str], Any, Floats, Floats]:
    """Return requests' first rows; rows' requests; the names; and rows' advertisers and two chances."""
    request, stages = rows.find(*_REQUEST), (rows.find(*CLICK), rows.find(*CONVERSION))
    if not request or not any(stages):
        needed = '"click" or "conversion"' if request else '"request"'
        raise InputError(f"{rows.name} has no column {needed}; its columns are {', '.join(rows.names[:60])}")
    coded = rows.texts(named).dictionary_encode()
    requests, bidders = rows.texts(request).dictionary_encode().indices.to_numpy(), coded.indices.to_numpy()
    is_repeated = np.ones(len(rows), bool)
    is_repeated[np.unique(requests * np.int64(len(coded.dictionary)) + bidders, return_index=True)[1]] = False
    for row in np.flatnonzero(is_repeated)[:1]:
        raise InputError(
            f"{rows.at(row)}: the advertiser {quoted(coded[row].as_py())} is in that request twice"
        )
    click, conversion = (rows.numbers(each, 0, 1) if each else np.ones(len(rows)) for each in stages)
    firsts = np.unique(requests, return_index=True)[1]
    return firsts, requests, coded.dictionary.to_pylist(), bidders, click, conversion


def _numbers_of(names: list[str], known: list[str], source: str) -> Any:
    """Return each name's place among those known. Names may all have a prefix more, as "a7" has for "7"."""
    places, prefix = {name: at for at, name in enumerate(known)}, os.path.commonprefix(names)
    cut = max(range(len(prefix) + 1), key=lambda cut: sum(name[cut:] in places for name in names))
    for name in [name for name in names if name[cut:] not in places][:1]:
        raise InputError(
            f"{source} has the advertiser {quoted(name)}, which is not in the table of advertisers. If it "
            "is a column that describes the request, list it in features"
        )
    present = {name[cut:] for name in names}
    for name in [name for name in known if name not in present][:1]:
        raise InputError(f"the advertiser {quoted(name)} is in the table of advertisers, and not in {source}")
    return np.array([places[name[cut:]] for name in names], np.int32)
