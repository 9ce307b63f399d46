"""Share cells among workers, and carry on when one is lost."""

import collections
import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import loky

from .cells import Cell, Finding, Job
from .shipping import pack, run_cells

Finished: TypeAlias = list[tuple[Cell, Finding]]

_BATCH_SECONDS = 0.25
_IDLE_SECONDS = 120
_LOSSES_ALLOWED = 2
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# Idle processes keep their compiled code for the next sweep that has the same surroundings.
_idle: dict[tuple[Any, ...], list[loky.ProcessPoolExecutor]] = {}


class Pool(Protocol):
    """Somewhere to run cells."""

    def capacity(self) -> int:
        """Return how many batches should be under way at once."""

    def submit(self, cells: list[Cell]) -> Future[list[Finding]]:
        """Start a batch."""

    def collect(self, future: Future[list[Finding]]) -> list[Finding] | None:
        """Return a finished batch's findings, or None if its worker was lost."""


def run_on(pool: Pool, job: Job, cells: list[Cell]) -> Iterator[Finished]:
    """Run the cells, longest first, in batches long enough to hide the cost of sending them."""
    waiting = collections.deque(sorted(cells, key=lambda cell: -cell.rounds))
    running: dict[Future[list[Finding]], list[Cell]] = {}
    losses: collections.Counter[Cell] = collections.Counter()
    seconds: dict[tuple[int, int], float] = {}

    def cost(cell: Cell) -> float:
        # A cell that was on a lost worker goes alone, so that the one at fault can be told from the rest.
        unknown = _BATCH_SECONDS
        return unknown if cell in losses else seconds.get((job.kinds[cell.scenario], cell.rounds), unknown)

    while waiting or running:
        capacity = pool.capacity()
        while waiting and len(running) < capacity:
            batch, most = [waiting.popleft()], len(waiting) // (2 * capacity)
            spent = cost(batch[0])
            while len(batch) < most and (spent := spent + cost(waiting[0])) <= _BATCH_SECONDS:
                batch.append(waiting.popleft())
            running[pool.submit(batch)] = batch
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            batch, findings = running.pop(future), pool.collect(future)
            if findings is None:
                losses.update(batch)
                if losses[batch[0]] <= _LOSSES_ALLOWED:
                    waiting.extendleft(batch)
                    continue
                findings = [Finding(error="its worker died each time: it may crash, or run out of memory")]
            for cell, finding in zip(batch, findings, strict=True):
                if timing := finding.timing:
                    seconds[job.kinds[cell.scenario], cell.rounds] = (
                        timing["seconds"] - timing["compile_seconds"]
                    )
            yield list(zip(batch, findings, strict=True))


class _Processes:
    """Processes on this machine. Each has an executor to itself, so that its death costs only its batch."""

    def __init__(self, workers: int, packed: Path) -> None:
        self._workers, self._packed, self._name = workers, packed, uuid.uuid4().hex
        self._idle = _idle.setdefault(surroundings := (os.getpid(), Path.cwd(), *sys.path), [])
        for other in _idle.keys() - {surroundings}:
            _idle.pop(other, None)
        self._busy: dict[Future[list[Finding]], loky.ProcessPoolExecutor] = {}

    def capacity(self) -> int:
        return self._workers

    def submit(self, cells: list[Cell]) -> Future[list[Finding]]:
        while True:
            executor = self._idle.pop() if self._idle else _new_executor()
            with contextlib.suppress(loky.BrokenProcessPool):
                future = executor.submit(run_cells, self._name, self._packed, cells)
                self._busy[future] = executor
                return future

    def collect(self, future: Future[list[Finding]]) -> list[Finding] | None:
        executor = self._busy.pop(future)
        if isinstance(future.exception(), loky.BrokenProcessPool):
            executor.shutdown(kill_workers=True)
            return None
        self._idle.append(executor)
        return future.result()

    def close(self) -> None:
        """End the processes that are still at work."""
        for executor in self._busy.values():
            executor.shutdown(kill_workers=True)


def _new_executor() -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_settle_in, env=_ONE_THREAD)


def _settle_in() -> None:
    # Ctrl-C is the parent's to handle, and its standard output is for results.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    """End this worker if its parent is killed, since a cell may otherwise run on for hours."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform == "win32":
        # Windows gives an orphan no new parent, but loky gives it a handle on the old one.
        parent.join()
    else:
        while os.getppid() == parent.pid:
            time.sleep(0.5)
    os._exit(1)


@contextlib.contextmanager
def processes(job: Job, workers: int) -> Iterator[Pool]:
    """Yield a pool of processes on this machine. They talk through pipes, and open no port."""
    with tempfile.TemporaryDirectory(prefix="gavelsim-", ignore_cleanup_errors=True) as folder:
        packed = Path(folder, "job")
        packed.write_bytes(pack(job))
        with contextlib.closing(_Processes(workers, packed)) as pool:
            yield pool
