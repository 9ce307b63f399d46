"""Recognising the totals that spreadsheets put among bids."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gavelsim.simulator import InputError, Ints

from .cells import flags
from .source import Source
from .text import quoted

TOTAL = (
    r"(?i)^((.*\s)?(sub-?)?totals?|totals? (for|of) .*|sum|summe|gesamt|.*ergebnis|totaa?le?|合计|合計"
    r"|(grand )?(average|mean|median|count|maximum|minimum)) ?:?$"
)
"""The labels of a row that sums up others."""


@dataclass
class Subtotals:
    """Tells a firm called Total from a line under each auction: only the line is always the others' sum."""

    bidders: pa.Array

    def __post_init__(self) -> None:
        self._suspects = set(np.flatnonzero(flags(pc.match_substring_regex(self.bidders, TOTAL))).tolist())
        self._lines: dict[int, int] = {}

    def watch(self, rows: pa.RecordBatch, starts: Ints) -> None:
        """Look through some whole auctions."""
        if not self._suspects:
            return
        bidder, bids, lines = (rows[name].to_numpy() for name in ("bidder", "bid", "line"))
        found = np.flatnonzero(np.isin(bidder, list(self._suspects)) & ~np.isnan(bids))
        auction = np.searchsorted(starts, found, side="right") - 1
        adds_up = np.isclose(2 * bids[found], np.add.reduceat(np.nan_to_num(bids), starts)[auction])
        self._suspects -= set(bidder[found[~adds_up]].tolist())
        for row in found[np.diff(starts, append=len(rows))[auction] > 2]:  # one equal bid is just a tie
            self._lines.setdefault(int(bidder[row]), int(lines[row]))

    def check(self, source: Source) -> None:
        """Refuse a file that has them, once all its auctions have been seen."""
        if found := self._suspects & set(self._lines):
            raise InputError(
                f"{source.at(self._lines[min(found)])}: the bidder {quoted(self.bidders[min(found)])} always "
                "bids the sum of an auction's other bids. Delete these rows if they are subtotals, or else "
                "rename the bidder"
            )
