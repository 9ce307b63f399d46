"""A file of bids, read and ready to replay."""

import hashlib
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gavelsim.simulator import NO_BID, InputError, Ints

from .account import Account
from .layout import NAME_LIMIT, Layout
from .store import Store
from .text import some

if TYPE_CHECKING:
    import pandas
    import pyarrow

_PRIOR_BIDS = 1_000_000


@dataclass(frozen=True, eq=False)
class BidLog:
    """Auctions in order, with each bidder's best bid or its steps. `read_bids` makes one.

    It never changes, and keeps its bids in temporary files, so copies share it. Stored with a run
    or sent to another process, it names its file, which must not change; a DataFrame's bids go along.

    Attributes:
        name: The file's name.
        layout: How it was read.
        auctions: How many auctions it has.
        account: What became of every row.
        seats: The most bidders in one auction.
        steps: The most steps in one bid; 0 if the bids have no quantities. A package counts as one.
        highest: The highest bid.
        dated: Whether the times are dates.
        path: Where the file is; None for a DataFrame.
        sha256: The file's digest when it was read.
        rows: The most steps or packages in one auction.
        goods: The names of the goods, if the bids are for packages.
        many_units: With two sides, the first line that gives a bidder more or less than one unit, if any.
    """

    name: str
    layout: Layout = field(repr=False)
    auctions: int
    account: Account = field(repr=False)
    seats: int = field(repr=False)
    steps: int = field(repr=False)
    highest: float = field(repr=False)
    dated: bool = field(repr=False)
    path: Path | None = field(repr=False)
    sha256: str | None = field(repr=False)
    store: Store = field(repr=False)
    rows: int = field(default=0, repr=False)
    goods: list[str] | None = field(default=None, repr=False)
    many_units: str | None = field(default=None, repr=False)

    def __deepcopy__(self, memo: dict[int, Any]) -> "BidLog":
        return self

    def __getstate__(self) -> dict[str, Any]:
        kept = ("path", "layout", "sha256") if self.path else [each.name for each in fields(self)]
        return {name: getattr(self, name) for name in kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["path"]:
            _check_unchanged(state["path"], state["sha256"])
            state = vars(read_bids(state["path"], **vars(state["layout"])))
        vars(self).update(state)

    def labels(self, rounds: Ints, detailed: bool = False) -> dict[str, "pyarrow.Array"]:
        """Return these rounds' `auction` ids and, if `detailed`, their first `line`, `date` and `segment`."""
        import pyarrow as pa

        start, stop = (int(rounds.min()), int(rounds.max()) + 1) if len(rounds) else (0, 0)
        labels = {"auction": self.store.read_text("auction", start, stop)}
        if detailed:
            labels["line"] = pa.array(self.store.read("line", start, stop))
            if self.dated:
                microseconds = np.round(self.store.read("time", start, stop) * 1e6).astype(np.int64)
                labels["date"] = pa.array(microseconds, pa.timestamp("us"))
            if self.segments is not None:
                labels["segment"] = self.names("segment").take(self.store.read("segment", start, stop))
        return {name: column.take(rounds - start) for name, column in labels.items()}

    def names(self, role: str) -> "pyarrow.Array":
        """Return the ids of the "bidder" or "segment" column, in order of appearance."""
        return self.store.read_text(f"{role} names", 0, NAME_LIMIT)

    @cached_property
    def bidders(self) -> list[str] | None:
        """The bidders' ids, in order of appearance; None without a bidder column."""
        return None if "bidder" not in self.layout.columns else self.names("bidder").to_pylist()

    @cached_property
    def segments(self) -> list[str] | None:
        """The segments' names, in order of appearance; None without a segment column."""
        return None if self.layout.segment is None else self.names("segment").to_pylist()

    def prior(self, auctions: int | None = None) -> np.ndarray:
        """Return a sample of the bids, or of those in the first `auctions`, that is the same each time.

        The highest ten, or 1% if that is fewer, are lowered to the next, so that no wild bid sets a price.
        """
        seats = None if auctions is None else self.store.read("seat starts")[min(auctions, self.auctions)]
        bids = self.store.read("bid", 0, seats)
        if len(bids) > _PRIOR_BIDS:
            bids = bids[np.sort(np.random.default_rng(0).choice(len(bids), _PRIOR_BIDS, replace=False))]
        bids = np.sort(bids[bids > NO_BID])
        return np.minimum(bids, bids[-1 - min(10, len(bids) // 100)]) if len(bids) else bids

    def to_frame(self) -> "pandas.DataFrame":
        """Return `round`, `auction`, `bidder` and `bid` for every seat. A step bid shows its best price."""
        import pandas as pd

        rounds = np.repeat(np.arange(self.auctions), np.diff(self.store.read("seat starts")))
        bidders, bids = np.array(self.store.read("bidder")), self.store.read("bid")
        return pd.DataFrame(
            {
                "round": rounds,
                "auction": self.labels(rounds)["auction"].to_pandas(),
                "bidder": bidders if self.bidders is None else np.array(self.bidders, object)[bidders],
                "bid": np.where(bids > NO_BID, bids, np.nan),
            }
        )


def read_bids(source: Any, **layout: Any) -> BidLog:
    """Read bids from a file or a pandas DataFrame.

    Args:
        source: A DataFrame, or the path of delimited text, JSON, Excel, Parquet, Stata or CATS, perhaps
            packed.
        **layout: `auction` and `bid`, and any other attribute of `Layout`. A CATS file needs none.

    Raises:
        InputError: If a cell cannot be read or could mean two things. The message gives its line.
    """
    from .dressing import refuse_figures
    from .opening import existing_file, open_source
    from .ordering import in_order
    from .screening import Screen
    from .seating import Seating
    from .totals import Subtotals

    plan, account = layout_for(source, layout), Account()
    amounts = [role for role in ("bid", "quantity") if role in plan.columns and not plan.no_totals]
    sides = (0,) if plan.side is None else (1, -1)
    sums_are_usual = plan.kind in ("two-sided", "packages")
    watches = [Subtotals(role, side, sums_are_usual) for role in amounts for side in sides]
    # Once it has freed a block this large, glibc reuses each batch's memory for the next: see mallopt(3).
    np.empty(31 * 2**20, np.uint8)
    with open_source(source, plan) as table:
        screen, seating = Screen(table, plan, account), Seating(table, plan, account)
        for rows, starts, ids in in_order(screen):
            if not seating.seats:  # every row has been screened, so every name is known
                seating.anonymous = screen.names["bidder"].known.index("").as_py()
            for subtotals in watches:
                subtotals.watch(rows, starts)
            seating.add(rows, starts, ids)
    if not account.used:
        raise InputError(screen.why_nothing())
    for subtotals in watches:
        subtotals.check(table, screen.names["bidder"].known)
    if not plan.no_totals:
        refuse_figures(table, screen.names["bidder"].known)
    if seating.unclear_reserves:
        account.notes.append(
            f"Auctions that list more than one reserve: {seating.unclear_reserves:,}. "
            f"Each takes its {'lowest' if plan.lowest_wins else 'highest'}."
        )
    if plan.one_auction and not plan.cats and not layout.get("one_auction"):
        account.notes.append("The whole table is one auction. If it holds several, give --auction (auction).")
    if seating.on_both_sides:
        account.notes.append(
            f"Traders who both buy and sell in an auction: {seating.on_both_sides:,}. Each has one net "
            "allocation and payment. If buyers and sellers only share ids, leave out --bidder (bidder)."
        )
    goods = None
    if "goods" in plan.columns:
        bundles = screen.bundles()
        goods = bundles.goods
        seating.store.append_sizes("bundle starts", np.array([len(each) for each in bundles.members]))
        seating.store.append("bundle goods", np.fromiter(chain.from_iterable(bundles.members), np.int32))
        if not plan.cats:
            account.notes.append(f"The goods are {some(goods)}.")
    for role, names in screen.names.items():
        if len(names.known):
            seating.store.append_text(f"{role} names", names.known)
    path = None if hasattr(source, "iloc") else existing_file(source).resolve()
    return BidLog(
        name=table.name,
        layout=plan,
        auctions=seating.store.length("line"),
        account=account,
        seats=seating.seats,
        steps=seating.steps,
        highest=seating.highest,
        dated=bool(screen.times.dated),
        path=path,
        sha256=_sha256(path) if path else None,
        store=seating.store,
        rows=seating.rows,
        goods=goods,
        many_units=seating.many_units,
    )


def layout_for(source: Any, settings: dict[str, Any]) -> Layout:
    """Return how a source is to be read, or was, without reading its bids."""
    from .opening import is_cats

    if isinstance(source, BidLog):
        return as_bid_log(source, settings).layout
    return Layout.of(settings | {"cats": True} if is_cats(source, settings.get("bid")) else settings)


def as_bid_log(source: Any, layout: dict[str, Any]) -> BidLog:
    """Read a file or DataFrame, or pass on a log that is read already."""
    if not isinstance(source, BidLog):
        return read_bids(source, **layout)
    if layout:
        raise InputError(f"{source.name} has been read already: give {', '.join(layout)} to read_bids")
    return source


def _sha256(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _check_unchanged(file: Path, sha256: str) -> None:
    if not file.is_file():
        raise InputError(f"the run needs {file}, which is gone")
    if _sha256(file) != sha256:
        raise InputError(f"{file} has changed since the run began: restore it, or start a new run")
