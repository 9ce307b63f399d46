"""Ask HiGHS for the winners, from Python or from within a compiled round.

A request is one array of words, so compiled code has only its address to pass, and a mechanism holds
nothing that a checkpoint could not save.
"""

import ctypes
import logging
import time

import numpy as np

from gavelsim.simulator import AgentError, Floats, Ints, PackageBook
from gavelsim.simulator.model.markers import call_address, compiled_as

from .program import heaviest

# A request begins with these. Then come the hint, which the answer replaces, and each row's seat, weight
# and bundle.
_LENGTH, _SEATS, _ROWS, _SEED, _MICROSECONDS, _STATUS, _HEADER = range(7)
_SOLVED, _OUT_OF_TIME, _INTERRUPTED, _FAILED = range(1, 5)
_LONGEST = 1e18


class Interrupted(KeyboardInterrupt, Exception):
    """Ctrl-C while HiGHS was at work. Compiled code can raise only an `Exception`."""


def _serve(request: Ints) -> int:
    _, seats, rows, seed, microseconds = request[:_STATUS].tolist()
    picks, owners, weights, bundles = np.split(request[_HEADER:], np.cumsum([seats, rows, rows]))
    try:
        # Loaded before the clock starts, or a short limit would run out on the easiest auction.
        import highspy  # noqa: F401
        import scipy.sparse  # noqa: F401

        started = time.perf_counter()
        won = heaviest(
            owners, bundles.reshape(rows, -1), weights.view(float), picks, seed, microseconds / 1e6
        )
    except TimeoutError:
        return _OUT_OF_TIME
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        # An exception cannot pass through compiled code.
        logging.getLogger("gavelsim").error("HiGHS failed: %r", error)
        return _FAILED
    picks[:] = -1
    picks[owners[won]] = won
    request[_MICROSECONDS] -= round(1e6 * (time.perf_counter() - started))
    return _SOLVED


@ctypes.CFUNCTYPE(ctypes.c_ssize_t, ctypes.c_ssize_t)
def _serve_at(address: int) -> int:
    length = ctypes.c_int64.from_address(address).value
    request = np.ctypeslib.as_array((ctypes.c_int64 * length).from_address(address))
    request[_STATUS] = _serve(request)
    return 0


class Highs:
    """Keeps an auction's account of time.

    Attributes:
        address: Where compiled code calls. It differs in each process, so it belongs to the class.
    """

    address = ctypes.cast(_serve_at, ctypes.c_void_p).value

    def __init__(self) -> None:
        self._microseconds = 0

    def open(self, seconds: float) -> None:
        """Allow this much time for all of an auction's programs."""
        self._microseconds = int(min(1e6 * seconds, _LONGEST))

    def solve(self, bids: PackageBook, weights: Floats, hint: Ints, picks: Ints, luck: float) -> None:
        """Write the row of each winner in a heaviest allocation. `luck`, from 0 to 1, shuffles the seats."""
        seats, rows = len(hint), bids.count
        first = _HEADER + seats
        request = np.empty(first + rows * (2 + bids.words), np.int64)
        request[_LENGTH], request[_SEATS], request[_ROWS] = len(request), seats, rows
        request[_SEED], request[_MICROSECONDS] = int(luck * 2.0**53), self._microseconds
        as_floats = request.view(np.float64)
        for seat in range(seats):
            request[_HEADER + seat] = hint[seat]
        for row in range(rows):
            request[first + row], as_floats[first + rows + row] = bids.seats[row], weights[row]
            for word in range(bids.words):
                request[first + 2 * rows + row * bids.words + word] = bids.bundles[row, word]
        status = self._send(request)
        if status == _INTERRUPTED:
            raise Interrupted
        if status == _OUT_OF_TIME:
            raise AgentError(
                "HiGHS ran out of time in a package auction, before it had proved an allocation best: "
                "raise the mechanism's time_limit, which is in seconds for each auction"
            )
        if status != _SOLVED:
            raise AgentError("HiGHS failed in a package auction, before it had proved an allocation best")
        self._microseconds = request[_MICROSECONDS]
        for seat in range(seats):
            if request[_HEADER + seat] >= 0:
                picks[seat] = request[_HEADER + seat]

    def _send_across(self, request: Ints) -> int:
        # A waiting Ctrl-C ends the callback before its first line, and what it then returns is arbitrary.
        request[_STATUS] = _INTERRUPTED
        call_address(self.address, np.int64(request.ctypes.data))  # type: ignore[arg-type]
        return request[_STATUS]

    @compiled_as(_send_across)
    def _send(self, request: Ints) -> int:
        return _serve(request)
