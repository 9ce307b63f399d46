"""Leaving out what people put around a table's bids: blank rows, notes, more headers and labelled totals."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gavelsim.simulator import InputError

from .cells import CURRENCY, flags, raw_bytes
from .headers import is_aside, loosely
from .rows import Rows
from .source import TRAILER, Source
from .text import option, quoted
from .totals import Mark, close

_SUM = (
    r"(sub[- ]?)?totals?|sum|(zwischen|gesamt)?summe|gesamt|[a-z]*ergebnis|totaa?le?|итого|[合小总總][计計]"
)
_MEAN = "average|mean|avg"
_STATISTIC = f"{_MEAN}|median|count|maximum|minimum"
_WORD = f"{_SUM}|{_STATISTIC}"
_OF_WHAT = rf"amounts?|bids?|values?|prices?|costs?|revenue|sum|rows|records|lots|in|général|(?-i:{CURRENCY})"
TOTAL_LABEL = (
    rf"(?i)^\W*((grand|overall|net|running|auction|lot|bid|row|record) )?({_WORD})(\W+({_OF_WHAT}))*\W*$"
    r"|^((sub-?|grand )?totals?|sum) (for|of) |^(number|no\.) of (bid|row|record|auction|lot)"
)
"""A cell that says only that its row sums up others."""

_NO_NAME = r"(?i)sub.?total|totals?[ :]| total|gesamt|ergebnis|итого|[计計]"
"""Those labels that no bidder would be called."""

_FIGURE = (
    r"(?i)^\W*((high(est)?|low(est)?|winning|best|m(ax|in)(imum)?|median|reserve) (bid|price|offer)"
    r"|maximum|minimum|median|(engineer\W?s )?estimate)\W*$"
)
"""What a summary of an auction puts in place of a bidder, where no sum can show it up."""

_LETTERS = "a-zA-ZÀ-ɏЀ-ӿ"  # the class of all letters is slow to compile, at every use
_MENTION = rf"(?i)(^|[^{_LETTERS}])({_WORD}|number of|no\. of)([^{_LETTERS}]|$)"
_TITLE = rf"(?i)^(mean|median|count|maximum|minimum) [{_LETTERS}]"  # as of a film
_SHAPES = (f"[{_LETTERS}]{{3}}", r"\S\s+\S|:")  # a word, and prose
_SAMPLE = 1_000


class Dressing:
    """Takes such rows out of a file's batches, and marks the doubtful ones for `Subtotals` to test."""

    def __init__(self) -> None:
        self._earlier_ids = pa.array([], pa.string())
        self._bids_seen, self._sum_of_bids = 0, 0.0
        self._filled_less_empty: Counter[str] = Counter()

    def remove(self, rows: Rows) -> None:
        """Leave out the rows that their text shows to be no bids."""
        if "note" in rows.cells:
            rows.leave_out(flags(rows.cells["note"]), "a note")
        if rows.cells["bid"].null_count:
            rows.leave_out(rows.empty("first", "misshapen", *rows.layout.columns), "blank")
        if rows.cells["bid"].type == pa.string() and b"-" in raw_bytes(rows.cells["bid"]):
            rule = [
                rows.empty(role) | rows.matching(role, "^-+$") for role in ("first", *rows.layout.columns)
            ]
            rows.leave_out(np.all(rule, axis=0) & rows.empty("misshapen") & ~rows.empty("first"), "blank")
        _remove_headers(rows)
        if not rows.layout.no_totals:
            self._mark(rows)
            rows.leave_out(self._totals(rows), "a total")
        if rows.cells["bid"].null_count:
            rows.leave_out(self._notes(rows), "a note")

    def refuse_strays(self, rows: Rows) -> None:
        """Refuse an amount that no bidder offers, under words where the other rows have ids."""
        key = _key(rows)
        if "mark" in rows.cells:
            marks = rows.cells["mark"].to_numpy()
            doubtful = (marks > Mark.NONE) & rows.empty("bidder") & ~rows.empty("bid")
            if doubtful.any() and (key != "auction" or "bidder" not in rows.cells):  # a gap then says little
                doubtful &= rows.matching(key, _MENTION) & ~rows.matching(key, _TITLE)
            strays = self._unlike_ids(rows, doubtful)
            if (marks >= Mark.LABEL).any():
                strays |= _may_be_a_kind(rows)
            if strays.any():
                why = f": if it is a bid's, say {option('no_totals')}"
                rows.reject_cells(strays, key, "may be the label of a total", why)
        if rows.cells[key].type == pa.string():
            ids = rows.cells[key][-_SAMPLE:].filter(pa.array(~rows.empty("bid")[-_SAMPLE:]))
            self._earlier_ids = pa.concat_arrays([self._earlier_ids, ids])[-_SAMPLE:]

    def remove_grand_total(self, rows: Rows) -> None:
        """Leave out a labelled total that has ids, as when every column was summed, by its amount."""
        if "mark" not in rows.cells or not len(rows):
            return
        bids = rows.cells["bid"].to_numpy()
        bids = np.where(np.isnan(bids), 0.0, bids)
        row = int(np.argmax(bids))
        if self._bids_seen + row > 1 and close(bids[row], self._sum_of_bids + bids[:row].sum()):
            rows.leave_out(rows.matching(_key(rows), TOTAL_LABEL) & (np.arange(len(bids)) == row), "a total")
        self._bids_seen += len(bids)
        self._sum_of_bids += bids.sum()

    def _mark(self, rows: Rows) -> None:
        marks, bids = np.zeros(len(rows), np.int8), ~rows.empty("bid")
        others = [
            role for role in rows.cells if is_aside(role) or role.startswith(("auction", "segment", "goods"))
        ]
        for role in ["bidder"] if "bidder" in rows.cells else others:
            gaps = rows.empty(role)
            self._filled_less_empty[role] += int(bids.sum() - 2 * (gaps & bids).sum())
            if role == "bidder" or self._filled_less_empty[role] >= 0:
                marks[gaps] = Mark.GAP
        for role in (*others, "bidder"):
            if _mentions(rows.cells.get(role)):
                labels = rows.matching(role, TOTAL_LABEL)
                mentions = labels | (rows.matching(role, _MENTION) & ~rows.matching(role, _TITLE))
                marks[mentions] = Mark.BIDDER if role == "bidder" else Mark.MENTION
                marks[labels & (role != "bidder")] = Mark.LABEL
                marks[mentions & rows.matching(role, rf"(?i)^({_MEAN})\b")] = Mark.MEAN
        rows.cells["mark"] = pa.array(marks)

    def _totals(self, rows: Rows) -> np.ndarray:
        """Find rows labelled as totals. Total is also a firm's name, so a row with ids of its own stays."""
        labelled = rows.cells["mark"].to_numpy() > Mark.GAP
        if not labelled.any():
            return labelled
        in_bidder = rows.matching("bidder", TOTAL_LABEL)
        totals, nameless = in_bidder & rows.matching("bidder", _NO_NAME), in_bidder | rows.empty("bidder")
        for role in rows.layout.auction_roles:
            totals |= nameless & (rows.empty(role) | self._labels(rows, role))
        if not rows.layout.auction_roles:  # the label must be the row's first cell
            positions = rows.source.header.positions
            for role in sorted(positions, key=positions.__getitem__):
                if positions[role] != positions.get("bidder"):
                    totals |= nameless & self._labels(rows, role)
                nameless &= rows.empty(role)
        return labelled & totals & ~_may_be_a_kind(rows)

    def _labels(self, rows: Rows, role: str) -> np.ndarray:
        """Find cells such as "Grand total", and "A total" where A is another row's id."""
        labels = rows.matching(role, TOTAL_LABEL)
        if rows.matching(role, _MENTION).any():
            cells = rows.cells[role]
            rest = pc.replace_substring_regex(cells, rf"(?i)^({_WORD}):? | ({_WORD}):?$", "")
            known = pc.is_in(rest, pa.concat_arrays([self._earlier_ids, cells]))
            labels |= flags(pc.and_(known, pc.not_equal(rest, cells)))
        return labels

    def _notes(self, rows: Rows) -> np.ndarray:
        positions, key = rows.source.header.positions, _key(rows)
        bidless, nameless = rows.empty("bid", "misshapen"), rows.empty("bidder")
        alone = rows.empty(*(role for role in positions if positions[role] != positions["first"]))
        notes = (nameless | alone) & rows.matching("first", rf"^#\s*\D|{TRAILER}")
        if key == "auction":
            notes |= (nameless | alone) & rows.empty(*rows.layout.auction_roles)
        prose = (nameless & alone) | rows.matching("first", TRAILER)
        return bidless & (notes | self._unlike_ids(rows, bidless & prose))

    def _unlike_ids(self, rows: Rows, doubtful: np.ndarray) -> np.ndarray:
        """Find which of some rows have words or prose, in a column where no row with a bid has."""
        cells, unlike = rows.cells[_key(rows)], np.zeros(len(rows), bool)
        if not doubtful.any() or cells.type != pa.string():
            return unlike
        repeated = flags(pc.equal(cells[1:], cells[:-1]))  # the rows of one auction
        doubtful = doubtful & ~np.append(repeated, False) & ~np.append(False, repeated)
        sure = ~doubtful & ~rows.empty("bid") & ~rows.matching(_key(rows), TOTAL_LABEL)
        ids = pa.concat_arrays([self._earlier_ids, cells.filter(pa.array(sure))])
        for shape in _SHAPES:
            found = doubtful & rows.matching(_key(rows), shape)
            if (
                found.any()
                and ids.null_count < len(ids)
                and not pc.match_substring_regex(ids, shape).true_count
            ):
                unlike |= found
        return unlike


