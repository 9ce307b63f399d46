"""Bringing each auction's rows together, and the auctions into order, in bounded memory.

Rows that are out of order are dealt twice into parts that fit in memory: by a hash of the auction's id, to
learn when each auction opens, and then by ranges of those openings, so that each part can be sorted alone.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gavelsim.simulator import InputError, Ints

from .layout import AUCTION_ROW_LIMIT
from .source import BATCH_ROWS
from .spool import Spool
from .store import Store, text_buffers
from .text import quoted

_USUAL_PARTS = 48
_PART_ROWS = 2_000_000
_SAMPLES_IN_A_PART = 32
_ODD = 0x9E3779B97F4A7C15
_MASKS = np.array([256**size - 1 for size in range(9)], np.uint64)

Auctions = tuple[pa.RecordBatch, Ints, pa.Array]
"""The rows of some whole auctions, the row at which each starts, and their ids."""


def in_order(batches: Iterable[pa.RecordBatch]) -> Iterator[Auctions]:
    """Yield auctions by their earliest time, and then by their first line."""
    runs = _runs(batches)
    with Spool() as rows, Spool() as by_opening:
        if _spool_while_in_order(runs, rows):
            for batch in rows.pieces():
                starts = np.flatnonzero(batch["opens"])
                yield batch.drop_columns(["opens", "auction"]), starts, batch["auction"].take(starts)
            return
        spooled = (batch.drop_columns("opens") for batch in rows.pieces())
        with _by_auction(chain(spooled, (batch for batch, _ in runs)), _USUAL_PARTS) as by_auction:
            rows.close()
            _deal_by_opening(by_auction, by_opening)
        for pieces in by_opening.parts():
            yield _sorted(pa.concat_batches(list(pieces)))


def _spool_while_in_order(runs: Iterator[tuple[pa.RecordBatch, Ints]], rows: Spool) -> bool:
    """Set rows aside, marking those that open an auction. Return False once they may be out of order."""
    store, latest = Store(), -np.inf
    for batch, starts in runs:
        opens = np.zeros(len(batch), bool)
        opens[starts] = True
        rows.add(batch.append_column("opens", pa.array(opens)))
        if "time" in batch.column_names:
            times = np.fmin.reduceat(batch["time"].to_numpy(), starts)
            if not np.all(np.diff(times, prepend=latest) >= 0):
                return False
            latest = times[-1]
        hashes = _hashes(batch["auction"].take(starts))
        if not _distinct(hashes):
            return False
        store.append("hash", hashes)
    with Spool() as by_hash:
        parts = _parts_for(store.length("hash"))
        for start in range(0, store.length("hash"), BATCH_ROWS):
            hashes = store.read("hash", start, start + BATCH_ROWS)
            by_hash.deal(pa.record_batch({"hash": hashes}), _part_of(hashes, parts))
        return all(_distinct(np.concatenate([each["hash"] for each in part])) for part in by_hash.parts())


def _by_auction(batches: Iterable[pa.RecordBatch], parts: int) -> Spool:
    """Deal rows into parts that hold whole auctions; again, into more, if they turn out too many."""
    with ExitStack() as cleanup:
        spool = cleanup.enter_context(Spool())
        for batch in batches:
            spool.deal(batch, _part_of(_hashes(batch["auction"]), parts))
        if _parts_for(spool.rows) > parts:
            return _by_auction(chain.from_iterable(spool.parts()), _parts_for(spool.rows))
        cleanup.pop_all()
        return spool


def _runs(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, Ints]]:
    """Cut batches anew, so that no run of adjacent rows from one auction is split."""
    held = None
    for batch in batches:
        batch = batch if held is None else pa.concat_batches([held, batch])
        ids = batch["auction"]
        starts = np.append(0, np.flatnonzero(pc.not_equal(ids[1:], ids[:-1])) + 1)
        _check_sizes(np.diff(starts, append=len(batch)), ids, starts)
        if len(starts) > 1:
            yield batch[: starts[-1]], starts[:-1]
        held = batch[starts[-1] :]
    if held is not None:
        yield held, np.zeros(1, np.int64)


def _deal_by_opening(by_auction: Spool, by_opening: Spool) -> None:
    """Deal rows into parts of about one size, each with earlier auctions than the next."""
    store, samples, ends = Store(), [], [(0, 0)]
    stride = max(1, by_auction.rows // _parts_for(by_auction.rows) // _SAMPLES_IN_A_PART)
    for pieces in by_auction.parts():
        auction, openings = _openings(pieces)
        store.append("auction", auction)
        store.append("opening", openings)
        ends.append((store.length("auction"), store.length("opening")))
        samples.append(openings[auction[::stride]])
    bounds = np.sort(np.concatenate(samples))[_SAMPLES_IN_A_PART::_SAMPLES_IN_A_PART]
    for pieces, (start, stop) in zip(by_auction.parts(), pairwise(ends), strict=True):
        auction, openings = store.read("auction", start[0], stop[0]), store.read("opening", start[1], stop[1])
        first_lines = openings.imag.astype(np.int64) if np.iscomplexobj(openings) else openings
        batch = pa.concat_batches(list(pieces)).append_column("first", pa.array(first_lines.take(auction)))
        by_opening.deal(batch, np.searchsorted(bounds, openings).take(auction))


def _openings(pieces: Iterable[pa.RecordBatch]) -> tuple[Ints, np.ndarray]:
    """Return each row's auction, and each auction's first line or, with times, time + line·i.

    NumPy orders complex numbers by one part and then the other.
    """
    held, rows, due = [], 0, 2 * _PART_ROWS
    for piece in pieces:
        held.append(piece)
        rows += len(piece)
        if rows > due:  # refuse an endless auction before it fills memory
            _numbered(pa.concat_batches(held))
            due *= 2
    batch = pa.concat_batches(held)
    auction, firsts = _numbered(batch)
    openings = batch["line"].to_numpy()[firsts]
    if "time" in batch.column_names:
        times = np.full(len(firsts), np.inf)
        np.fmin.at(times, auction, batch["time"].to_numpy())
        openings = times + 1j * openings
    return auction, openings


def _numbered(batch: pa.RecordBatch) -> tuple[Ints, Ints]:
    """Number the auctions as they appear. Return each row's number, and each auction's first row."""
    auction = batch["auction"].dictionary_encode().indices.to_numpy()
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(auction), prepend=-1))
    _check_sizes(np.bincount(auction), batch["auction"], firsts)
    return auction, firsts


def _sorted(batch: pa.RecordBatch) -> Auctions:
    first_lines, rows = batch["first"].to_numpy(), len(batch)
    # A stable argsort, at the speed of a plain sort.
    first_lines, order = np.divmod(np.sort(first_lines * rows + np.arange(rows)), rows)
    starts = np.flatnonzero(np.diff(first_lines, prepend=-1))
    if "time" in batch.column_names:
        sizes = np.diff(starts, append=rows)
        by_time = np.argsort(np.fmin.reduceat(batch["time"].to_numpy()[order], starts), kind="stable")
        old_starts, sizes = starts[by_time], sizes[by_time]
        starts = np.cumsum(sizes) - sizes
        order = order[np.arange(rows) + np.repeat(old_starts - starts, sizes)]
    return batch.drop_columns(["first", "auction"]).take(order), starts, batch["auction"].take(order[starts])


def _check_sizes(sizes: Ints, ids: pa.Array, firsts: Ints) -> None:
    if sizes.max() > AUCTION_ROW_LIMIT:
        raise InputError(
            f"auction {quoted(ids[firsts[sizes.argmax()]])} has more than {AUCTION_ROW_LIMIT:,} rows, "
            "which is the limit: is the auction column the right one?"
        )


def _hashes(ids: pa.Array) -> np.ndarray:
    """Hash texts, eight bytes at a time. Two that collide cost time, but are never taken for one auction."""
    offsets, content = text_buffers(ids)
    words = np.ndarray(len(content) + 1, "<u8", content.tobytes() + bytes(8), strides=1)
    starts, sizes = offsets[:-1].astype(np.intp), np.diff(offsets)
    hashes = sizes.astype(np.uint64)
    rows: slice | Ints = slice(None)
    for done in range(0, sizes.max(), 8):
        if done:
            rows = np.arange(len(ids))[rows][sizes[rows] > done]
        mixed = (
            hashes[rows] ^ words[starts[rows] + done] & _MASKS.take(sizes[rows] - done, mode="clip")
        ) * _ODD
        hashes[rows] = (mixed ^ mixed >> 32) * _ODD
    return hashes


def _distinct(hashes: np.ndarray) -> bool:
    return bool(np.diff(np.sort(hashes)).all())


def _parts_for(rows: int) -> int:
    return max(min(rows // BATCH_ROWS + 1, _USUAL_PARTS), rows // _PART_ROWS)


def _part_of(hashes: np.ndarray, parts: int) -> Ints:
    return ((hashes >> 32) * parts >> 32).astype(np.int64)
