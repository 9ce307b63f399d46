"""Run cells on a Dask Distributed cluster."""

import contextlib
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

import loky

from gavelsim.simulator import GavelsimError, InputError, check_count

from .cells import Cell, Finding, Job
from .shipping import pack, run_cells
from .workers import Pool

if TYPE_CHECKING:
    import distributed

_LOOPBACK = "127.0.0.1"
_RECOUNT_SECONDS = 2.0
_DROPPED = "the cluster's scheduler has stopped or dropped the sweep; with `out`, finished cells are kept"


def _dask() -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError("a cluster needs Dask Distributed: pip install distributed") from None
    return distributed


def local_cluster(workers: int | None = None) -> "distributed.LocalCluster":
    """Start a Dask cluster of single-threaded processes that listens on loopback only, with no dashboard.

    Use it in a `with` block, and in a script under `if __name__ == "__main__":`, as Dask requires.

    Args:
        workers: How many processes; by default one for each core.
    """
    return _dask().LocalCluster(
        n_workers=loky.cpu_count() if workers is None else check_count("workers", workers, 1),
        threads_per_worker=1,
        host=_LOOPBACK,
        dashboard_address=None,
        # Without a dashboard, the scheduler still serves its health and metrics pages from this address.
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
    )


@contextlib.contextmanager
def _reaching_the_scheduler() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, _dask().client.ClosedClientError) as error:
        raise GavelsimError(_DROPPED) from error


class _Cluster:
    """Dask itself reruns the tasks of a lost worker, until one has been on too many."""

    def __init__(self, client: "distributed.Client", packed: bytes) -> None:
        self._client, self._name = client, uuid.uuid4().hex
        # A task, unlike scattered data, can be made again when the workers that hold it are lost.
        self._packed = client.submit(bytes, packed, key=f"gavelsim-job-{self._name}")
        self._executor = client.get_executor(pure=False)
        self._threads, self._recount = 0, 0.0

    def capacity(self) -> int:
        if time.monotonic() >= self._recount:
            with _reaching_the_scheduler():
                self._threads = sum(self._client.nthreads().values())
            self._recount = time.monotonic() + _RECOUNT_SECONDS
        # A second batch for each thread hides the trip to the scheduler, and lets an adaptive cluster grow.
        return 2 * max(1, self._threads)

    def submit(self, cells: list[Cell]) -> Future[list[Finding]]:
        with _reaching_the_scheduler():
            return self._executor.submit(run_cells, self._name, self._packed, cells)

    def collect(self, future: Future[list[Finding]]) -> list[Finding] | None:
        if future.cancelled():
            raise GavelsimError(_DROPPED)
        return None if isinstance(future.exception(), _dask().KilledWorker) else future.result()

    def close(self) -> None:
        """Cancel the batches that are left, if there is still a scheduler to tell."""
        with contextlib.suppress(GavelsimError), _reaching_the_scheduler():
            self._executor.shutdown(wait=False)


@contextlib.contextmanager
def on_cluster(job: Job, cluster: Any) -> Iterator[Pool]:
    """Yield a pool on a scheduler's address, a cluster or a client. A caller's client stays open."""
    dask, packed = _dask(), pack(job)
    with contextlib.ExitStack() as cleanup:
        client = cluster
        if not isinstance(cluster, dask.Client):
            if not (isinstance(cluster, str) and cluster) and not hasattr(cluster, "scheduler_address"):
                raise InputError(f"cluster is {cluster!r}: give a scheduler's address, a cluster or a client")
            try:
                client = cleanup.enter_context(dask.Client(cluster, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
        pool = _Cluster(client, packed)
        cleanup.callback(pool.close)
        yield pool