def refuse_figures(source: Source, bidders: pa.Array) -> None:
    """Refuse a file with a bidder such as "Winning bid", whose rows may repeat a bid or be the only copy."""
    for name in bidders.filter(pc.match_substring_regex(bidders, _FIGURE))[:1].to_pylist():
        raise InputError(
            f"{source.name} has a bidder called {quoted(name)} in column {source.header.name('bidder')}. "
            f"Delete its rows if they are no bids, or say that they are with {option('no_totals')}"
        )


def _key(rows: Rows) -> str:
    """Return the column that tells auctions apart."""
    return "auction" if "auction" in rows.cells else "first"


def _may_be_a_kind(rows: Rows) -> np.ndarray:
    """Find full rows that start with a word such as "maximum", which is also a kind of bid."""
    gaps = np.any([rows.empty(role) for role in rows.source.header.positions], axis=0)
    return rows.matching(_key(rows), f"(?i)^({_STATISTIC})$") & rows.empty("bidder") & ~gaps


def _mentions(column: pa.Array | None) -> bool:
    """Search all of a column's text at once, which is far quicker than cell by cell."""
    if column is None or column.type != pa.string() or not len(column):
        return False
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(column)], column.fill_null("")), "\n")
    return bool(pc.match_substring_regex(whole, _MENTION).true_count)


def _remove_headers(rows: Rows) -> None:
    header = rows.source.header
    if not header.line or rows.cells["bid"].type != pa.string():
        return
    again = flags(pc.equal(rows.cells["bid"], header.name("bid")))
    for role in rows.layout.columns if again.any() else ():
        names, wanted = rows.cells[role].filter(again), header.name(role)
        for name in names.unique().to_pylist():
            if loosely(str(name or "")) != loosely(wanted):
                line = rows.lines[again][names.to_pylist().index(name)]
                raise InputError(
                    f"{rows.source.at(line)}: a second header has {quoted(name or '')} where the first "
                    f"has {quoted(wanted)}. Give the tables the same columns, in the same order"
                )
    rows.leave_out(again, "a repeated header")
